import { expect, it } from 'vitest';
import { describeConformance } from '../support/index.js';
import { BASE } from './manifest.js';
import { ref } from './rig.js';
import { failed, NEW, OLD, openWorkRig, TASK, usage } from './work-rig.js';

const SHELL = { ...TASK, runner: 'shell', command: 'true' };
const RICH = { patch: 'rich', bundle: 'commits' };

describeConformance('carrying on', (kind) => {
  it('follows an interruption, and for an agent also a loss, a stall or a failure in a later iteration', async () => {
    const rig = await openWorkRig(kind);
    const agent = await rig.connect('a', NEW);
    const endings = {
      timeout: failed('timeout'),
      provider_error: failed('provider_error'),
      released: { outcome: 'released' },
      agent_lost: failed('agent_lost'),
      stalled: failed('stalled'),
      exit_code: failed('exit_code', { result: { iterations: 2 } }),
      'first iteration': failed('exit_code'),
      partial_pass: { outcome: 'partial_pass' },
    } as const;
    const carried = { r: [], shell: [] };
    for (const task of [TASK, SHELL]) {
      for (const [name, report] of Object.entries(endings)) {
        const id = await rig.submit(task);
        await rig.work(agent, { patch: name }, report);
        if (name === 'partial_pass') await rig.store.tasks.retry(id);
        const next = await agent.start();
        if (next.has_context) {
          expect((await rig.contextOf(next)).previous).toMatchObject({ reason: name, base_commit: BASE });
          carried[next.runner].push(...(await rig.startOf(next)));
        }
        await agent.finish(next);
      }
    }
    expect(carried).toEqual({
      r: Object.keys(endings).filter((name) => name !== 'first iteration'),
      shell: ['timeout', 'provider_error', 'released'],
    });
  });

  it('takes up the work and the session of a lost sidecar, on another machine', async () => {
    const rig = await openWorkRig(kind);
    const agent = await rig.connect('a', NEW);
    await rig.submit(TASK);
    await rig.save(await agent.start(), { ...RICH, session: 'words' });
    await rig.lose(agent);
    const next = await (await rig.connect('b', NEW)).start();
    expect((await rig.contextOf(next)).previous).toMatchObject({ reason: 'agent_lost', session_id: 'talk' });
    const parts = (['patch', 'bundle', 'session'] as const).map((part) => rig.fetchPart(next, 0, part));
    expect(await Promise.all(parts)).toEqual(['rich', 'commits', 'words']);
  });

  it('takes up the work of an attempt whose confirmation never came', async () => {
    const rig = await openWorkRig(kind);
    const agent = await rig.connect('a', NEW);
    await rig.submit(TASK);
    await rig.save(agent.assignments()[0], { patch: 'unconfirmed' });
    await rig.lose(agent);
    expect(await rig.startOf(await (await rig.connect('b', NEW)).start())).toEqual(['unconfirmed']);
  });

  it('goes on for a command that has been released more often than is free', async () => {
    const rig = await openWorkRig(kind);
    const agent = await rig.connect('a', NEW);
    await rig.submit(SHELL);
    for (let count = 1; count <= 10; count++) await agent.finish(await agent.start(), { outcome: 'released' });
    await rig.work(agent, { patch: 'eleventh' }, { outcome: 'released' });
    expect(await rig.startOf(await agent.start())).toEqual(['eleventh']);
  });

  it('keeps the work of any failure once the budget is spent, and a retry must raise that', async () => {
    const rig = await openWorkRig(kind);
    const agent = await rig.connect('a', NEW);
    const id = await rig.submit({ ...TASK, max_cost_usd: 1 });
    await rig.work(agent, { patch: 'paid for' }, failed('exit_code', { usage: usage(1, 1.5) }));
    const second = await agent.start();
    expect(await rig.startOf(second)).toEqual(['paid for']);
    await rig.save(second, { patch: 'paid for' });
    await agent.finish(second, { outcome: 'partial_pass' });
    await expect(rig.store.tasks.retry(id)).rejects.toThrow('higher max_cost_usd (--max-cost-usd)');
    await expect(rig.store.tasks.retry(id, { max_cost_usd: 1.5, timeout: '1s' })).rejects.toThrow('has cost $1.5');
    expect((await rig.task(id)).spec).toMatchObject({ max_cost_usd: 1, timeout: '30m' });
    await rig.store.tasks.retry(id, { max_cost_usd: 3 });
    expect(await rig.startOf(await agent.start())).toEqual(['paid for']);
  });

  it("is left out by a fresh retry, which keeps what the task started from, and its new attempts' work", async () => {
    const rig = await openWorkRig(kind);
    const agent = await rig.connect('a', NEW);
    const followed = await rig.submit(TASK);
    await rig.work(agent, { patch: 'followed' });
    const id = await rig.submit({ follow_up_of: followed });
    await rig.work(agent, { patch: 'own' }, { outcome: 'partial_pass' });
    await rig.store.tasks.retry(id, { fresh: true });
    const afresh = await rig.work(agent, { patch: 'anew' }, failed('timeout'));
    expect([await rig.startOf(afresh), await rig.startOf(await agent.start())]).toEqual([['followed'], ['anew']]);
  });

  it("keeps to the first release's rules between old sidecars", async () => {
    const rig = await openWorkRig(kind);
    const agent = await rig.connect('old', OLD);
    await rig.submit(TASK);
    const first = await agent.start();
    expect(first.checkpoints).toBeUndefined();
    await rig.upload(first, 'changes.patch', 'stalled');
    await agent.finish(first, failed('stalled', { result: { base_commit: BASE } }));
    expect((await agent.start()).has_context).toBeUndefined();
  });

  it('goes to an old sidecar when the work is one patch, and else waits for a new one and says so', async () => {
    const rig = await openWorkRig(kind);
    const agent = await rig.connect('a', { ...NEW, slots: 2 });
    const [rich, plain] = [await rig.submit(TASK), await rig.submit(TASK)];
    const attempts = agent.assignments();
    await agent.say(...attempts.map((each) => ({ type: 'wake_result', ...ref(each), status: 'success' }) as const));
    await rig.save(attempts[0], RICH);
    await rig.save(attempts[1], { patch: 'plain' });
    const old = await rig.connect('old', { ...OLD, slots: 2 });
    await rig.lose(agent);
    const onOld = await old.start();
    expect([onOld.task_id, await rig.startOf(onOld)]).toEqual([plain, ['plain']]);
    expect((await rig.task(rich)).waiting).toEqual({
      reason: 'no_agent',
      message: expect.stringMatching(/old: upgrade it.*\(checkpoints\)/),
    });
    expect(await rig.startOf(await (await rig.connect('b', NEW)).start())).toEqual(['rich']);
  });

  it('keeps its place in the queue when it passes over an old sidecar, which takes a fresh retry', async () => {
    const rig = await openWorkRig(kind);
    const old = await rig.connect('old', { ...OLD, slots: 0 });
    const agent = await rig.connect('a', NEW);
    const id = await rig.submit(TASK);
    await rig.work(agent, RICH, { outcome: 'partial_pass' });
    await rig.store.fleet.setPaused(true);
    await old.say({ type: 'agent_update', slots: 1 });
    await rig.store.tasks.retry(id);
    const later = await rig.submit({ ...TASK, requires: ['agent:a'] });
    await rig.store.fleet.setPaused(false);
    expect((await rig.work(agent, RICH, { outcome: 'partial_pass' })).task_id).toBe(id);
    expect([(await agent.start()).task_id, old.assignments()]).toEqual([later, []]);
    await rig.store.tasks.retry(id, { fresh: true });
    expect((await old.start()).task_id).toBe(id);
  });
});

describeConformance("a retry's options", (kind) => {
  const options = { timeout: '2h', max_iterations: 7, max_cost_usd: 9 };

  it('reach the assignment on another hub, while that one still holds the cancelled attempt', async () => {
    const rig = await openWorkRig(kind);
    const other = rig.openHub();
    const agent = await other.connect('a', { ...NEW, slots: 2 });
    const id = await other.submit(TASK);
    await agent.start();
    await rig.store.tasks.cancel(id);
    await rig.store.tasks.retry(id, options);
    await other.store.sessions.dispatch();
    expect(await agent.start()).toMatchObject({ generation: 2, timeout_ms: 7_200_000, task: options });
    await other.submit(TASK);
    await agent.finish({ task_id: id, generation: 1 }, { outcome: 'cancelled' });
    expect((await agent.start()).timeout_ms).toBe(1_800_000);
  });

  it('apply to a batch and to dead letters, and those with no budget are named', async () => {
    const rig = await openWorkRig(kind);
    const agent = await rig.connect('a', NEW);
    const task = { ...TASK, max_retries: 0, max_cost_usd: 1 };
    const { receipt } = await rig.store.batches.submit({ tasks: [task, task] }, 'tester');
    await agent.fail('timeout', {}, { usage: usage(1, 2) });
    await agent.fail('timeout');
    const refused = [{ why: expect.stringContaining(`${receipt.task_ids[0]} has cost $2`) }];
    expect(await rig.store.tasks.retryMany([1, 2], { timeout: '1s' })).toMatchObject({ refused });
    expect(await agent.fail('timeout')).toMatchObject({ task_id: receipt.task_ids[1], timeout_ms: 1_000 });
    expect(await rig.store.tasks.retryMany([1, 2], options)).toEqual({ queued: [1, 2], refused: [], passedOver: [] });
    expect(await agent.start()).toMatchObject({ task: options, spent_usd: 2 });
  });
});
