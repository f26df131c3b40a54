import { expect, it } from 'vitest';
import { OutboxRecords } from '../../hub/src/store/outputs/outbox.js';
import { describeConformance } from '../support/index.js';
import { openRig, ref } from './rig.js';

const HOUR_MS = 3_600_000;
const REVIEW = { allow_commands: false, runners: [{ name: 'review' }] };

describeConformance('a task that needs a capability', (kind) => {
  it('waits while only an older sidecar is there, says why, and goes to a newer one', async () => {
    const rig = await openRig(kind);
    const old = await rig.connect('old', REVIEW);
    const id = await rig.submit({ runner: 'review', artifacts: ['*'] });
    expect((await rig.task(id)).waiting).toEqual({
      reason: 'no_agent',
      message: expect.stringMatching(/old: upgrade it.*artifact_guard/),
    });
    const fresh = await rig.connect('new', { ...REVIEW, capabilities: ['artifact_guard', 'not_known_yet'] });
    expect((await fresh.start()).task_id).toBe(id);
    expect(old.assignments()).toEqual([]);
  });

  it.each([
    ['has a workspace', { workspace: { repo: 'https://example.com/a.git' } }, REVIEW],
    ['could run any command there anyway', {}, { ...REVIEW, allow_commands: true }],
  ])('goes to an older sidecar if it %s', async (_, fields, hello) => {
    const rig = await openRig(kind);
    const old = await rig.connect('old', hello);
    const id = await rig.submit({ runner: 'review', artifacts: ['*'], ...fields });
    expect((await old.start()).task_id).toBe(id);
  });
});

describeConformance('a clock that was an hour ahead', (kind) => {
  // The rig sweeps once an hour, so a jump of two is an outage, as any jump is to a real hub.
  async function jump(rig, meanwhile = async () => {}) {
    rig.time.now += 2 * HOUR_MS;
    await rig.sweep();
    await meanwhile();
    rig.time.now -= 2 * HOUR_MS;
  }

  it.each(['before', 'after'])(
    'still requeues after stuck_after, when the sidecar dies %s the correction',
    async (when) => {
      const rig = await openRig(kind);
      const agent = await rig.connect('a');
      const id = await rig.submit({ command: 'true', stuck_after: '1m', timeout: '9h' });
      await agent.start();
      await jump(rig, async () => when === 'before' && (await rig.disconnect(agent)));
      if (when === 'after') await rig.disconnect(agent);
      await rig.sweep();
      await rig.pass('59s');
      expect((await rig.task(id)).status).toBe('running');
      await rig.pass('1s');
      expect(await rig.task(id)).toMatchObject({ status: 'queued', failure: { code: 'agent_lost' } });
    },
  );

  it('is noticed by a hub that starts after the correction', async () => {
    const rig = await openRig(kind);
    const agent = await rig.connect('a');
    const id = await rig.submit({ command: 'true', stuck_after: '1m', timeout: '9h' });
    await agent.start();
    await jump(rig, () => rig.store.sessions.leave());
    const next = rig.openHub();
    await next.sweep();
    await next.pass('1m');
    expect((await next.task(id)).status).toBe('queued');
  });

  it('delays neither a retry, nor a circuit, nor the wait for a confirmation', async () => {
    const rig = await openRig(kind, { circuit_threshold: 1, circuit_reset: '30s' });
    const agent = await rig.connect('a', { runners: [{ name: 'claude' }] });
    let id: string;
    await jump(rig, async () => {
      id = await rig.submit({ runner: 'claude', retry_backoff: '10s' });
      await agent.fail('provider_error');
      await rig.submit({ command: 'true' });
    });
    const [unconfirmed] = agent.assignments();
    await rig.sweep();
    await rig.pass('30s');
    expect(agent.all('task_cancel')[0]).toMatchObject(ref(unconfirmed));
    await agent.finish(unconfirmed, { outcome: 'cancelled' });
    expect((await agent.start()).task_id).toBe(id);
  });

  it("does not prolong a webhook receiver's pause", async () => {
    const url = 'http://127.0.0.1:1/hook';
    const rig = await openRig(kind, {
      webhooks: JSON.stringify([{ url, secret: 'whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3' }]),
    });
    const outbox = new OutboxRecords(rig.database);
    await jump(rig, async () => {
      await rig.store.tasks.cancel(await rig.submit({ command: 'true' }));
      await outbox.pause(url, 1_000);
    });
    await rig.sweep();
    await rig.pass('1s');
    expect(await outbox.claim(url, 10, 1_000)).toHaveLength(1);
  });

  it('leaves a scheduled task its time', async () => {
    const rig = await openRig(kind);
    const agent = await rig.connect('a');
    await rig.submit({ command: 'true', delay: '3h' });
    await jump(rig);
    await rig.pass('179m');
    expect(agent.assignments()).toEqual([]);
    await rig.pass('1m');
    expect(agent.assignments()).toHaveLength(1);
  });
});

describeConformance('an attempt that the hub has closed', (kind) => {
  it.each([
    { type: 'wake_result', status: 'success' },
    { type: 'task_progress', phase: 'run' },
  ] as const)('is cancelled again when its $type arrives', async (word) => {
    const rig = await openRig(kind);
    const agent = await rig.connect('a');
    await rig.submit({ command: 'true' });
    const [attempt] = agent.assignments();
    await rig.pass('10s');
    const told = agent.all('task_cancel').length;
    await agent.say({ ...word, ...ref(attempt) });
    expect(agent.all('task_cancel').slice(told)).toMatchObject([ref(attempt)]);
  });
});

describeConformance('a store that was restored from a backup', (kind) => {
  it.each([1, 16, 40])('runs a task of which the sidecar has seen %i later attempts', async (seen) => {
    const rig = await openRig(kind);
    const agent = await rig.connect('a');
    const id = await rig.submit({ command: 'true', max_retries: 0 });
    let [attempt] = agent.assignments();
    while (attempt.generation <= seen) {
      await agent.say({ type: 'wake_result', ...ref(attempt), status: 'stale' });
      [attempt] = agent.assignments();
    }
    await agent.finish(attempt);
    expect(await rig.task(id)).toMatchObject({ status: 'completed', retry_count: 0, assignment_generation: seen + 1 });
  });

  it('gives up on a sidecar that refuses every generation', { tags: ['slow'], timeout: 180_000 }, async () => {
    const rig = await openRig(kind);
    const agent = await rig.connect('a');
    const id = await rig.submit({ command: 'true', max_retries: 0 });
    for (let [attempt] = agent.assignments(); attempt; [attempt] = agent.assignments()) {
      await agent.say({ type: 'wake_result', ...ref(attempt), status: 'stale' });
    }
    expect(await rig.task(id)).toMatchObject({ status: 'dead_letter', assignment_generation: 1_011 });
  });
});
