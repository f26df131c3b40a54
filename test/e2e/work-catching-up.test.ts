/** @module-tag slow */
import { beforeAll, expect, it } from 'vitest';
import { startHub, startSidecar, type TestHub } from '../support/index.js';
import { warningCodes } from './fixtures/agent-tasks.js';
import { applyPatch, createRepository } from './fixtures/repository.js';
import { asAgent, script } from './fixtures/work.js';

let hub: TestHub;
beforeAll(async () => {
  hub = await startHub();
  await startSidecar(hub, { runners: { script } });
});

/** Finished work, and then `follow-up --ref` with no prompt, once the branch has gained `theirs`. */
async function catchUp(work, theirs: Record<string, string>, ...flags: string[]) {
  const repo = createRepository({ a: 'old\n', state: 'green\n', check: 'old\n' });
  const fields = {
    workspace: { repo: repo.path },
    verify: ['grep -x green state'],
    must_change: true,
    protect: ['check'],
  };
  const first = await hub.run({ ...work, ...fields });
  const tip = repo.commit(theirs);
  const { stdout } = await hub.cli(['follow-up', first.id, '--ref', 'trunk', '--json', ...flags]);
  return { repo, tip, task: await hub.client.wait(JSON.parse(stdout).id) };
}
const AGENT = asAgent('echo mine > a');

it('merges and checks without the agent, and the whole diff is then on the new tip', async () => {
  const { repo, tip, task } = await catchUp(AGENT, { other: '', check: '' }, '--env', 'SCRIPT=exit 9');
  expect(task).toMatchObject({ status: 'completed', attention: [] });
  expect(task.result).toMatchObject({ iterations: 0, base_commit: tip, warnings: [], verification: { passed: true } });
  expect(task.result).toMatchObject({ changes: { paths: ['a'] }, output: expect.stringContaining('was not called') });
  expect((await applyPatch(hub, task.id, repo)).read('a')).toBe('mine\n');
  const later = await hub.run({ follow_up_of: task.id, env: { SCRIPT: 'true' }, max_iterations: 1 });
  expect(later.result.verification.checks[0]).toMatchObject({ guard: 'must_change', passed: false });
});

it('calls the agent for a conflict', async () => {
  const { repo, task } = await catchUp(AGENT, { a: 'theirs\n' }, '--env', 'SCRIPT=cat; echo both > a');
  expect(task.result).toMatchObject({
    iterations: 1,
    output: expect.stringMatching(/up to date with trunk.*conflicts in: a/s),
  });
  expect([task.status, (await applyPatch(hub, task.id, repo)).read('a')]).toEqual(['completed', 'both\n']);
});

it('calls the agent for a check that the merge has turned red, and tells it which', async () => {
  const { task } = await catchUp(AGENT, { state: 'red\n' }, '--env', 'SCRIPT=cat; echo green > state');
  expect(task.result.output).toContain('$ grep -x green state');
  expect(task.result.verification.rounds.map(({ checks }) => checks.at(-1).passed)).toEqual([false, true]);
  expect(task.result.own_changes.paths).toEqual(['state']);
});

it('does not pass off the work of a failed task as done', async () => {
  const { task } = await catchUp({ ...asAgent('echo half > a; exit 1'), max_retries: 0 }, { other: '' });
  expect([task.attention, task.result.changes.paths]).toEqual([['start_incomplete'], ['a']]);
});

it('never runs a command a second time', async () => {
  const command = { command: 'echo again >> a' };
  const green = await catchUp(command, { other: '' });
  expect((await applyPatch(hub, green.task.id, green.repo)).read('a')).toBe('old\nagain\n');
  const { task: red } = await catchUp(command, { state: 'red\n' });
  expect([red.status, warningCodes(red), red.result.changes.insertions]).toEqual([
    'partial_pass',
    ['checks_failed'],
    1,
  ]);
  expect((await catchUp(command, { a: 'theirs\n' })).task.failure.code).toBe('merge_conflict');
});
