/** @module-tag slow */
import { readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startHub, startProxy, startSidecar, tempDir, until } from '../support/index.js';
import { commitsOf, createRemote, ended, landingFleet, serveRemote } from './fixtures/landing.js';
import { asAgent, gate, script } from './fixtures/work.js';

/** A landing whose first push has reached the server, and is held in `hook` there. */
async function heldPush(hook: 'pre-receive' | 'post-receive', { afterwards = 'true', isProxied = false } = {}) {
  const remote = createRemote({ 'a.txt': 'a\n' });
  const { repo } = await serveRemote(remote);
  const hub = await startHub();
  const proxy = await startProxy(hub);
  const sidecar = await startSidecar(hub, { runners: { script }, land: 'trunk', ...(isProxied && { hub: proxy.url }) });
  const [held, folder] = [gate(), tempDir()];
  const fields = { workspace: { repo }, verify: [`echo >> ${folder}/checked`], stuck_after: '1s' };
  const task = await hub.run({ ...asAgent('echo 1 > b.txt'), ...fields });
  remote.hook(hook, `if mkdir ${folder}/first 2>/dev/null; then ${held.wait}; ${afterwards}; fi`);
  const landing = await hub.client.land(task.id);
  await held.reached();
  const checksRun = () => readFileSync(join(folder, 'checked'), 'utf8').length - 1;
  return { remote, hub, proxy, sidecar, task, landing, held, checksRun };
}

async function expectLandedOnce({ hub, remote, landing, task }) {
  const { status, result } = await ended(hub, landing);
  expect([status, commitsOf(remote, landing)]).toEqual(['completed', [result.landing.commit]]);
  expect((await hub.client.task(task.id)).landed.commit).toBe(result.landing.commit);
}

test('a push that arrived before the sidecar and the hub were killed is found, although the branch has moved on', async () => {
  const rig = await heldPush('post-receive');
  const { hub, sidecar, remote, landing } = rig;
  await Promise.all([sidecar.kill(), hub.kill()]);
  rig.held.open();
  remote.push({ 'b.txt': 'changed since\n' });
  await hub.start();
  await expect(hub.client.cancel(landing.id)).rejects.toThrow(/too late to cancel/);
  await sidecar.start();
  await expectLandedOnce(rig);
  expect([rig.checksRun(), remote.show('b.txt')]).toEqual([1, 'changed since']);
});

test('a push that never arrived is made again, with no second round of checks', async () => {
  const rig = await heldPush('pre-receive', { afterwards: 'exit 1' });
  await rig.sidecar.kill();
  rig.held.open();
  await rig.sidecar.start();
  await expectLandedOnce(rig);
  expect(rig.checksRun()).toBe(1);
});

test('work whose push is on its way cannot be rejected, nor can its earlier step, until the landing has ended', async () => {
  const { hub, remote, work } = await landingFleet({ 'a.txt': 'a\n' });
  const first = await work('echo 1 > b.txt');
  const second = await work('echo 2 > c.txt', { starts_from: [first.id] });
  const held = gate();
  remote.hook('pre-receive', held.wait);
  const landing = await hub.client.land(second.id);
  await held.reached();
  const reject = ({ id }) => hub.client.review(id, { verdict: 'rejected' });
  for (const task of [first, second]) await expect(reject(task)).rejects.toThrow(/too late to stop .* reached trunk/);
  held.open();
  await expectLandedOnce({ hub, remote, landing, task: second });
  expect((await reject(second)).review.verdict).toBe('rejected');
});

test('a push that is still on its way when another sidecar takes over lands no second commit', async () => {
  const rig = await heldPush('pre-receive', { isProxied: true });
  const { hub, proxy, remote, landing } = rig;
  proxy.cut();
  await startSidecar(hub, { land: 'trunk' });
  await expectLandedOnce(rig);
  rig.held.open();
  proxy.restore();
  await until(async () => (await hub.client.attempts(landing.id).all())[0].stale);
  await expectLandedOnce(rig);
  expect(remote.count()).toBe(2);
});

test('an attempt that the hub has given up on, or that was cancelled, may not push', async () => {
  const remote = createRemote({ 'a.txt': 'a\n' });
  const hub = await startHub();
  const sidecar = await startSidecar(hub, { runners: { script }, land: 'trunk' });
  const task = await hub.run({ ...asAgent('echo 1 > b.txt'), workspace: { repo: remote.path }, stuck_after: '1s' });
  const checking = gate();
  const tip = remote.push({ 'muster.yaml': JSON.stringify({ verify: [checking.wait] }) });
  const landing = await hub.client.land(task.id);
  await checking.reached();
  const record = async (generation: number) => {
    const body = JSON.stringify({ push: { branch: 'trunk', commit: tip, parent: tip, tree: tip } });
    const init = { method: 'PUT', body, headers: { 'content-type': 'application/json' } };
    return (await hub.fetch(`/api/attempts/${landing.id}/${generation}/push`, init)).status;
  };
  await sidecar.restart();
  await until(async () => (await hub.client.task(landing.id)).assignment_generation === 2);
  expect(await record(1)).toBe(409);
  sidecar.signal('SIGSTOP');
  await hub.client.cancel(landing.id);
  expect(await record(2)).toBe(409);
  checking.open();
  sidecar.signal('SIGCONT');
  await until(async () => (await hub.client.attempts(landing.id).all())[1].outcome);
  expect(remote.tip()).toBe(tip);
});

/** A landing whose attempt the hub has given up on. Its sidecar has asked to push since, and is not connected yet. */
async function askedWhileAway() {
  const remote = createRemote({ 'a.txt': 'a\n' });
  const hub = await startHub();
  const proxy = await startProxy(hub);
  const sidecar = await startSidecar(hub, { runners: { script }, land: 'trunk', hub: proxy.url, log_level: 'debug' });
  const task = await hub.run({ ...asAgent('echo 1 > b.txt'), workspace: { repo: remote.path }, stuck_after: '1s' });
  const checking = gate();
  const tip = remote.push({ 'muster.yaml': JSON.stringify({ verify: [checking.wait] }) });
  const landing = await hub.client.land(task.id);
  await checking.reached();
  proxy.cutWebSockets();
  await until(async () => (await hub.client.task(landing.id)).status === 'queued');
  checking.open();
  await sidecar.untilLog(({ path, reason }) => path === 'push' && /connect again/.test(String(reason)));
  expect(remote.tip()).toBe(tip);
  return { remote, hub, proxy, task, landing };
}

test('a sidecar that asks to push before its link is back waits, and then lands in the same attempt', async () => {
  const rig = await askedWhileAway();
  rig.proxy.restore();
  await expectLandedOnce(rig);
  expect(await rig.hub.client.task(rig.landing.id)).toMatchObject({ assignment_generation: 1, retry_count: 0 });
});

test.each(['is cancelled', 'goes to another sidecar'])(
  'it pushes nothing if the landing %s meanwhile',
  async (fate) => {
    const rig = await askedWhileAway();
    const { hub, remote, landing } = rig;
    if (fate === 'is cancelled') await hub.client.cancel(landing.id);
    else await startSidecar(hub, { land: 'trunk' });
    const { status } = await ended(hub, landing);
    rig.proxy.restore();
    await until(async () => (await hub.client.attempts(landing.id).all())[0].stale);
    expect([status, commitsOf(remote, landing).length]).toEqual(
      fate === 'is cancelled' ? ['cancelled', 0] : ['completed', 1],
    );
  },
);

test('while the repository cannot be reached the outcome is unknown, and a retry finds it out', async () => {
  const rig = await heldPush('post-receive');
  const { hub, sidecar, remote, landing, task } = rig;
  await sidecar.kill();
  rig.held.open();
  renameSync(join(remote.path, 'HEAD'), join(remote.path, 'away'));
  await sidecar.start();
  expect(await ended(hub, landing)).toMatchObject({ status: 'dead_letter', failure: { code: 'landing_unknown' } });
  await expect(hub.client.land(task.id)).rejects.toThrow(/Retry that landing/);
  renameSync(join(remote.path, 'away'), join(remote.path, 'HEAD'));
  await hub.client.retry(landing.id);
  await expectLandedOnce(rig);
});
