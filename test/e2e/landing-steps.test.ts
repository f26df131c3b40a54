/** @module-tag slow */
// Threads and chains of which some step has landed already.
import { expect, test } from 'vitest';
import { until } from '../support/index.js';
import { ended, landingFleet } from './fixtures/landing.js';

const followUp = (hub, task, SCRIPT: string, prompt = 'More.') =>
  hub.run({ follow_up_of: task.id, prompt, env: { SCRIPT } });

test('a step lands after the one that it builds on, also where it changes the same lines', async () => {
  const { hub, remote, work } = await landingFleet({ 'a.txt': 'a\n' });
  const first = await work('echo 1 > a.txt; echo 1 > gone.txt');
  const second = await work('echo 2 > a.txt; rm gone.txt', { starts_from: [first.id] });
  const landings = [await hub.client.land(first.id), await hub.client.land(second.id)];
  for (const landing of landings) expect((await ended(hub, landing)).status).toBe('completed');
  expect([remote.show('a.txt'), remote.files(), remote.count()]).toEqual(['2', ['a.txt'], 3]);
});

test('a step that has landed inside a later one is brought back neither by itself nor by a sibling', async () => {
  const { hub, remote, work } = await landingFleet({ 'a.txt': 'a\n' });
  const first = await work('echo 1 > gone.txt; echo 1 > a.txt');
  const second = await work('echo 2 > a.txt; rm gone.txt', { starts_from: [first.id] });
  const sibling = await work('echo 3 > c.txt', { starts_from: [first.id] });
  await hub.client.pauseQueue();
  const landings = [];
  for (const { id } of [second, first, sibling]) landings.push(await hub.client.land(id));
  await hub.client.resumeQueue();
  for (const landing of landings) expect((await ended(hub, landing)).status).toBe('completed');
  expect([remote.files(), remote.show('a.txt'), remote.count()]).toEqual([['a.txt', 'c.txt'], '2', 3]);
});

test.each([
  ['amends its commit', 'git rm -q debug.txt; git commit -q --amend -m again', ['a.txt', 'b.txt']],
  ['undoes all of it', 'rm debug.txt b.txt', ['a.txt']],
])('a follow-up that %s takes files of a landed step off the branch, and says so', async (_case, text, files) => {
  const { hub, remote, work, land } = await landingFleet({ 'a.txt': 'a\n' });
  const first = await work('echo 1 > debug.txt; echo 1 > b.txt; git add .; git commit -qm first');
  await land(first);
  const second = await followUp(hub, first, text, 'Remove the debugging');
  const { code, stderr } = await hub.cli(['land', second.id]);
  expect([code, stderr]).toEqual([0, expect.stringMatching(/undoes its changes to: .*debug.txt/)]);
  expect([remote.files(), remote.git('log', '-1', '--format=%s', 'trunk')]).toEqual([files, 'Remove the debugging']);
});

test('a retry of a partial pass that has landed lands what it has changed since', async () => {
  const { hub, remote, work, land } = await landingFleet({ 'a.txt': 'a\n' });
  const text = 'if [ $MUSTER_GENERATION = 1 ]; then touch debug.txt b.txt; else rm debug.txt; fi';
  const task = await work(text, { protect: ['debug.txt'], max_iterations: 1 });
  expect([task.status, (await land(task)).status]).toEqual(['partial_pass', 'completed']);
  expect((await ended(hub, await hub.client.retry(task.id))).landed).toBeUndefined();
  await land(task);
  expect(remote.files()).toEqual(['a.txt', 'b.txt']);
});

test('a step that the agent dropped neither lands nor is taken off the branch', async () => {
  const { hub, remote, work, land } = await landingFleet({ 'a.txt': 'a\n' });
  const first = await work('echo 1 > b.txt');
  const dropping = (name: string) =>
    work(`git reset -q --hard origin/trunk; echo 1 > ${name}`, { starts_from: [first.id] });
  const [before, after] = [await dropping('c.txt'), await dropping('d.txt')];
  await land(before);
  expect(await hub.client.task(first.id)).toSatisfy(({ landed, review }) => !landed && !review);
  await land(first);
  await land(after);
  expect(remote.files()).toEqual(['a.txt', 'b.txt', 'c.txt', 'd.txt']);
});

test('earlier steps that are in the base and not in the patch are not called landed', async () => {
  const { hub, remote, workspace, work, land } = await landingFleet({ 'a.txt': 'a\n' });
  remote.git('branch', 'release/1', 'trunk');
  const onto = (task, ref: string, SCRIPT: string) =>
    hub.run({ follow_up_of: task.id, workspace: { ...workspace, ref }, env: { SCRIPT } });
  const pushed = await work('echo 1 > b.txt', { workspace: { ...workspace, branch: 'muster/x' } });
  const onBranch = await onto(pushed, 'muster/x', 'echo 1 > c.txt');
  await expect(hub.client.land(onBranch.id, { onto: 'trunk' })).rejects.toThrow(/its diff lacks that step/);
  await land(onBranch, { onto: 'trunk', force: true });
  expect([remote.files(), (await hub.client.task(pushed.id)).landed]).toEqual([['a.txt', 'c.txt'], undefined]);

  const landed = await work('echo 1 > d.txt');
  await land(landed);
  await land(await onto(landed, 'trunk', 'echo 1 > e.txt'), { onto: 'release/1' });
  expect(remote.files('release/1')).toEqual(['a.txt', 'e.txt']);
  await land(landed, { onto: 'release/1' });
  expect(remote.files('release/1')).toEqual(['a.txt', 'd.txt', 'e.txt']);
});

test('work lands on each branch once, and again only by force', async () => {
  const { hub, remote, work, land } = await landingFleet({ 'a.txt': 'a\n' });
  remote.git('branch', 'release/1', 'trunk');
  const task = await work('echo 1 > b.txt');
  await land(task, { onto: 'release/1' });
  await land(task);
  expect([remote.files('release/1'), remote.files()]).toEqual([
    ['a.txt', 'b.txt'],
    ['a.txt', 'b.txt'],
  ]);
  remote.person.git('pull', '--quiet', 'origin', 'trunk');
  remote.person.git('revert', '--no-edit', 'HEAD');
  remote.person.git('push', '--quiet', 'origin', 'trunk');
  expect((await hub.cli(['land', task.id])).stderr).toMatch(/has landed before, so nothing is pushed.*--force/);
  expect(remote.files()).toEqual(['a.txt']);
  await land(task, { force: true });
  expect(remote.files()).toEqual(['a.txt', 'b.txt']);
});

test('work on a step that retention has removed lands only by force', async () => {
  const { hub, work, land } = await landingFleet({ 'a.txt': 'a\n' });
  const first = await work('echo 1 > b.txt');
  const second = await work('echo 2 > c.txt', { starts_from: [first.id] });
  await hub.client.review(first.id, { verdict: 'rejected' });
  await hub.restart({ retention: '8s' });
  await until(async () => {
    await hub.client.review(second.id, { verdict: 'accepted' });
    return (await hub.fetch(`/api/tasks/${first.id}`)).status === 404;
  }, 50_000);
  await expect(hub.client.land(second.id)).rejects.toThrow(/no longer kept, which may have been rejected/);
  expect((await land(second, { force: true })).status).toBe('completed');
});
