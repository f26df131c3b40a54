import { expect, test } from 'vitest';
import { startPeer, startSidecar, tempDir, tempFile } from '../support/index.js';
import { press, sees } from './browser.js';
import { describePage, MARKUP, PHONE, rowOf, untilExists } from './scenes.js';

describePage("a task's page", (scene) => {
  test("a cancelled task does not give an earlier attempt's error as its reason", async () => {
    const { hub, client, peer, open, submit, fail, start } = await scene();
    const id = await submit('twice', { max_retries: 1, retry_backoff: '1ms' });
    await fail(id, 'The first error');
    const second = await start(id);
    await client.cancel(id);
    await peer.finish(second, { outcome: 'cancelled' });
    const page = await open(`/tasks/${id}`);
    expect(await page.locator('.notice').textContent()).toBe('Cancelled on request');
    expect(await page.getByRole('region', { name: 'Summary' }).textContent()).not.toContain('Exit code');
    await sees(page.locator('.attempt').first(), 'The first error');
    await page.goto(`${hub.url}/dashboard#/tasks`);
    expect(await rowOf(page, 'twice').locator('.row-note').textContent()).toBe('Cancelled on request');
  });

  test('a sandbox is marked on the attempts and the runners that have one', async () => {
    const { hub, client, open, submit, fail } = await scene();
    const id = await submit('moved');
    await fail(id);
    await client.drainAgent((await client.task(id)).agent);
    const runners = [{ name: 'agent', sandbox: true }, { name: 'bare' }];
    const boxed = await startPeer(hub, { name: 'boxed', runners, allow_commands: false });
    await client.retry(id);
    await boxed.accept();
    const page = await open(`/tasks/${id}`);
    await sees(page.locator('.attempt').last(), 'Sandboxed');
    expect(await page.locator('.attempt').first().textContent()).not.toContain('Sandboxed');
    await page.goto(`${hub.url}/dashboard#/agents`);
    await sees(page, '1 of 2 runners');
    expect(await page.locator('tr', { hasText: 'Sandboxed' }).count()).toBe(1);
  });

  test('a token that expires signs the page out, and says why', async () => {
    const { client, open, submit } = await scene();
    const id = await submit('watched');
    const { token } = await client.createToken({ name: 'brief', role: 'read', expires_in: '6s' });
    const page = await open(`/tasks/${id}`, { token, expected: /401/ });
    await sees(page.getByRole('alert'), 'This token has expired');
  });

  test('a verdict takes a note, says who gave it, and is refused if the task has run again meanwhile', async () => {
    const { client, open, submit, fail } = await scene();
    const id = await submit('doubtful');
    await fail(id);
    const { token } = await client.createToken({ name: 'keeper', role: 'maintain' });
    const page = await open(`/tasks/${id}`, { token, expected: /409/ });
    const dialog = page.getByRole('dialog');
    await press(page, 'Accept');
    await client.retry(id);
    await fail(id, 'Another error');
    await sees(page.locator('.notice'), 'Another error');
    await press(dialog, 'Accept');
    await sees(dialog.getByRole('alert'), 'look at its result again');
    await press(dialog, 'Go back');

    await sees(page, 'Needs attention');
    await press(page, 'Reject');
    await dialog.getByLabel('Note').fill(MARKUP);
    await press(dialog, 'Reject');
    await sees(page.locator('.notice'), /Rejected by keeper, (just now|\d+s ago)/);
    await sees(page.locator('.notice'), MARKUP);
    expect(await page.getByText('Needs attention').count()).toBe(0);
    expect((await client.task(id)).review).toMatchObject({ verdict: 'rejected', note: MARKUP, generation: 2 });
    await page.keyboard.type('gd');
    await sees(page, 'No dead letters');
    expect(await page.getByRole('link', { name: 'Dead letters' }).innerText()).toBe('Dead letters');
  });

  test("on a phone a tab's content is in view, and the details unfold", async () => {
    const { open, submit, finish } = await scene();
    const id = await submit('A task with a name that is long enough to take up several lines on a small screen');
    const warnings = [{ code: 'tests_weakened', message: 'It deleted a test. '.repeat(20) }];
    await finish(id, { result: { output: 'The answer', warnings } });
    const page = await open(`/tasks/${id}`, PHONE);
    const isInView = async (text) => {
      const { y } = await page.getByText(text).first().boundingBox();
      return y > 0 && y < PHONE.viewport.height - 50;
    };
    await page.getByRole('link', { name: 'Result' }).tap();
    expect(await isInView('The answer')).toBe(true);
    await page.reload();
    expect(await isInView('The answer')).toBe(true);
    await page.getByText('Details and attempts').tap();
    await sees(page.getByRole('region', { name: 'Summary' }), 'Tests weakened');
    expect(await page.evaluate('document.documentElement.scrollWidth <= innerWidth')).toBe(true);
  });

  test("on a phone a dead letter's log begins on the first screen", async () => {
    const { open, submit, fail } = await scene();
    const id = await submit('dead');
    await submit('child', { depends_on: [id] });
    await fail(id, `It exited. Standard error ends:\n${'npm warn deprecated\n'.repeat(30)}FATAL disk quota`);
    const page = await open(`/tasks/${id}`, PHONE);
    const { y } = await page.locator('.tab-content').boundingBox();
    expect(y).toBeLessThan(PHONE.viewport.height - 120);
  });

  test('a search of the log waits for text that is still to come, and finds it across a wrap or a tab', async () => {
    const { hub, client, open } = await scene();
    const sidecar = await startSidecar(hub);
    const cwd = tempDir();
    const longLine = `for n in $(seq 5000); do printf 'word-%05d ' $n; done`;
    const command = `echo first; ${untilExists('gate')}; printf 'FAIL\\tpkg\\n'; seq 500; ${longLine}; echo`;
    const { id } = await client.submit({ command, cwd, requires: [`agent:${sidecar.name}`] });
    const page = await open(`/tasks/${id}`);
    const found = page.locator('.log-row.found');
    const find = async (text) => {
      await page.getByRole('searchbox').fill(text);
      await page.keyboard.press('Enter');
    };
    await find('FAIL\tpkg');
    await sees(page, 'Still looking');
    tempFile('gate', '', cwd);
    await page.getByText('Streaming…').waitFor({ state: 'detached' });
    expect(await found.textContent()).toBe('FAIL    pkg');

    // These overlap, so one of them spans each place at which the log cuts the line.
    const words = (from) =>
      Array.from({ length: 500 }, (_, n) => `word-${String(from + n).padStart(5, '0')}`).join(' ');
    for (let from = 1; from < 4_500; from += 400) {
      await find(words(from));
      await found.waitFor();
    }
    await find('absent');
    await sees(page, 'Not found');
  });

  test('a search that began before any output stops at its match, though the first text runs on past it', async () => {
    const { hub, client, open } = await scene();
    const sidecar = await startSidecar(hub);
    const cwd = tempDir();
    tempFile('output', `needle\n${'hay\n'.repeat(500)}`, cwd);
    const command = `${untilExists('gate')}; cat output`;
    const { id } = await client.submit({ command, cwd, requires: [`agent:${sidecar.name}`] });
    const page = await open(`/tasks/${id}`);
    await page.getByRole('searchbox').fill('needle');
    await page.keyboard.press('Enter');
    await sees(page, 'Still looking');
    await sees(page, 'Waiting for output');
    tempFile('gate', '', cwd);
    await page.getByText('Streaming…').waitFor({ state: 'detached' });
    expect(await page.locator('.log-row.found').textContent()).toBe('needle');
  });
});
