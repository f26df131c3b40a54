import { expect, test } from 'vitest';
import { runProcess, tempFile, until } from '../support/index.js';
import { press, sees } from './browser.js';
import { lineOf, shows, withEditor } from './review-scene.js';
import { describePage, listed, task } from './scenes.js';

const added = (page) => page.locator('.diff-line.added').allTextContents();

describePage('threads', (scene) => {
  test('a thread reads as one, with the whole diff and the last step, in the review and on its page', async () => {
    const { hub, client, open, edit } = await withEditor(await scene());
    const idle = await edit('feature', {});
    const second = await hub.run({ follow_up_of: idle.id, prompt: 'Begin', input: { one: 'begun\n' } });
    const last = await hub.run({ follow_up_of: second.id, prompt: 'Finish', input: { two: 'finished\n' } });
    const page = await open('/review');
    await shows(page, 'feature');
    expect(await listed(page)).toEqual(['feature']);
    await sees(page.locator('.notice'), 'Step 1: No changes');
    const said = await page.locator('.said pre').allTextContents();
    expect(said).toEqual(['Do feature', 'Begin', 'Finish', expect.stringContaining('Heard:')]);
    expect(await added(page)).toEqual(['begun', 'finished']);
    await page.keyboard.type('s');
    await until(async () => (await added(page)).join() === 'finished');

    await client.review(last.id, { verdict: 'accepted' });
    await page.keyboard.type('o');
    await sees(page, '3 steps, $0.75 in all');
    await page.getByRole('link', { name: 'Patch' }).click();
    await lineOf(page, 'begun').waitFor();
    await press(page, 'Last step');
    await page.reload();
    await lineOf(page, 'finished').waitFor();
    expect(await added(page)).toEqual(['finished']);
    await page.getByRole('link', { name: 'Step 2 Begin' }).click();
    const later = page.locator('.notice').getByRole('link', { name: 'a later step' });
    expect(await later.getAttribute('href')).toContain(last.id);
  });

  test('a last step that saved nothing shows the work before it, which its verdict covers', async () => {
    const { hub, open, edit, repo } = await withEditor(await scene());
    const first = await edit('feature', { one: 'begun\n' });
    await hub.run({ follow_up_of: first.id, workspace: { repo, ref: 'no-such-branch' } });
    const page = await open('/review');
    await shows(page, 'feature');
    await sees(page, 'This is the diff as step 1 left it.');
    expect(await added(page)).toEqual(['begun']);
  });

  test("a batch shows a follow-up under its first task, on that task's page of the list, and reviews it", async () => {
    const { client, open, finish } = await scene();
    const later = Array.from({ length: 50 }, (_, n) => task(`later ${n}`, { delay: '1d' }));
    const batch = await client.submitBatch({ tasks: [task('zero', { delay: '1d' }), task('first'), ...later] });
    const changes = { files: 1, insertions: 1, deletions: 0, paths: ['a'] };
    await finish(batch.task_ids[1], { result: { changes } });
    const { id } = await client.submit({ follow_up_of: batch.task_ids[1], prompt: 'Once more' });
    await finish(id, { result: { changes, output: 'The second answer' } });
    const page = await open(`/tasks?batch_id=${batch.id}`);
    await sees(page, '50 shown');
    await page.getByRole('link', { name: 'Older' }).click();
    await sees(page, '3 shown');
    expect(await listed(page)).toEqual(['first', 'Once more', 'zero']);
    await page.getByRole('link', { name: 'Review batch' }).click();
    await sees(page.locator('.review-item'), 'The second answer');
  });

  test('work is brought up to date from the review and from the form, with no run of the agent', async () => {
    const { hub, client, open, edit, repo, followUpsOf } = await withEditor(await scene());
    const first = await edit('behind', { mine: 'text\n' });
    tempFile('theirs', '', repo);
    const commit = 'git add . && git -c user.name=test -c user.email=test@example.com commit -qm second';
    await runProcess(['sh', '-c', commit], { cwd: repo });
    const page = await open('/review');
    await press(page, 'Ask for changes');
    await press(page.getByRole('dialog'), 'Bring up to date');
    await press(page.getByRole('dialog'), 'Send');
    await sees(page, '1 task still waits');
    await page.keyboard.type('j');
    await sees(page.locator('.conversation'), 'Bring up to date with HEAD');
    await sees(page.getByRole('region', { name: 'Summary' }), 'HEAD, with no run needed');
    const [{ id, result }] = await followUpsOf(first.id);
    expect(result.base_commit).not.toBe(first.result.base_commit);

    await page.goto(`${hub.url}/dashboard#/submit?follow_up_of=${id}`);
    await page.getByRole('link', { name: 'Bring up to date' }).click();
    await press(page, 'Submit');
    await sees(page, '3 steps');
    const [again] = await followUpsOf(id);
    expect(await client.wait(again.id)).toMatchObject({ status: 'completed', result: { iterations: 0 } });
  });
});
