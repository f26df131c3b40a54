import { expect, test } from 'vitest';
import { press, sees } from './browser.js';
import { describePage, rowOf, task } from './scenes.js';

async function confirm(page, label, question?) {
  await press(page, label);
  if (question) await sees(page.getByRole('dialog'), question);
  await press(page.getByRole('dialog'), label);
}

describePage('retrying', (scene) => {
  test('Retry batch says what was queued, and why not the rest', async () => {
    const { client, open, submit, fail, statuses } = await scene();
    const outside = await submit('outside');
    const batch = await client.submitBatch({ tasks: [task('needy', { depends_on: [outside] }), task('free')] });
    await fail(outside);
    await fail(batch.task_ids[1]);
    const page = await open(`/tasks?batch_id=${batch.id}`);
    const alert = page.getByRole('dialog').getByRole('alert');
    await confirm(page, 'Retry batch', '1 dead letter, 1 cancelled');
    await sees(alert, '1 task was queued again. 1 could not be queued:');
    await sees(alert, /depends on "outside" .* ended as dead_letter/);
    await press(page.getByRole('dialog'), 'Retry batch');
    await sees(alert, 'No task was queued. 1 could not be queued:');
    expect(await statuses(batch.task_ids)).toEqual(['cancelled', 'assigned']);
  });

  test('a second press raises the limit of the refused task, and leaves the others alone', async () => {
    const { client, open, finish, fail, statuses } = await scene();
    const tasks = [task('spent', { max_cost_usd: 1 }), task('other', { max_cost_usd: 50 })];
    const { id, task_ids: ids } = await client.submitBatch({ tasks });
    await finish(ids[0], { outcome: 'partial_pass', usage: { cost_usd: 2 } });
    await fail(ids[1]);
    const page = await open(`/tasks?batch_id=${id}`);
    const dialog = page.getByRole('dialog');
    await confirm(page, 'Retry batch');
    await sees(dialog, 'Try again with only the 1 task');
    await fail(ids[1]);
    await dialog.getByLabel('Cost limit').fill('5');
    await press(dialog, 'Retry batch');
    await sees(page.getByRole('status'), '1 task was queued again');
    expect(await statuses(ids)).toEqual(['assigned', 'dead_letter']);
    expect(await Promise.all(ids.map(async (each) => (await client.task(each)).spec.max_cost_usd))).toEqual([5, 50]);
  });

  test.for([3, 53])('Retry these passes over verdicts in a list of %i', async (length) => {
    const { client, open } = await scene();
    const tasks = Array.from({ length }, (_, n) => task(`task ${n}`, { delay: '1d' }));
    const { id, task_ids: ids } = await client.submitBatch({ tasks });
    await client.cancelBatch(id);
    for (const each of ids.slice(1)) await client.review(each, { verdict: 'rejected' });
    const page = await open('/tasks?status=cancelled');
    await confirm(page, 'Retry these', 'passed over');
    await sees(page.getByRole('status'), '1 task was queued again');
    await sees(page, `${Math.min(length - 1, 50)} shown`);
    await confirm(page, 'Retry these');
    await sees(page.getByRole('status'), `No task was queued. ${length - 1} tasks with a verdict are passed over`);
  });

  test('ticks outlast a turn of the page', async () => {
    const { client, open } = await scene();
    const tasks = Array.from({ length: 52 }, (_, n) => task(`task ${n}`, { delay: '1d' }));
    await client.cancelBatch((await client.submitBatch({ tasks })).id);
    const page = await open('/tasks');
    await page.getByLabel('Select task 51').check();
    await page.getByRole('link', { name: 'Older' }).click();
    await page.getByLabel('Select task 0').check();
    await confirm(page, 'Retry selected', 'these 2 tasks');
    await sees(page.getByRole('status'), '2 tasks were queued again');
  });

  test('under a filter it retries what is shown, and rows can be selected', async () => {
    const { hub, client, open, fail, statuses } = await scene();
    const batch = await client.submitBatch({
      tasks: ['failed', 'dead', 'also dead', 'unwanted'].map((name) => task(name)),
    });
    const ids = batch.task_ids;
    await fail(ids[0], 'No', 'invalid_output');
    await fail(ids[1]);
    await fail(ids[2]);
    await client.cancel(ids[3]);
    const page = await open(`/tasks?batch_id=${batch.id}&status=failed`);
    await sees(page, '1 shown');
    expect(await page.getByRole('button', { name: 'Retry batch' }).count()).toBe(0);
    await confirm(page, 'Retry these', 'Run this task again (1 failed)?');
    await sees(page.getByRole('status'), '1 task was queued again');
    expect(await statuses(ids)).toEqual(['assigned', 'dead_letter', 'dead_letter', 'cancelled']);

    await page.goto(`${hub.url}/dashboard#/tasks`);
    await sees(page, '4 of 4 tasks');
    await page.getByLabel('Select all').check();
    await sees(page, '3 selected');
    await page.getByLabel('Select unwanted').uncheck();
    await page.getByLabel('Select dead').uncheck();
    await confirm(page, 'Retry selected', '(1 dead letter)');
    await sees(page, 'Select tasks to retry them');
    expect(await statuses(ids)).toEqual(['assigned', 'dead_letter', 'assigned', 'cancelled']);
  });

  test('a filter that fills several pages is retried on all of them, and nothing else is', async () => {
    const { client, open } = await scene();
    const tasks = Array.from({ length: 60 }, (_, n) => task(n < 55 ? `web ${n}` : `other ${n}`, { delay: '1d' }));
    const batch = await client.submitBatch({ tasks });
    await client.cancelBatch(batch.id);
    const page = await open(`/tasks?batch_id=${batch.id}&q=web`);
    await confirm(page, 'Retry these', 'on all pages');
    await sees(page.getByRole('status'), '55 tasks were queued again');
    expect((await client.batch(batch.id)).counts).toMatchObject({ queued: 55, cancelled: 5 });
  });

  test("a dead letter's cancelled dependents are offered with it, and after it has completed without them", async () => {
    const { hub, client, open, fail, finish, statuses } = await scene();
    const tasks = [task('build'), task('test', { depends_on: ['build'] }), task('ship', { depends_on: ['test'] })];
    const { task_ids: ids } = await client.submitBatch({ tasks });
    await fail(ids[0]);
    const page = await open('/dead-letters');
    const dialog = page.getByRole('dialog');
    await confirm(page, 'Retry all');
    await sees(page.getByRole('status'), '3 tasks were queued again');

    await fail(ids[0]);
    await press(rowOf(page, 'build'), 'Retry');
    await dialog.getByLabel('Also retry the 2 tasks cancelled because of it: test, ship').uncheck();
    await press(dialog, 'Retry');
    await sees(page.getByRole('status'), '1 task was queued again, and 2 dependent tasks stay cancelled');

    await finish(ids[0]);
    await page.goto(`${hub.url}/dashboard#/tasks/${ids[0]}`);
    await sees(page, 'Still cancelled: 2 tasks that build on this one');
    await confirm(page, 'Retry them');
    await page.getByText('Still cancelled').waitFor({ state: 'detached' });
    expect(await statuses(ids)).toEqual(['completed', 'assigned', 'queued']);
  });
});
