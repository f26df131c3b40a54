import pg from 'pg';
import { expect, it } from 'vitest';
import { WRITER_LOCK } from '../../hub/src/store/db/postgres/migrate.js';
import { onCleanup } from '../support/index.js';
import { createDatabase } from '../support/postgres.js';
import { describePostgres } from '../support/stores.js';
import { openRig } from './rig.js';

describePostgres('a read on PostgreSQL', () => {
  it("is answered while another has the writers' lock, and this hub's own write waits for it", async () => {
    const url = await createDatabase();
    const rig = await openRig({ name: 'postgres', settings: async () => ({ database_url: url }) });
    const agent = await rig.connect('a');
    const { receipt } = await rig.store.batches.submit({ tasks: Array(2).fill({ command: 'true' }) }, 'tester');
    const attempt = await agent.start();
    const holder = new pg.Client(url);
    onCleanup(() => holder.end());
    await holder.connect();
    await holder.query(`BEGIN; SELECT pg_advisory_xact_lock(${WRITER_LOCK})`);

    const finished = agent.finish(attempt);
    const [first, second] = receipt.task_ids;
    const { tasks, batches, fleet } = rig.store;
    expect(await tasks.get(first)).toMatchObject({ status: 'running' });
    expect(await tasks.getMany([2], { brief: true, maxBytes: 1 })).toMatchObject([
      { task: { id: second, waiting: { message: 'Waiting for a free slot on a' } } },
    ]);
    expect((await tasks.attempts(first, { limit: 5 })).items).toMatchObject([{ agent: 'a', outcome: null }]);
    expect(await tasks.attempt(attempt)).toMatchObject({ agent: 'a' });
    expect((await batches.get(receipt.id)).counts).toMatchObject({ running: 1, queued: 1 });
    expect((await batches.list({ limit: 5 })).items).toHaveLength(1);
    expect([(await fleet.overview()).agents[0].running, (await fleet.agent('a')).running]).toEqual([1, 1]);
    const answers = await Promise.allSettled([tasks.get('nothing'), tasks.get(first)]);
    expect(answers).toMatchObject([{ reason: { code: 'not_found' } }, { status: 'fulfilled' }]);

    await holder.query('COMMIT');
    await finished;
    expect(await tasks.get(first)).toMatchObject({ status: 'completed' });
  });
});
