import { expect, test } from 'vitest';
import { until } from '../support/index.js';
import { sees } from './browser.js';
import { describePage, listed, PHONE, rowOf, task } from './scenes.js';

const untilListed = (page, names) => until(async () => expect(await listed(page)).toEqual(names) ?? true);

describePage('lists of tasks', (scene) => {
  test('each row shows the end of its own error, on a phone too', async () => {
    const { open, submit, fail } = await scene();
    const causes = { one: 'ENOSPC: no space left', two: 'cannot find module "left-pad"' };
    for (const [name, cause] of Object.entries(causes)) {
      await fail(
        await submit(name),
        `The command exited with 1.\n${'compiling\n'.repeat(300)}\x1b[31m${cause}\x1b[0m\n`,
      );
    }
    for (const page of [await open('/dead-letters'), await open('/tasks', PHONE)]) {
      for (const [name, cause] of Object.entries(causes)) {
        const note = rowOf(page, name).locator('.row-note');
        expect((await note.textContent()).endsWith(cause)).toBe(true);
        expect(
          await note.evaluate((it) => it.scrollHeight <= it.clientHeight && it.scrollWidth <= it.clientWidth),
        ).toBe(true);
        expect(await page.locator('.row-note').getByText(cause).count()).toBe(1);
      }
    }
  });

  test('finds a label written either way, and any part of an id, and ignores no filter', async () => {
    const { open, submit } = await scene();
    await submit('web', { labels: { team: 'web', link: 'a=b:c' } });
    const id = await submit('other');
    await submit('ticket abcdef');
    const page = await open('/tasks');
    const [label, search] = [page.getByLabel('Label=value'), page.getByRole('searchbox')];
    for (const text of ['team=web', 'team:web', ' team = web ', 'link=a=b:c']) {
      await label.fill('team');
      await sees(page, 'Write the label with its value');
      await label.fill(text);
      await untilListed(page, ['web']);
    }
    await label.fill('');
    for (const text of [id.slice(-6), id.slice(-5).toUpperCase(), ` ${id} `]) {
      await search.fill('abcdef');
      await untilListed(page, ['ticket abcdef']);
      await search.fill(text);
      await untilListed(page, ['other']);
    }
  });

  test('Back from a task, or its link to the list, returns to the same filters, page and row', async () => {
    const { client, open } = await scene();
    await client.submitBatch({ tasks: Array.from({ length: 150 }, (_, n) => task(`item ${n}.`, { delay: '1d' })) });
    const page = await open('/tasks?q=item&status=queued');
    const link = page.getByRole('link', { name: 'item 60.' });
    await page.getByRole('link', { name: 'Older' }).click();
    await link.scrollIntoViewIfNeeded();
    const [address, { y }] = [page.url(), await link.boundingBox()];
    expect(await page.evaluate('scrollY')).toBeGreaterThan(500);
    for (const goBack of [() => page.goBack(), () => page.locator('.crumbs a').click()]) {
      await link.click();
      await page.getByRole('link', { name: 'Events' }).click();
      await sees(page.getByRole('table'), 'Submitted');
      await goBack();
      await link.and(page.locator(':focus')).waitFor();
      expect(page.url()).toBe(address);
      expect((await link.boundingBox()).y).toBeCloseTo(y, -1);
      await sees(page, 'Newer');
    }
  });

  test('names the task that a dependent waits for, though it is not in the list', async () => {
    const { open, submit } = await scene();
    const first = await submit('Write the schema');
    await submit('dependent', { depends_on: [first] });
    const page = await open('/tasks?q=dependent');
    await sees(page, 'Depends on Write the schema');
    await page.getByRole('link', { name: 'dependent' }).click();
    await sees(page.locator('.notice'), 'Waiting for "Write the schema"');
    await page.getByRole('region', { name: 'Summary' }).getByRole('link', { name: 'Write the schema' }).waitFor();
  });

  test('shows what each task changed and why it needs a person, and leads a batch with those that do', async () => {
    const { client, open, finish, fail } = await scene();
    const names = ['empty', 'good', 'dead', 'noted'];
    const batch = await client.submitBatch({
      defaults: { workspace: { repo: '/app' } },
      tasks: names.map((name) => task(name)),
    });
    const [empty, good, dead, noted] = batch.task_ids;
    const changes = (files, insertions, deletions) => ({ files, insertions, deletions, paths: [] });
    const warnings = [{ code: 'no_changes', message: 'The agent changed nothing.' }];
    await finish(empty, { result: { warnings, changes: changes(0, 0, 0) } });
    await finish(good, { result: { changes: changes(3, 10, 2) } });
    await fail(dead);
    await finish(noted, { result: { warnings: [{ code: 'of_interest', message: 'Only a remark.' }] } });

    const page = await open(`/tasks?batch_id=${batch.id}`);
    await untilListed(page, ['dead', 'empty', 'noted', 'good']);
    expect(await listed(page.getByRole('region', { name: 'Need attention' }))).toEqual(['dead', 'empty']);
    await rowOf(page, 'good').getByRole('cell', { name: '3 files +10 −2', exact: true }).waitFor();
    await sees(rowOf(page, 'empty'), 'The agent changed nothing.');

    await page.getByRole('link', { name: 'Clear the filters' }).click();
    await page.getByLabel('Attention', { exact: true }).selectOption('Needs attention');
    await untilListed(page, ['dead', 'empty']);
    expect(page.url()).toMatch(/#\/tasks\?attention=true$/);
    for (const id of [dead, empty]) await client.review(id, { verdict: 'rejected' });
    await sees(page, 'No task needs attention');
  });
});
