/** @module-tag slow */
import { expect, it } from 'vitest';
import { describeRelease, startHub, startPeer, startReleasedHub, until } from '../support/index.js';
import { bearer, post, problemOf } from './api-requests.js';

const warning = (code: string, message: string) => [{ code, message }];
const changed = (files: number) => ({
  files,
  insertions: files * 3,
  deletions: files,
  paths: Array.from({ length: files }, (_, at) => `src/${at}.ts`),
});
const check = (command: string, verdict: string, exit_code: number | null, duration_ms?: number) => ({
  command,
  verdict,
  exit_code,
  duration_ms,
  passed: verdict === 'passed',
  output: `said ${verdict}`,
});

const FRIDAY = {
  good: { result: { changes: changed(30) } },
  gutted: { result: { changes: changed(1), warnings: warning('tests_weakened', 'It deleted a.test.ts.\x1b[2J') } },
  reader: { result: { changes: changed(0), warnings: warning('cost_limit_not_enforced', 'No prices.') } },
  idle: { result: { changes: changed(0), warnings: warning('no_changes', 'The agent changed nothing.') } },
  costly: { outcome: 'partial_pass', result: { warnings: warning('cost_limit_reached', 'It has cost $5.10 of $5.') } },
};

async function runFriday(hub) {
  const peer = await startPeer(hub);
  const tasks = Object.keys(FRIDAY).map((name) => ({ name, command: 'work' }));
  const { task_ids } = await hub.client.submitBatch({ name: 'friday', tasks });
  for (const report of Object.values(FRIDAY)) await peer.finish(await peer.accept(), report);
  return Object.fromEntries(tasks.map(({ name }, at) => [name, task_ids[at]]));
}

const namesIn = (text: string) => text.match(/\b(good|gutted|reader|idle|costly)\b/g);

it('names exactly the tasks that need a person, until each has a verdict', async () => {
  const hub = await startHub();
  const ids = await runFriday(hub);
  const [listed, closing, status, batches] = await Promise.all(
    [['ls', '--attention'], ['wait', '--batch', 'friday'], ['status'], ['batches']].map((args) => hub.cli(args)),
  );
  expect(namesIn(listed.stdout)).toEqual(['costly', 'idle', 'gutted']);
  expect(listed.stdout).toMatch(/partial_pass .*costly +It has cost \$5.10 of \$5/);
  expect(listed.stdout).toMatch(/completed .*1 file \+3 -1 +gutted +tests_weakened: It deleted a.test.ts/);
  const [table, summary] = closing.stdout.split('3 tasks need attention');
  expect([namesIn(table), namesIn(summary)]).toEqual([
    ['gutted', 'idle', 'costly', 'good', 'reader'],
    ['gutted', 'idle', 'costly'],
  ]);
  expect(table).toMatch(/30 files \+90 -30 +good/);
  expect(summary).toContain('no_changes: The agent changed nothing.');
  expect(status.stdout).toMatch(/Attention +3 tasks\n/);
  expect(namesIn(status.stdout)).toEqual(['costly', 'idle', 'gutted']);
  expect(batches.stdout).toContain('4 completed, 1 partial_pass; 3 need attention');
  expect(listed.stdout + closing.stdout + status.stdout).not.toContain('\x1b');
  expect((await hub.cli(['wait', ids.gutted])).code).toBe(0);
  expect((await hub.client.tasks({ q: 'good', brief: true }).all())[0].result.changes).toMatchObject({
    files: 30,
    paths: { length: 5 },
  });

  const { token } = await hub.client.createToken({ name: 'lead', role: 'maintain' });
  const review = (...args) => hub.cli(['review', ...args], { env: { MUSTER_TOKEN: token } });
  const open = await hub.client.submit({ command: 'work', delay: '1h' });
  expect((await review(ids.idle)).stderr).toContain('give --accept or --reject');
  expect((await review(ids.idle, '--accept', '--reject')).code).toBe(2);
  expect(await review(ids.idle.slice(-6), open.id, ids.costly, '--accept')).toMatchObject({
    code: 1,
    stdout: `${ids.idle} accepted\n${ids.costly} accepted\n`,
    stderr: expect.stringContaining('is still queued'),
  });
  expect((await review(ids.gutted, '--reject', '--note', 'no *tests* left')).code).toBe(0);
  expect((await hub.cli(['ls', '--attention'])).stderr).toContain('no task needs attention');
  expect((await hub.cli(['show', ids.gutted])).stdout).toMatch(/Review +rejected by lead: no \*tests\* left/);
  expect(await hub.client.report(ids.gutted)).toContain('rejected by lead: no \\*tests\\* left');
});

it('refuses a verdict that is malformed, early or from a submitter, and spares a rejected dead letter', async () => {
  const hub = await startHub();
  const peer = await startPeer(hub);
  const { id } = await hub.client.submit({ command: 'work', max_retries: 0 });
  const message = `It exited. ${'noise\n'.repeat(500)}the disk is full`;
  const review = (body, headers = {}) => problemOf(post(hub, `/api/tasks/${id}/review`, body, headers));
  expect(await review({ verdict: 'accepted' })).toMatchObject({ status: 409 });
  await peer.finish(await peer.accept(), { outcome: 'failed', failure: { code: 'exit_code', message } });
  expect((await hub.cli(['status'])).stdout).toMatch(/dead_letter: It exited\. noise.* … .*the disk is full\n/);
  const { token } = await hub.client.createToken({ name: 'agent', role: 'submit' });
  expect((await review({ verdict: 'accepted' }, bearer(token))).detail).toMatch(/maintain.*submit/);
  for (const body of [{}, { verdict: 'fine' }, { verdict: 'accepted', note: 'x'.repeat(5_000) }]) {
    expect(await review(body)).toMatchObject({ status: 400 });
  }
  expect(await problemOf(hub.fetch('/api/tasks?attention=maybe'))).toMatchObject({ status: 400 });
  expect(await hub.client.tasks({ attention: true, id: id.slice(-6) }).all()).toMatchObject([{ id }]);

  await hub.client.review(id, { verdict: 'rejected' });
  expect(await hub.client.retryDeadLetters()).toMatchObject({ retried: 0, passed_over: 1 });
  expect(await hub.client.retry(id)).toMatchObject({ review: null, attention: [] });
});

it('shows what changed and every round of checks, and no old error as the reason for a cancel', async () => {
  const hub = await startHub();
  const peer = await startPeer(hub);
  const run = async (report) => {
    const { id } = await hub.client.submit({ command: 'work', retry_backoff: '1h' });
    await peer.finish(await peer.accept(), report);
    return id;
  };
  const first = [check('npm test', 'failed', 1, 3_000), check('lint | tee', 'passed', 0, 20)];
  const last = [check('npm test', 'passed', 0, 4_000), check('lint | tee', 'passed', 0, 30)];
  const rounds = [first, last].map((checks, at) => ({ iteration: at + 1, checks }));
  const verification = { passed: true, baseline: first, rounds, checks: last };
  const mended = await run({ result: { iterations: 2, verification, changes: changed(2), own_changes: changed(1) } });
  const cutOff = [check('npm test', 'cut_off', null, 60_000), check('lint', 'not_run', null)];
  const cancelled = await run({
    outcome: 'failed',
    failure: { code: 'timeout', message: 'It took too long' },
    result: { verification: { passed: false, checks: cutOff } },
  });
  await hub.client.cancel(cancelled);

  const [shown, shownCancelled, listed] = await Promise.all(
    [['show', mended], ['show', cancelled], ['ls']].map(async (args) => (await hub.cli(args)).stdout),
  );
  expect(shown).toMatch(/Checks +red → green/);
  expect(shown).toMatch(/Changes\n +2 files \+6 -2\n +src\/0.ts\n +src\/1.ts\n\nOf those, its own\n +1 file \+3 -1/);
  expect(shown).toMatch(/Before the run\n +failed +npm test +\(exit code 1, 3s\)/);
  expect(shown).toMatch(
    /After iteration 1\n +failed .*\n.*\n +After iteration 2\n +passed +npm test +\(exit code 0, 4s\)/,
  );
  expect(shownCancelled).toMatch(/was cut off +npm test +\(1m\)\n +said cut_off\n +did not run +lint/);
  expect(shownCancelled + listed).not.toContain('It took too long');

  const report = await hub.client.report(mended);
  for (const part of ['red → green', 'its own: 1 file +3 -1', '| npm test | failed | 1 | 3s |', '| lint \\| tee |']) {
    expect(report).toContain(part);
  }
  const [answer, attempts] = (await hub.client.report(cancelled)).split('## Attempts');
  expect(answer).toContain('| npm test | was cut off |  | 1m |');
  expect([answer, attempts].map((part) => part.includes('It took too long'))).toEqual([false, true]);
});

it('gives the cause of a partial pass once, and a doubtful warning once and in full', async () => {
  const hub = await startHub();
  const peer = await startPeer(hub);
  const { id } = await hub.client.submit({ command: 'work' });
  const long = `It deleted ${'a.test.ts, '.repeat(40)}and more.`;
  const warnings = [...warning('check_cannot_run', 'No such tool.'), ...warning('tests_weakened', long)];
  await peer.finish(await peer.accept(), { outcome: 'partial_pass', result: { warnings } });
  const [shown, status] = await Promise.all([hub.cli(['show', id]), hub.cli(['status'])]);
  for (const { stdout } of [shown, status]) {
    expect(stdout.match(/.*No such tool/g)).toEqual([expect.stringContaining('partial_pass, check_cannot_run: ')]);
  }
  expect(shown.stdout.match(/It deleted.*/g)).toEqual([long]);
});

it('does not point to the tasks of a batch that retention has removed', async () => {
  const hub = await startHub({ retention: '1s', sweep_interval: '200ms' });
  const peer = await startPeer(hub);
  const tasks = [{ command: 'good' }, { command: 'bad', max_retries: 0 }];
  const { id } = await hub.client.submitBatch({ tasks });
  await peer.finish(await peer.accept());
  await peer.finish(await peer.accept(), { outcome: 'failed', failure: { code: 'exit_code', message: 'No' } });
  await until(async () => (await hub.client.tasks().all()).length === 1);
  expect((await hub.cli(['show', '--batch', id])).stdout).toContain("1 task removed after the hub's retention");
});

describeRelease('with a released hub', () => {
  it('shows tasks, batches and the status, and says what needs a newer hub', async () => {
    const hub = await startReleasedHub();
    const { costly } = await runFriday(hub);
    for (const args of [['ls'], ['show', costly], ['show', '--batch', 'friday']]) {
      expect(await hub.cli(args)).toMatchObject({ code: 0, stdout: expect.stringContaining('It has cost $5.10') });
    }
    for (const args of [['status'], ['batches']]) expect(await hub.cli(args)).toMatchObject({ code: 0, stderr: '' });
    for (const args of [
      ['ls', '--attention'],
      ['review', costly, '--accept'],
    ]) {
      expect((await hub.cli(args)).stderr).toContain('this hub is too old');
    }
  });
});
