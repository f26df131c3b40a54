/** @module-tag slow */
// Threads and chains of which some step has landed already.
import { expect, test } from 'vitest';
import { until } from '../support/index.js';
import { ended, landingFleet } from './fixtures/landing.js';
import { warningOf } from './fixtures/work.js';

const NUMBERS = Array.from({ length: 40 }, (_, index) => `${index + 1}\n`).join('');

const followUp = (hub, task, SCRIPT: string, prompt = 'More.') =>
  hub.run({ follow_up_of: task.id, prompt, env: { SCRIPT } });

test('a step lands after the one that it builds on, also where it changes the same lines', async () => {
  const { hub, remote, work } = await landingFleet({ 'a.txt': 'a\n', 'old.txt': 'old\n' });
  const first = await work('echo 1 > a.txt; echo 1 >> old.txt; seq 30 > new.txt');
  const second = await work('echo 2 > a.txt; rm old.txt; sed -i 15d new.txt', {
    starts_from: [first.id],
    prompt: 'Trim it.',
  });
  const landings = [await hub.client.land(first.id), await hub.client.land(second.id)];
  for (const landing of landings) expect((await ended(hub, landing)).failure).toBeNull();
  expect([remote.show('a.txt'), remote.files(), remote.count()]).toEqual(['2', ['a.txt', 'new.txt'], 3]);
  expect(remote.show('new.txt')).not.toContain('15');
  expect(remote.git('log', '-2', '--format=%s', 'trunk')).toBe('Trim it\nWork');
});

test('work that takes back one line of a landed step needs force', async () => {
  const { hub, work, land } = await landingFleet({ 'f.txt': NUMBERS });
  const first = await work('sed -i s/^5$/five/ f.txt');
  await land(first);
  const second = await followUp(hub, first, 'sed -i "s/^five$/5/; s/^30$/thirty/" f.txt');
  expect((await land(second)).failure).toMatchObject({
    code: 'undoes_landed',
    message: expect.stringContaining('f.txt'),
  });
});

test("a step that a later one has amended undoes no person's commit", async () => {
  const { hub, remote, work, land } = await landingFleet({ 'f.txt': NUMBERS });
  const first = await work('sed -i s/^5$/five/ f.txt; touch A K; git add .; git commit -qm first');
  const second = await followUp(hub, first, 'sed -i s/^five$/5/ f.txt; rm A; git commit -qa --amend -m second');
  await land(second);
  remote.push({ 'f.txt': NUMBERS.replace('5\n', 'five\n') });
  await land(await followUp(hub, second, 'touch A C'));
  expect(remote.git('diff', '--name-status', 'trunk^', 'trunk')).toBe('A\tA\nA\tC');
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
  expect(warningOf(await ended(hub, landings[2]), 'changes_left_out')).toMatch(/changes to gone.txt stay out/);
});

test.each([
  ['amends its commit', 'git rm -q debug.txt; git commit -q --amend -m again', ['a.txt', 'b.txt']],
  ['undoes all of it', 'rm debug.txt b.txt', ['a.txt']],
])('a follow-up that %s takes files of a landed step off the branch, but only by force', async (_case, text, files) => {
  const { hub, remote, work, land } = await landingFleet({ 'a.txt': 'a\n' });
  const first = await work('echo 1 > debug.txt; echo 1 > b.txt; git add .; git commit -qm first');
  await land(first);
  const second = await followUp(hub, first, text, 'Remove the debugging');
  const { code, stdout } = await hub.cli(['land', second.id]);
  expect([code, stdout, remote.count()]).toEqual([
    1,
    expect.stringMatching(/takes back changes .* debug.txt.*all the same: .*--force/s),
    2,
  ]);
  await land(second, { force: true });
  expect([remote.files(), remote.git('log', '-1', '--format=%s', 'trunk')]).toEqual([files, 'Remove the debugging']);
});

test('a retry of a partial pass that has landed lands what it has changed since', async () => {
  const { hub, remote, work, land } = await landingFleet({ 'a.txt': 'a\n' });
  const text = 'if [ $MUSTER_GENERATION = 1 ]; then touch debug.txt b.txt; else rm debug.txt; fi';
  const task = await work(text, { protect: ['debug.txt'], max_iterations: 1 });
  expect([task.status, (await land(task)).status]).toEqual(['partial_pass', 'completed']);
  expect((await ended(hub, await hub.client.retry(task.id))).landed).toBeUndefined();
  expect((await land(task)).failure.code).toBe('undoes_landed');
  await land(task, { force: true });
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
  await land(
    await hub.run({
      follow_up_of: landed.id,
      prompt: 'Add f',
      workspace: { ...workspace, ref: 'trunk' },
      env: { SCRIPT: 'touch f' },
    }),
  );
  expect(remote.git('log', '-1', '--format=%s', 'trunk')).toBe('Add f');
  expect(remote.files('release/1')).toEqual(['a.txt', 'e.txt']);
  await land(landed, { onto: 'release/1' });
  expect(remote.files('release/1')).toEqual(['a.txt', 'd.txt', 'e.txt']);
});

test('work lands on each branch once, and again only by force', async () => {
  const { hub, remote, work, land } = await landingFleet({ 'a.txt': 'a\n' });
  remote.git('branch', 'release/1', 'trunk');
  const task = await followUp(hub, await work('echo 1 > b.txt'), 'echo 2 > a.txt');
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
