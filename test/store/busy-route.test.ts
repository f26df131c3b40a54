// On PostgreSQL a busy route's tasks are read early, along with BEGIN.
import { expect, it } from 'vitest';
import { TABLES } from '../../hub/src/store/db/tables.js';
import { describeStores } from '../support/index.js';
import { type Agent, openRig, ref } from './rig.js';

const SLOTS = 10;
const names = (from: number, to: number) => Array.from({ length: to - from }, (_, n) => `${from + n}`);
const results = (agent: Agent) =>
  agent.assignments().map((each) => ({ type: 'task_result', ...ref(each), outcome: 'completed' }) as const);
const assigned = (agent: Agent, from: number) =>
  agent
    .all('task_assign')
    .slice(from)
    .map(({ task }) => task.name);

describeStores('a busy route', (kind) => {
  async function busyRig() {
    const rig = await openRig(kind);
    const tasks = names(0, 60).map((name) => ({ command: 'true', name }));
    const { receipt } = await rig.store.batches.submit({ tasks }, 'tester');
    const agent = await rig.connect('a', { slots: SLOTS });
    return { rig, agent, ids: receipt.task_ids };
  }

  it('keeps its order when tasks join it and leave it between two claims', async () => {
    const { rig, agent, ids } = await busyRig();
    await rig.store.settle();
    await rig.submit({ command: 'true', name: 'urgent', priority: 1 });
    await agent.say(...results(agent));
    expect(assigned(agent, SLOTS)).toEqual(['urgent', ...names(10, 19)]);

    await rig.store.settle();
    await Promise.all(ids.slice(19, 31).map((id) => rig.store.tasks.cancel(id)));
    await agent.say(...results(agent));
    expect(assigned(agent, 2 * SLOTS)).toEqual(names(31, 41));
  });

  it('keeps its order when a task joins it in the commit of a claim', async () => {
    const { rig, agent } = await busyRig();
    await Promise.all([rig.submit({ command: 'true', name: 'urgent', priority: 1 }), agent.say(...results(agent))]);
    expect(assigned(agent, SLOTS)).toEqual(['urgent', ...names(10, 19)]);
  });

  it('gives no task twice when another hub claims from it in between', async () => {
    const { rig, agent, ids } = await busyRig();
    await rig.store.settle();
    const other = await rig.openHub().connect('b', { slots: SLOTS });
    await agent.say(...results(agent));
    expect([assigned(other, 0), assigned(agent, SLOTS)]).toEqual([names(10, 20), names(20, 30)]);
    const batch = await rig.store.batches.get((await rig.task(ids[0])).batch_id);
    expect(batch.counts).toMatchObject({ completed: 10, assigned: 20, queued: 30 });
  });
});

describeStores('a bulk write', (kind) => {
  it('keeps values of every type', async () => {
    const { database } = await openRig(kind);
    const bytes = Buffer.from([0, 255, 92]);
    await database.write((sql) =>
      sql.save([
        { action: 'insert', table: TABLES.logChunks, rows: [[2 ** 53 - 1, -1, 0, '"\\{},😀', bytes]] },
        { action: 'insert', table: TABLES.waste, rows: [['', 1, 2, 3, 0.1]] },
        { action: 'insert', table: TABLES.batchReceipts, rows: [[1, null, 'NULL']] },
      ]),
    );
    const rowOf = async (table: string) => Object.values((await database.read.all(`SELECT * FROM ${table}`))[0]);
    expect(await rowOf('log_chunks')).toEqual([2 ** 53 - 1, -1, 0, '"\\{},😀', bytes]);
    expect(await rowOf('waste')).toEqual(['', 1, 2, 3, 0.1]);
    expect(await rowOf('batch_receipts')).toEqual([1, null, 'NULL']);
  });

  it.each([false, true])('fails its transaction with its own cause (followed by a read: %s)', async (reads) => {
    const { database } = await openRig(kind);
    const written = database.write(async (sql) => {
      for (const _ of [1, 2]) await sql.save([{ action: 'insert', table: TABLES.issues, rows: [['twice', '{}']] }]);
      if (reads) await sql.all('SELECT * FROM issues');
      sql.announce('news');
    });
    await expect(written).rejects.toThrow(/unique/i);
    expect(await database.write((sql) => sql.all('SELECT * FROM issues'))).toEqual([]);
  });
});
