import { beforeAll, expect, it } from 'vitest';
import {
  describeStores,
  isGone,
  startHub,
  startProxy,
  startSidecar,
  type TestHub,
  type TestSidecar,
  until,
  untilGone,
} from '../support/index.js';
import {
  eventsOf,
  FIRST_RUN,
  heldWork,
  QUICK,
  startWork,
  untilAgent,
  untilEvent,
  untilJournaled,
} from './recovery-rig.js';

describeStores('after a broken link', (store) => {
  let hub: TestHub;
  let proxy: Awaited<ReturnType<typeof startProxy>>;
  let sidecar: TestSidecar;
  beforeAll(async () => {
    hub = await startHub({ ...QUICK, ...(await store.settings()) });
    proxy = await startProxy(hub);
    sidecar = await startSidecar(hub, { hub: proxy.url });
  });

  async function cut() {
    proxy.cut();
    await untilAgent(hub, sidecar, 'offline');
  }
  const decision = async (id: string) => (await untilEvent(hub, id, 'reconciled')).action;

  it('running work continues', async () => {
    const work = await startWork(hub);
    await cut();
    proxy.restore();
    expect(await decision(work.id)).toBe('continue');
    work.release();
    expect(await hub.client.wait(work.id)).toMatchObject(FIRST_RUN);
    expect(work.executions()).toEqual([1]);
  });

  it('a result from the meantime is accepted, with its whole log', async () => {
    const work = heldWork();
    const { id } = await hub.client.submit({ ...work.task, command: `${work.task.command}; echo unseen >&2` });
    await work.started();
    await cut();
    await work.finish();
    await untilJournaled(sidecar, id);
    proxy.restore();
    expect(await decision(id)).toBe('accepted');
    expect(await hub.client.wait(id)).toMatchObject(FIRST_RUN);
    await expect.poll(() => hub.client.logText(id), { timeout: 20_000 }).toBe('run 1\nunseen\n');
    expect(work.executions()).toEqual([1]);
  });

  it('an assignment that never arrived is requeued at no cost', async () => {
    const work = heldWork();
    work.release();
    proxy.stall();
    const { id, status } = await hub.client.submit(work.task);
    expect(status).toBe('assigned');
    proxy.cut();
    proxy.restore();
    expect(await decision(id)).toBe('requeued');
    expect(await hub.client.wait(id)).toMatchObject({ status: 'completed', retry_count: 0 });
    expect(work.executions()).toEqual([2]);
  });

  it('work that died with its sidecar is requeued for one retry', async () => {
    const work = await startWork(hub);
    await sidecar.restart();
    expect(await decision(work.id)).toBe('requeued');
    await untilGone(work.pid);
    work.release();
    expect(await hub.client.wait(work.id)).toMatchObject({ status: 'completed', retry_count: 1 });
    expect(work.executions()).toEqual([1, 2]);
  });

  it('work that was cancelled meanwhile is aborted, and frees its slot', async () => {
    const work = await startWork(hub);
    await cut();
    await hub.client.cancel(work.id);
    expect(isGone(work.pid)).toBe(false);
    proxy.restore();
    expect(await decision(work.id)).toBe('abort');
    await untilGone(work.pid);
    await until(async () => (await hub.client.agent(sidecar.name)).running === 0);
    expect(await hub.client.task(work.id)).toMatchObject({ status: 'cancelled' });
  });

  it('work that was swept, and that nobody else took, is revived and its retry refunded', async () => {
    const work = await startWork(hub, { stuck_after: '100ms' });
    await cut();
    expect(await hub.untilStatus(work.id, 'queued')).toMatchObject({ retry_count: 1 });
    proxy.restore();
    await hub.untilStatus(work.id, 'running');
    work.release();
    expect(await hub.client.wait(work.id)).toMatchObject(FIRST_RUN);
    expect(work.executions()).toEqual([1]);
  });

  it('that closes nothing, both sides notice after three heartbeats, and work goes on', async () => {
    const work = await startWork(hub);
    const stalledAt = Date.now();
    proxy.stall();
    const noticed = (reason: RegExp) => (line: Record<string, unknown>) =>
      reason.test(String(line.reason)) && new Date(line.time as string).getTime() >= stalledAt;
    await Promise.all([
      hub.untilLog(noticed(/missed three heartbeats/)),
      sidecar.untilLog(noticed(/silent for 1s500ms$/)),
    ]);
    await cut();
    proxy.restore();
    work.release();
    expect(await hub.client.wait(work.id)).toMatchObject(FIRST_RUN);
    expect(await eventsOf(hub, work.id, 'requeued')).toEqual([]);
  });
});
