import { expect, test } from 'vitest';
import { startProxy } from '../support/index.js';
import { press, sees, signInLink } from './browser.js';
import { describePage, rowOf } from './scenes.js';

/** Its second half comes once the first has changed the page, which is when it does harm. */
async function doubleClick(page, button, hasChanged: () => Promise<unknown>) {
  await button.hover();
  await page.mouse.down();
  await page.mouse.up();
  await hasChanged();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
}

const button = (within, name) => within.getByRole('button', { name, exact: true });

function postsOf(page) {
  const paths: string[] = [];
  page.on('request', (request) => request.method() === 'POST' && paths.push(new URL(request.url()).pathname));
  return paths;
}

describePage('actions', (scene) => {
  test("a double click on Pause, Drain or a row's Retry is one action", async () => {
    const { hub, peer, open, submit, fail } = await scene();
    const ids = [await submit('older'), await submit('newer')];
    for (const id of ids) await fail(id);
    const page = await open('/');
    const posts = postsOf(page);
    const rested = () => page.locator('[aria-disabled=false]').first().waitFor();

    await doubleClick(page, button(page, 'Pause queue'), () => button(page, 'Resume queue').waitFor().then(rested));
    await page.goto(`${hub.url}/dashboard#/agents`);
    await doubleClick(page, button(page, 'Drain'), () => button(page, 'Resume').waitFor().then(rested));
    await page.goto(`${hub.url}/dashboard#/dead-letters`);
    const retry = button(rowOf(page, 'newer'), 'Retry');
    await doubleClick(page, retry, () => retry.waitFor({ state: 'detached' }).then(rested));
    await press(page, 'Retry all');
    await page.getByRole('dialog').waitFor();
    expect(posts).toEqual(['/api/queue/pause', `/api/agents/${peer.name}/drain`, `/api/tasks/${ids[1]}/retry`]);
  });

  test('a second press that no click count gives away is ignored too, and so is a held key', async () => {
    const { open } = await scene();
    const page = await open('/');
    const posts = postsOf(page);
    await page.clock.install();
    await button(page, 'Pause queue').focus();
    await page.clock.pauseAt(Date.now() + 2_000);
    await page.keyboard.press('Enter');
    await button(page, 'Resume queue').waitFor();
    await page.keyboard.down('Enter');
    await page.clock.resume();
    await page.locator('[aria-disabled=false]:focus').waitFor();
    await page.keyboard.down('Enter');
    await page.keyboard.up('Enter');
    await page.keyboard.type('gt');
    await sees(page, 'No tasks yet');
    expect(posts).toEqual(['/api/queue/pause']);
  });

  test('Remove requeues a task that has no retry left, and the runners of a dead sidecar are not ready', async () => {
    const { client, peer, open, submit, start, hub } = await scene();
    const id = await submit('held');
    await start(id);
    await hub.untilStatus(id, 'running');
    const page = await open('/agents');
    await sees(page.getByRole('table'), 'Ready');
    await press(page, 'Drain');
    await sees(page.getByRole('table'), 'Takes no new work');
    await peer.close();
    await sees(page.getByRole('table'), 'Offline');
    expect(await page.getByText('Ready', { exact: true }).count()).toBe(0);
    await press(page, 'Remove');
    await sees(page.getByRole('dialog'), '1 task will be requeued');
    await press(page.getByRole('dialog'), 'Remove');
    await sees(page, 'No sidecar has connected yet');
    expect(await client.task(id)).toMatchObject({ status: 'queued', retry_count: 0 });
  });

  test('the focus stays where the user was working, whether or not its button does', async () => {
    const { hub, open, submit, fail } = await scene();
    for (const name of ['older', 'newer']) await fail(await submit(name));
    const page = await open('/agents');
    const pressByKey = async (target) => {
      await target.and(page.locator(':not([aria-disabled=true])')).focus();
      await page.keyboard.press('Enter');
    };
    await pressByKey(button(page, 'Drain'));
    await page.locator('button:focus', { hasText: 'Resume' }).waitFor();

    await page.goto(`${hub.url}/dashboard#/dead-letters`);
    await pressByKey(button(page, 'Retry these'));
    await page.locator('dialog :focus', { hasText: 'Go back' }).waitFor();
    await page.keyboard.press('Escape');
    await page.locator('button:focus', { hasText: 'Retry these' }).waitFor();
    await pressByKey(button(rowOf(page, 'newer'), 'Retry'));
    await page.locator('.review-item:focus', { hasText: 'older' }).waitFor();

    await page.keyboard.type('gt');
    await page.getByRole('table').getByRole('link', { name: 'newer' }).click();
    await pressByKey(button(page, 'Cancel task'));
    await pressByKey(button(page.getByRole('dialog'), 'Cancel task'));
    await page.locator('.page-head:focus', { hasText: 'Retry' }).waitFor();
  });

  test('the error of an action goes when the hub is back', async () => {
    const { hub, open } = await scene();
    const proxy = await startProxy(hub);
    const page = await open('/agents', { url: proxy.url, expected: /net::ERR_/ });
    await button(page, 'Drain').waitFor();
    proxy.cut();
    await press(page, 'Drain');
    await sees(page.getByRole('status'), 'lost the connection');
    proxy.restore();
    await sees(page.getByRole('status'), 'The hub answers again. "Drain" was not confirmed');
    await page.locator('.toast').waitFor({ state: 'detached' });
  });

  test('a link with a bad token signs nobody out, in this tab or a new one', async () => {
    const { hub, client, open } = await scene();
    const page = await open('/agents', { expected: /401/ });
    await button(page, 'Drain').waitFor();
    const sidecars = await client.createToken({ name: 'machine', role: 'agent' });
    for (const [tab, token, problem] of [
      [page, 'not-a-token', 'does not accept that token'],
      [await page.context().newPage(), 'not-a-token', 'does not accept that token'],
      [page, sidecars.token, "a sidecar's token"],
    ]) {
      await tab.goto(signInLink({ url: hub.url, token }, '/tasks'));
      await sees(tab.getByRole('status'), new RegExp(`${problem}.* You are still signed in as admin`));
      await sees(tab, 'No tasks yet');
    }
  });
});
