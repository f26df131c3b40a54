/** @module-tag slow */
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import fc from 'fast-check';
import { beforeAll, expect, it } from 'vitest';
import type { HubError, TaskStatus } from '../../shared/client/index.js';
import {
  describeStores,
  isGone,
  startHub,
  startSidecar,
  type TestHub,
  type TestSidecar,
  tempDir,
  tempFile,
  until,
} from '../support/index.js';
import { linesOf } from './recovery-rig.js';

const TASKS = 200;

describeStores('four agents with 200 tasks', (store) => {
  let hub: TestHub;
  let sidecars: TestSidecar[];
  beforeAll(async () => {
    hub = await startHub(await store.settings());
    sidecars = await Promise.all([1, 2, 3, 4].map(() => startSidecar(hub, { slots: 4 })));
  });

  it('give each one final status, which agrees with the reply to a cancel at a random moment', async () => {
    const cwd = tempDir();
    const moments = fc.sample(fc.noBias(fc.integer({ min: 0, max: 80 })), { seed: 1, numRuns: TASKS });
    const promised = new Map<string, TaskStatus>();
    const cancelSome = async () => {
      for (let ms = moments.pop(); ms !== undefined; ms = moments.pop()) {
        const { id } = await hub.client.submit({ command: 'echo $$ >> pids; exec sleep 0.01', cwd });
        // The extremes make sure of both outcomes, however fast the machine is.
        if (ms > 75) await hub.client.wait(id);
        else if (ms > 5) await delay(ms);
        const reply = await hub.client.cancel(id).catch((error: HubError) => error);
        expect(['cancelled', 409]).toContain(reply.status);
        promised.set(id, reply.status === 409 ? 'completed' : 'cancelled');
      }
    };
    await Promise.all(Array.from({ length: 20 }, cancelSome));

    await until(async () => (await hub.client.agents().all()).every((agent) => agent.running === 0));
    const tasks = await hub.client.tasks().all();
    expect(new Map(tasks.map((task) => [task.id, task.status]))).toEqual(promised);
    expect(new Set(promised.values())).toEqual(new Set(['completed', 'cancelled']));
    for (const [id, status] of promised) {
      const types = (await hub.client.taskEvents(id).all()).map((event) => event.type);
      expect(types.filter((type) => /^(completed|cancelled|failed|dead_letter)$/.test(type))).toEqual([status]);
    }
    expect(linesOf(join(cwd, 'pids')).filter((pid) => !isGone(Number(pid)))).toEqual([]);
  });

  it('complete them all, though one agent fails every command at once', async () => {
    const [broken] = sidecars;
    for (const sidecar of sidecars) {
      tempFile('bin/work', `#!/bin/sh\nexit ${sidecar === broken ? 1 : 0}\n`, sidecar.home);
    }
    const tasks = Array(TASKS).fill({ command: ['work'], retry_backoff: '10ms' });
    const { id } = await hub.client.submitBatch({ tasks });
    const batch = await hub.client.waitBatch(id);
    expect(batch.counts.completed).toBe(TASKS);
    expect(batch.retries).toBeGreaterThan(0);
    expect((await hub.client.agent(broken.name)).health.failures).toBe(batch.retries);
  });
});
