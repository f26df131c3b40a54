import { Readable } from 'node:stream';
import { expect, it } from 'vitest';
import { createRecords } from '../../hub/src/store/records.js';
import { systemClock } from '../../shared/src/clock.js';
import { describeConformance } from '../support/index.js';
import { openRig, ref } from './rig.js';

const TASK = { command: 'true', retry_backoff: '0s', max_retries: 9 };
const WORK = { result: { base_commit: 'base' } };
const timedOut = (report = {}) =>
  ({ outcome: 'failed', failure: { code: 'timeout', message: '' }, ...report }) as const;

describeConformance('where an attempt starts', (kind) => {
  async function open() {
    const rig = await openRig(kind);
    const { artifacts, contexts } = createRecords(rig.database, rig.store, systemClock);
    const agent = await rig.connect('a');
    return {
      rig,
      agent,
      async savePatch(attempt) {
        const { taskSeq, generation } = await rig.store.tasks.attempt(ref(attempt));
        await artifacts.save({ taskSeq, generation, name: 'changes.patch' }, 1, Readable.from([Buffer.from('x')]));
      },
      previousOf: async (attempt) => (await contexts.get(await rig.store.tasks.attempt(ref(attempt)))).previous,
    };
  }

  it('is the newest interrupted attempt with a patch, past failures and attempts that saved none', async () => {
    const { rig, agent, savePatch, previousOf } = await open();
    await rig.submit(TASK);
    const first = await agent.start();
    expect(first.has_context).toBeUndefined();
    await savePatch(first);
    await agent.finish(first, timedOut(WORK));
    await agent.finish(await agent.start(), timedOut(WORK));
    const third = await agent.start();
    await savePatch(third);
    await agent.finish(third, { outcome: 'failed', ...WORK });
    const fourth = await agent.start();
    expect(fourth.has_context).toBe(true);
    expect(await previousOf(fourth)).toMatchObject({ generation: 1, reason: 'timeout', has_patch: true });
  });

  it('leaves the cost in doubt after a loss that a restarted sidecar reports', async () => {
    const { rig, agent } = await open();
    const id = await rig.submit(TASK);
    const attempt = await agent.start();
    await agent.say({ type: 'task_progress', ...ref(attempt), usage: { cost_usd: 2 } });
    await agent.finish(attempt, { outcome: 'failed', failure: { code: 'agent_lost', message: '' } });
    expect((await rig.task(id)).usage).toMatchObject({ cost_usd: 2, cost_complete: false });
  });

  it('is nowhere after an interruption that left nothing', async () => {
    const { rig, agent } = await open();
    await rig.submit(TASK);
    await agent.finish(await agent.start(), timedOut({ result: { output: 'half' } }));
    expect((await agent.start()).has_context).toBeUndefined();
  });

  it('is a patch whose sidecar died before it could name the commit', async () => {
    const { rig, agent, savePatch, previousOf } = await open();
    await rig.submit(TASK);
    const first = await agent.start();
    await savePatch(first);
    await agent.finish(first, timedOut());
    const second = await agent.start();
    expect(second.has_context).toBe(true);
    expect(await previousOf(second)).toMatchObject({ generation: 1, has_patch: true });
  });

  it.each([false, true])('is afresh for a retry of a partial pass (with a dependency: %s)', async (hasDependency) => {
    const { rig, agent, savePatch, previousOf } = await open();
    const needed = await rig.submit(TASK);
    await agent.finish(await agent.start());
    const id = await rig.submit({ ...TASK, depends_on: hasDependency ? [needed] : [] });
    const first = await agent.start();
    await savePatch(first);
    await agent.finish(first, timedOut(WORK));
    await agent.finish(await agent.start(), { outcome: 'partial_pass', ...WORK });
    await rig.store.tasks.retry(id);
    expect(await previousOf(await agent.start())).toBeNull();
  });

  it("is the followed task's patch, until the follow-up has one of its own", async () => {
    const { rig, agent, savePatch, previousOf } = await open();
    const followed = await rig.submit(TASK);
    const done = await agent.start();
    await savePatch(done);
    await agent.finish(done, WORK);
    const id = await rig.submit({ follow_up_of: followed });
    await agent.finish(await agent.start(), timedOut(WORK));
    const second = await agent.start();
    expect(await previousOf(second)).toMatchObject({ kind: 'follow_up', task_id: followed });
    await savePatch(second);
    await agent.finish(second, timedOut(WORK));
    expect(await previousOf(await agent.start())).toMatchObject({ kind: 'interrupted', task_id: id, generation: 2 });
  });

  it('stays as it was assigned, when the followed task runs again meanwhile', async () => {
    const { rig, agent, savePatch, previousOf } = await open();
    const followed = await rig.submit(TASK);
    const done = await agent.start();
    await savePatch(done);
    await agent.finish(done, { outcome: 'partial_pass', ...WORK });
    await rig.submit({ follow_up_of: followed });
    const followUp = await agent.start();
    const other = await rig.connect('b');
    await rig.store.tasks.retry(followed);
    const again = await other.start();
    await savePatch(again);
    await other.finish(again, WORK);
    expect(await previousOf(followUp)).toMatchObject({ task_id: followed, generation: 1 });
  });
});
