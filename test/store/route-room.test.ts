import { expect, it, vi } from 'vitest';
import { describeStores } from '../support/index.js';
import { openRig } from './rig.js';

// It leaves room for about fifteen routes.
vi.mock('node:v8', () => ({ getHeapStatistics: () => ({ heap_size_limit: 200_000 }) }));

describeStores('a hub with no memory for more routes', (kind) => {
  it('keeps the tasks past that waiting and says why, runs plain ones, and in the end runs them all', async () => {
    const rig = await openRig(kind);
    const tags = Array.from({ length: 50 }, (_, n) => `job-${n}`);
    const tasks = tags.map((tag) => ({ command: 'true', requires: [tag] }));
    const { task_ids } = (await rig.store.batches.submit({ tasks }, 'tester')).receipt;
    await rig.pass('1m');
    expect((await rig.database.read.all('SELECT route_key FROM routes')).length).toBeLessThan(25);
    expect((await rig.task(task_ids[49])).waiting.message).toMatch(/than the hub has memory for/);

    const plain = await rig.submit({ command: 'true' });
    const untagged = await rig.connect('plain');
    const first = await untagged.start();
    expect(first.task_id).toBe(plain);
    await untagged.finish(first);
    const agent = await rig.connect('tagged', { slots: 50, tags });
    const started = [];
    for (let round = 0; round < 10 && started.length < task_ids.length; round++) {
      for (const attempt of agent.assignments()) {
        started.push(attempt.task_id);
        await agent.finish(attempt);
      }
      await rig.pass('10m');
    }
    expect(started.toSorted()).toEqual(task_ids.toSorted());
  });
});
