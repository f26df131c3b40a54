import { expect, it } from 'vitest';
import { describeConformance } from '../support/index.js';
import { openRig } from './rig.js';

const step = (name: string, ...depends_on: string[]) => ({ name, depends_on, command: name, max_retries: 0 });

describeConformance('batches', (kind) => {
  it('runs a diamond in order, whatever the order of submission', async () => {
    const rig = await openRig(kind);
    const agent = await rig.connect('a', { slots: 4 });
    const tasks = [step('d', 'b', 'c'), step('b', 'a'), step('c', 'a'), step('a')];
    const { receipt } = await rig.store.batches.submit({ tasks }, 'tester');
    expect(await rig.task(receipt.task_ids[0])).toMatchObject({
      waiting: { reason: 'dependency' },
      spec: { name: 'd', depends_on: receipt.task_ids.slice(1, 3) },
    });
    const rounds = [];
    for (let open = agent.assignments(); open.length > 0; open = agent.assignments()) {
      rounds.push(open.map((attempt) => attempt.task.name).join(''));
      for (const attempt of open) await agent.finish(attempt);
    }
    expect(rounds).toEqual(['a', 'bc', 'd']);
    expect(await rig.store.batches.get(receipt.id)).toMatchObject({ status: 'ended', counts: { completed: 4 } });
  });

  it('passes a failure down a long chain and across a wide fan, and retries all of it', async () => {
    const rig = await openRig(kind);
    const agent = await rig.connect('a');
    const chain = Array.from({ length: 400 }, (_, n) => step(`c${n + 1}`, `c${n}`));
    const fan = Array.from({ length: 1_200 }, (_, n) => step(`f${n}`, 'c0'));
    const { receipt } = await rig.store.batches.submit({ tasks: [step('c0'), ...chain, ...fan] }, 'tester');
    await agent.fail('exit_code');
    await rig.openHub().sweep();
    expect((await rig.store.batches.get(receipt.id)).counts).toMatchObject({ dead_letter: 1, cancelled: 1_600 });
    expect((await rig.task(receipt.task_ids[400])).failure?.code).toBe('dependency_failed');
    await expect(rig.store.tasks.retry(receipt.task_ids[1])).rejects.toThrow(/"c0".*retry that first/);
    const dependents = await rig.store.tasks.cancelledDependents([1]);
    expect((await rig.store.tasks.retryMany([1, ...dependents])).queued).toHaveLength(1_601);
    expect(await rig.store.batches.get(receipt.id)).toMatchObject({ status: 'running', counts: { cancelled: 0 } });
  });

  it('cancels at once a task whose dependency has already failed, and refuses an unknown one', async () => {
    const rig = await openRig(kind);
    const first = await rig.submit({ command: 'true' });
    await rig.store.tasks.cancel(first);
    expect((await rig.task(await rig.submit({ command: 'true', depends_on: [first] }))).status).toBe('cancelled');
    const unknown = '00000000-0000-7000-8000-000000000000';
    await expect(rig.submit({ command: 'true', depends_on: [unknown] })).rejects.toThrow(unknown);
    await expect(rig.store.batches.submit({ tasks: [step('a'), step('b', unknown)] }, 't')).rejects.toThrow('tasks[1]');
    expect((await rig.store.fleet.overview()).meta.lastTaskSeq).toBe(2);
  });

  it('keeps to max_concurrent, and at its timeout keeps the finished and cancels the rest', async () => {
    const rig = await openRig(kind);
    const agent = await rig.connect('a', { slots: 4 });
    const batch = { max_concurrent: 1, timeout: '5m', tasks: [step('a'), step('b'), step('c')], idempotency_key: 'k' };
    const { receipt } = await rig.store.batches.submit(batch, 'tester');
    expect(await rig.store.batches.submit(batch, 'tester')).toEqual({ created: false, receipt });
    await agent.finish(await agent.start());
    await agent.start();
    expect((await rig.task(receipt.task_ids[2])).waiting?.reason).toBe('concurrency');
    await rig.pass('5m');
    expect(await rig.store.batches.get(receipt.id)).toMatchObject({
      timed_out: true,
      counts: { completed: 1, cancelled: 2 },
    });
    expect(agent.all('task_cancel')[0].reason).toBe('batch_timeout');
    expect(await rig.store.tasks.retry(receipt.task_ids[1])).toMatchObject({ status: 'queued', failure: null });
  });

  it('gives each of its tasks its own terms, however like its neighbour it is', async () => {
    const rig = await openRig(kind);
    const agent = await rig.connect('a', { slots: 4 });
    const like = { command: 'true', timeout: '1s' };
    const tasks = [like, { ...like, requires: ['gpu'] }, like, { ...like, name: 'x' }, { ...like, timeout: '2s' }];
    await rig.store.batches.submit({ tasks }, 'tester');
    expect(agent.assignments().map((each) => each.timeout_ms)).toEqual([1_000, 1_000, 1_000, 2_000]);
    expect(agent.all('task_assign').some(({ task }) => task.requires)).toBe(false);
  });

  it('lays a follow-up over the ended task, and keeps that task for it', async () => {
    const rig = await openRig(kind);
    const earlier = await rig.submit({
      runner: 'r',
      model: 'm',
      prompt: 'one',
      idempotency_key: 'k',
      labels: { a: '1' },
    });
    await rig.store.tasks.cancel(earlier);
    const later = await rig.submit({ follow_up_of: earlier, prompt: 'two' });
    const { spec } = await rig.task(later);
    expect(spec).toMatchObject({ runner: 'r', model: 'm', prompt: 'two', labels: { a: '1' } });
    expect(spec.idempotency_key).toBeUndefined();
    const quick = await rig.submit({ follow_up_of: earlier, tier: 'simple' });
    expect((await rig.store.tasks.cancel(quick)).spec.timeout).toBe('10m');
    expect(await rig.store.tasks.forget([1, 2], rig.time.now + 1)).toBe(0);
    await rig.store.tasks.cancel(later);
    expect(await rig.store.tasks.forget([1, 2, 3], rig.time.now + 1)).toBe(3);
    expect((await rig.store.fleet.overview()).meta.counts.cancelled).toBe(0);
  });
});
