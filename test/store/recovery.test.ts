import { expect, it } from 'vitest';
import { describeConformance } from '../support/index.js';
import { type Agent, openRig, ref } from './rig.js';

const actions = (agent: Agent) => agent.all('state_report_ack')[0].decisions.map((decision) => decision.action);
const DONE = { outcome: 'completed', result: { output: 'first' } } as const;

describeConformance('recovery', (kind) => {
  it('requeues an unconfirmed assignment for free, and gives that agent nothing until it answers', async () => {
    const rig = await openRig(kind);
    const agent = await rig.connect('a');
    const id = await rig.submit({ command: 'true' });
    const [attempt] = agent.assignments();
    await rig.pass('9999ms');
    expect((await rig.task(id)).status).toBe('assigned');
    await rig.pass('1ms');
    expect(await rig.task(id)).toMatchObject({ status: 'queued', retry_count: 0, failure: { code: 'wake_timeout' } });
    expect(agent.all('task_cancel')[0]).toMatchObject(ref(attempt));
    await agent.finish(attempt, { outcome: 'cancelled' });
    expect((await agent.start()).generation).toBe(2);
  });

  it('discards the result of an attempt that has been replaced, and counts it as waste', async () => {
    const rig = await openRig(kind, { expensive_failure_threshold: '1m' });
    const first = await rig.connect('a');
    const id = await rig.submit({ command: 'true', retry_backoff: '0s' });
    const attempt = await first.start();
    await rig.disconnect(first);
    const second = await rig.connect('b');
    await rig.pass('10m');
    await second.finish(await second.start(), { result: { output: 'second' } });
    const result = { ...DONE, duration_ms: 90_000, usage: { cost_usd: 2 } };
    expect(actions(await rig.connect('a', {}, [{ ...ref(attempt), state: 'finished', result }]))).toEqual(['abort']);
    expect(await rig.task(id)).toMatchObject({ result: { output: 'second' }, retry_count: 1, usage: { cost_usd: 2 } });
    const { items } = await rig.store.tasks.attempts(id, { limit: 50 });
    expect(items).toMatchObject([{ stale: true, result: { output: 'first' } }, { stale: false }]);
    await rig.sweep();
    expect(await rig.issues()).toMatchObject([{ details: { wasted_seconds: 90, wasted_usd: 2 } }]);
  });

  it.each([
    ['running', 'continue', 'running'],
    ['finished', 'accepted', 'completed'],
  ] as const)('revives a swept attempt that comes back %s, and refunds the retry', async (state, action, status) => {
    const rig = await openRig(kind);
    const agent = await rig.connect('a');
    const id = await rig.submit({ command: 'true' });
    const attempt = await agent.start();
    await rig.disconnect(agent);
    await rig.pass('10m');
    expect(await rig.task(id)).toMatchObject({ status: 'queued', retry_count: 1, failure: { code: 'agent_lost' } });
    expect(actions(await rig.connect('a', {}, [{ ...ref(attempt), state, result: DONE }]))).toEqual([action]);
    expect(await rig.task(id)).toMatchObject({ status, retry_count: 0, assignment_generation: 1, failure: null });
  });

  it('does not revive an attempt whose key another task now holds', async () => {
    const rig = await openRig(kind);
    const agent = await rig.connect('a');
    for (const _ of [1, 2]) await rig.submit({ command: 'true', concurrency: { key: 'db' } });
    const attempt = await agent.start();
    await rig.disconnect(agent);
    const other = await rig.connect('b');
    expect(other.assignments()).toEqual([]);
    await rig.pass('10m');
    await other.start();
    expect(actions(await rig.connect('a', {}, [{ ...ref(attempt), state: 'running' }]))).toEqual(['abort']);
  });

  it('revives an attempt although its batch has filled its place', async () => {
    const rig = await openRig(kind);
    const agent = await rig.connect('a');
    await rig.store.batches.submit({ max_concurrent: 1, tasks: [{ command: 'one' }, { command: 'two' }] }, 'tester');
    const attempt = await agent.start();
    await rig.disconnect(agent);
    const other = await rig.connect('b');
    await rig.pass('10m');
    await other.start();
    expect(actions(await rig.connect('a', {}, [{ ...ref(attempt), state: 'running' }]))).toEqual(['continue']);
  });

  it('waits for the report of an agent that comes back just before it would be swept', async () => {
    const rig = await openRig(kind);
    const agent = await rig.connect('a');
    await rig.submit({ command: 'true', max_retries: 0 });
    const attempt = await agent.start();
    await rig.disconnect(agent);
    await rig.pass('599s');
    const back = await rig.greet('a');
    await rig.pass('5s');
    await back.say({ type: 'state_report', attempts: [{ ...ref(attempt), state: 'finished', result: DONE }] });
    expect(actions(back)).toEqual(['accepted']);
  });

  it('sweeps the task of a sidecar that keeps connecting and never reports', async () => {
    const rig = await openRig(kind);
    const agent = await rig.connect('a');
    const id = await rig.submit({ command: 'true', retry_backoff: '0s' });
    await agent.start();
    await rig.disconnect(agent);
    for (let minute = 0; minute < 10; minute++) {
      await rig.disconnect(await rig.greet('a'));
      await rig.pass('1m');
    }
    expect(await rig.task(id)).toMatchObject({ failure: { code: 'agent_lost' }, waiting: { reason: 'no_agent' } });
  });

  it.runIf(kind.name === 'postgres')(
    'does not blame its agents for its own stall, while another hub serves',
    async () => {
      const rig = await openRig(kind, { sweep_interval: '5s', heartbeat_interval: '5s' });
      const agent = await rig.connect('a');
      await rig.submit({ command: 'true' });
      const other = rig.openHub();
      for (const _ of [1, 2, 3]) await other.pass('4s');
      await rig.sweep();
      expect(await agent.finish(agent.assignments()[0])).toBe(true);
    },
  );

  it('charges a retry for a lost attempt, and none for an assignment that never arrived', async () => {
    const rig = await openRig(kind);
    const agent = await rig.connect('a', { slots: 2 });
    const lost = await rig.submit({ command: 'true' });
    const attempt = await agent.start();
    const undelivered = await rig.submit({ command: 'true' });
    const unknown = { task_id: 'unknown', generation: 1, state: 'running' } as const;
    const again = await rig.connect('a', { slots: 2 }, [{ ...ref(attempt), state: 'lost' }, unknown]);
    expect(actions(again)).toEqual(['requeued', 'requeued', 'abort']);
    expect(await rig.task(lost)).toMatchObject({ retry_count: 1, failure: { code: 'agent_lost' } });
    await again.say({ type: 'state_report', attempts: [] });
    expect(await rig.task(undelivered)).toMatchObject({ status: 'assigned', retry_count: 0, assignment_generation: 2 });
  });

  it('hears nothing from an older session, another agent or a second instance', async () => {
    const rig = await openRig(kind);
    const older = await rig.connect('a');
    const id = await rig.submit({ command: 'true' });
    const attempt = await older.start();
    await expect(rig.connect('a', { instance_id: 'other' })).rejects.toThrow('name_in_use');
    await rig.connect('a', {}, [{ ...ref(attempt), state: 'running' }]);
    expect(await older.say({ type: 'task_result', ...ref(attempt), ...DONE })).toBe(false);
    await rig.disconnect(older);
    expect(await (await rig.connect('b')).finish(attempt)).toBe(false);
    expect((await rig.task(id)).status).toBe('running');
    expect((await rig.store.fleet.agent('a')).status).toBe('online');
  });

  it('requeues a task a minute past its deadline when its online agent says nothing', async () => {
    const rig = await openRig(kind);
    const agent = await rig.connect('a');
    const id = await rig.submit({ command: 'true', timeout: '1m' });
    await agent.start();
    await rig.pass('119s');
    expect((await rig.task(id)).status).toBe('running');
    await rig.pass('1s');
    expect(await rig.task(id)).toMatchObject({ status: 'queued', retry_count: 1, failure: { code: 'timeout' } });
  });

  it('starts the timers again after an outage', async () => {
    const rig = await openRig(kind);
    const agent = await rig.connect('a');
    const id = await rig.submit({ command: 'true' });
    await agent.start();
    await rig.disconnect(agent);
    rig.time.now += 86_400_000;
    await rig.sweep();
    await rig.pass('599s');
    expect((await rig.task(id)).status).toBe('running');
    expect(await rig.issues()).toMatchObject([{ condition: 'agent_offline', details: { task_ids: [id] } }]);
    await rig.pass('1s');
    expect((await rig.task(id)).status).toBe('queued');
  });

  it('requeues the tasks of a removed agent now and for free, and refuses to remove one that is online', async () => {
    const rig = await openRig(kind);
    const agent = await rig.connect('a');
    const id = await rig.submit({ command: 'true', max_retries: 0 });
    await agent.start();
    const other = rig.openHub();
    await expect(other.store.fleet.removeAgent('a')).rejects.toMatchObject({ code: 'conflict' });
    await rig.disconnect(agent);
    await other.store.fleet.removeAgent('a');
    expect(await rig.task(id)).toMatchObject({ status: 'queued', retry_count: 0, failure: { code: 'agent_lost' } });
    expect((await rig.store.fleet.overview()).agents).toEqual([]);
    expect(await (await rig.connect('b')).start()).toMatchObject({ task_id: id, generation: 2 });
  });

  it('marks the cost of a lost attempt as partial, until its report comes after all', async () => {
    const rig = await openRig(kind);
    const agent = await rig.connect('a');
    const id = await rig.submit({ command: 'true' });
    const attempt = ref(await agent.start());
    await agent.say({ type: 'task_progress', ...attempt, usage: { cost_usd: 0.5 } });
    await rig.disconnect(agent);
    await rig.pass('11m');
    expect((await rig.task(id)).usage).toMatchObject({ cost_usd: 0.5, cost_complete: false });
    const result = { outcome: 'completed', usage: { cost_usd: 0.75 } } as const;
    await rig.connect('a', {}, [{ ...attempt, state: 'finished', result }]);
    expect((await rig.task(id)).usage).toEqual({
      input_tokens: 0,
      cached_input_tokens: 0,
      output_tokens: 0,
      cost_usd: 0.75,
    });
  });
});
