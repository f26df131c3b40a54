/** @module-tag slow */
import { once } from 'node:events';
import { beforeEach, expect, it, vi } from 'vitest';
import { describeStores, startPeer, type TestHub, until } from '../support/index.js';
import { MIB, post, problemOf, queryStore } from './api-requests.js';
import { listOf, mapOf, openRaw, rowsIn, startCappedHub, survives } from './memory-rig.js';

vi.setConfig({ testTimeout: 240_000 });

async function statusOf(answer: Promise<Response>) {
  const response = await answer;
  for await (const _ of response.body);
  return response.status;
}

describeStores('requests under a heap of 512 MB', (store) => {
  let hub: TestHub;
  beforeEach(async () => {
    hub = await startCappedHub(await store.settings());
  });

  it('600 follow-ups of a large task are refused whole, and fewer are taken', async () => {
    const { id } = await hub.client.submit({ prompt: 'first', input: 'x'.repeat(1_000_000) });
    const tasks = Array(600).fill({ follow_up_of: id, prompt: 'next' });
    const problem = await survives(hub, () => problemOf(post(hub, '/api/tasks/bulk', { tasks })));
    expect(problem).toMatchObject({ status: 413, detail: expect.stringContaining('256 MiB') });
    expect(await rowsIn(hub, 'specs')).toBe(1);
    const taken = await Promise.all(tasks.slice(0, 20).map((task) => hub.client.submit(task)));
    expect(taken.map(({ spec }) => (spec.input as string).length)).toEqual(Array(20).fill(1_000_000));
  });

  it('a batch that is 250 MiB after its defaults is taken', async () => {
    const batch = { defaults: { prompt: 'x'.repeat(MIB) }, tasks: Array(250).fill({}) };
    const response = await survives(hub, () => post(hub, '/api/batches', batch));
    expect(response.status).toBe(201);
    expect((await hub.client.task((await response.json()).task_ids[249])).spec.prompt).toHaveLength(MIB);
    expect([await rowsIn(hub, 'tasks'), await rowsIn(hub, 'reservations')]).toEqual([250, 0]);
  });

  it('the same in Chinese is past the limit', async () => {
    const defaults = {
      prompt: '字'.repeat(MIB / 3),
      input: '字'.repeat(MIB / 3 - 1),
      output_schema: { title: '字'.repeat(MIB / 3 - 9) },
    };
    const problem = await survives(hub, () =>
      problemOf(post(hub, '/api/batches', { defaults, tasks: Array(250).fill({}) })),
    );
    expect([problem.status, await rowsIn(hub, 'specs')]).toEqual([413, 0]);
  });

  it('a batch that a crash cuts short leaves nothing', async () => {
    const batch = { defaults: { prompt: 'x'.repeat(MIB), labels: { a: 'b' } }, tasks: Array(250).fill({}) };
    const sent = post(hub, '/api/batches', batch).catch(() => 'lost');
    await until(() => rowsIn(hub, 'labels'), 60_000);
    await hub.kill();
    expect([await sent, await rowsIn(hub, 'tasks')]).toEqual(['lost', 0]);
    await queryStore(hub, 'UPDATE reservations SET at = 1 RETURNING at');
    await hub.start();
    const { id } = await hub.client.submit({ command: 'true' });
    await until(async () => (await rowsIn(hub, 'reservations')) === 0, 60_000);
    expect([await rowsIn(hub, 'specs'), await rowsIn(hub, 'labels')]).toEqual([1, 0]);
    expect((await hub.client.task(id)).spec.command).toBe('true');
  });

  it('24 MiB of labels that are numbers get a 400', async () => {
    const labels = (count: number) => `{"labels":{${Array.from({ length: count }, (_, index) => `"k${index}":1`)}}}`;
    const bodies = [labels(2_000_000), Array(10).fill(labels(200_000)), Array(10_000).fill(labels(270))].map(
      (tasks) => `{"tasks":[${tasks}]}`,
    );
    await survives(hub, async () => {
      for (const body of bodies) expect(await statusOf(post(hub, '/api/batches', body))).toBe(400);
    });
  });

  it('bodies that are all brackets are refused, or taken if they are valid', async () => {
    const empties = listOf('{}', 31 * MIB);
    const input = listOf('{}', MIB);
    await survives(hub, async () => {
      for (const body of [empties, `{"tasks":${empties}}`, `{"tasks":[{"input":${empties}}]}`]) {
        expect(await statusOf(post(hub, '/api/batches', body))).toBe(400);
      }
      const batch = `{"defaults":{"prompt":"x"},"tasks":[${Array(12).fill(`{"input":${input}}`)}]}`;
      expect(await statusOf(post(hub, '/api/batches', batch))).toBe(201);
      expect(await (await hub.fetch('/api/tasks')).text()).toSatisfy((page: string) =>
        page.includes(`"input":${input}`),
      );
    });
  });

  it('half a million keys are refused before they are parsed', async () => {
    const wide = mapOf(500_000, 0);
    const [bulk, batch] = await survives(hub, () =>
      Promise.all([
        post(hub, '/api/tasks/bulk', { tasks: [wide, { command: 'true' }] }),
        post(hub, '/api/batches', { tasks: [{}], defaults: wide }),
      ]),
    );
    expect(await bulk.text()).toContain('past the limit of 450000 keys');
    expect(await batch.text()).toContain('past the limit of 450000 keys');
    expect(await rowsIn(hub, 'tasks')).toBe(1);
  });

  it('requests that are sent ahead are handled in order, and only as their answers are read', async () => {
    const head = (line: string) => `${line} HTTP/1.1\r\nhost: hub\r\nauthorization: Bearer ${hub.token}\r\n\r\n`;
    const ahead = head('GET /openapi.json').repeat(500) + head('POST /api/queue/pause');
    const reader = openRaw(hub, 'GET /health');
    await survives(hub, async () => {
      reader.write(ahead);
      await once(reader, 'readable');
      // With these, more wait than the hub allows.
      const others = Array.from({ length: 30 }, () => openRaw(hub, 'GET /health'));
      for (const socket of others) socket.write(ahead);
      await until(() => {
        for (const socket of others) if (!socket.destroyed) socket.write('\r\n');
        return others.some(({ destroyed }) => destroyed);
      });
      for (const socket of others) socket.destroy();
    });
    expect((await hub.client.dashboard()).paused).toBe(false);
    reader.resume();
    await until(async () => (await hub.client.dashboard()).paused, 60_000);
  });

  it('ten bulks of 30 MiB at once are each taken, or refused with nothing stored', async () => {
    const body = Buffer.from(
      JSON.stringify({ tasks: Array(30).fill({ runner: 'absent', input: 'x'.repeat(MIB - 2) }) }),
    );
    const statuses = await survives(hub, () =>
      Promise.all(Array.from({ length: 10 }, () => statusOf(post(hub, '/api/tasks/bulk', body)))),
    );
    const taken = statuses.filter((status) => status !== 503);
    expect(new Set(taken)).toEqual(new Set([200]));
    expect(await rowsIn(hub, 'tasks')).toBe(30 * taken.length);
  });

  it('40 pages that nobody reads, and senders that stall, give way to other work', async () => {
    await hub.client.submitBatch({
      defaults: { runner: 'absent', prompt: 'x'.repeat(MIB) },
      tasks: Array(20).fill({}),
    });
    const peer = await startPeer(hub);
    await survives(hub, async () => {
      for (const _ of [1, 2, 3])
        openRaw(hub, 'POST /api/batches', `content-length: ${30 * MIB}`).write(Buffer.alloc(10 * MIB));
      for (let count = 0; count < 40; count++) openRaw(hub, 'GET /api/tasks');
      await hub.client.submit({ command: 'true' });
      expect(await peer.finish(await peer.accept(), { result: { output: 'x'.repeat(MIB) } })).toMatchObject({
        accepted: true,
      });
      expect((await hub.client.tasks().page()).items.length).toBeGreaterThan(1);
    });
  });

  it('a batch with the most labels, variables and tags is taken, cancelled and retried', async () => {
    const requires = Object.keys(mapOf(32, 0, 'tag'));
    const defaults = { command: 'true', labels: mapOf(64, 'v'), env: mapOf(256, 'v'), requires };
    const tasks = Array.from({ length: 2_000 }, (_, index) => ({
      name: `t${index}`,
      depends_on: index > 0 ? ['t0'] : [],
    }));
    await survives(hub, async () => {
      const { id } = await (await post(hub, '/api/batches', { defaults, tasks })).json();
      await hub.client.cancelBatch(id);
      expect(await (await post(hub, `/api/batches/${id}/retry`, { timeout: '2h' })).json()).toMatchObject({
        retried: 2_000,
      });
    });
    expect((await hub.client.tasks({ label: ['k63:v'] }).page()).items[0].spec.timeout).toBe('2h');
  });
});
