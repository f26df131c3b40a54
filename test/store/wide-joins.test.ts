import fc from 'fast-check';
import { expect, it } from 'vitest';
import { describeStores } from '../support/index.js';
import { openRig, ref } from './rig.js';

const WIDTH = 300;
const completed = (attempt) => ({ type: 'task_result', ...ref(attempt), outcome: 'completed' }) as const;

describeStores('a wide join', (kind) => {
  async function joinRig() {
    const rig = await openRig(kind);
    const parts = Array.from({ length: WIDTH }, (_, n) => ({ command: 'true', name: `p${n}`, max_retries: 0 }));
    const tasks = [...parts, { command: 'true', name: 'join', depends_on: parts.map(({ name }) => name) }];
    const { receipt } = await rig.store.batches.submit({ tasks }, 'tester');
    const agent = await rig.connect('a', { slots: WIDTH });
    const join = receipt.task_ids.at(-1);
    const rowOf = async () => (await rig.database.read.all('SELECT state FROM tasks WHERE id = ?', join))[0].state;
    async function finish(attempts) {
      await agent.say(...attempts.map(completed));
      await rig.sweep();
    }
    return { rig, agent, join, rowOf, finish, attempts: agent.assignments() };
  }

  it.each([
    ['in order', (all) => all],
    ['in reverse', (all) => all.toReversed()],
    ['shuffled', (all) => fc.sample(fc.shuffledSubarray(all, { minLength: all.length }), { seed: 3, numRuns: 1 })[0]],
  ])('has a small row, a true count, and starts after its last dependency: %s', async (_, order) => {
    const { rig, agent, join, rowOf, finish, attempts } = await joinRig();
    const left = order(attempts);
    for (const size of [1, 31, 1, 70, 150, 40, 6]) {
      expect((await rig.task(join)).waiting.message).toContain(` and ${left.length - 3} more, which`);
      await finish(left.splice(0, size));
      expect((await rowOf()).length).toBeLessThan(500);
    }
    expect((await rig.task(join)).waiting.message).toBe(`Waiting for "${left[0].task.name}", which it depends on`);
    await finish(left);
    expect((await agent.start()).task_id).toBe(join);
    expect(await rig.database.read.all('SELECT * FROM waits')).toEqual([]);
  });

  it('is cancelled by a failure that its row does not list, and after a retry waits for all that are left', async () => {
    const { rig, agent, join, finish, attempts } = await joinRig();
    const [first, second] = [attempts.pop(), attempts.pop()];
    for (const { task_id } of [first, second]) await rig.store.tasks.cancel(task_id);
    expect(await rig.task(join)).toMatchObject({ status: 'cancelled', failure: { code: 'dependency_failed' } });
    await agent.say(...[first, second].map((each) => ({ ...completed(each), outcome: 'cancelled' }) as const));
    await finish(attempts.splice(0, 100));
    await rig.store.tasks.retry(first.task_id);
    await expect(rig.store.tasks.retry(join)).rejects.toThrow(second.task_id);
    await rig.store.tasks.retry(second.task_id);
    expect((await rig.store.tasks.retry(join)).waiting.message).toContain(' and 197 more');
    const again = agent.assignments();
    await finish(attempts);
    expect(agent.assignments()).toEqual([]);
    await finish(again);
    expect((await agent.start()).task_id).toBe(join);
  });

  it('cannot be retried while any of very many failures stands', async () => {
    const { rig, join, attempts } = await joinRig();
    await rig.store.batches.cancel((await rig.task(join)).batch_id);
    await rig.sweep();
    const others = attempts.map((_, index) => index + 1).filter((seq) => seq !== 200);
    expect((await rig.store.tasks.retryMany(others)).queued).toHaveLength(WIDTH - 1);
    await expect(rig.store.tasks.retry(join)).rejects.toThrow(attempts[199].task_id);
  });

  it('that was stored with its whole list, as the first release did, is shortened when it is next written', async () => {
    const { rig, agent, join, rowOf, finish, attempts } = await joinRig();
    const state = { ...JSON.parse(await rowOf()), moreWaits: undefined, waitsFor: attempts.map((_, n) => n + 1) };
    await rig.database.write(async (sql) => {
      await sql.run('DELETE FROM waits');
      await sql.run('UPDATE tasks SET state = ? WHERE id = ?', JSON.stringify(state), join);
    });
    await finish(attempts.splice(100, 1));
    expect((await rowOf()).length).toBeLessThan(500);
    expect((await rig.task(join)).waiting.message).toContain(` and ${WIDTH - 4} more`);
    await finish(attempts);
    expect((await agent.start()).task_id).toBe(join);
  });
});
