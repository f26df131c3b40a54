/** @module-tag slow */
import { beforeAll, expect, it } from 'vitest';
import type { Client } from '../../shared/client/index.js';
import { describeRelease } from '../support/index.js';
import { importReleased } from '../support/release.js';
import {
  departedAgent,
  hubWithNewerTasks,
  type NewerTasks,
  QUESTION,
  startAsking,
  startCapped,
} from './newer-tasks.js';

const NO_METHODS = ['constructor', 'post'];

async function collect<T>(pieces: AsyncIterable<T>) {
  const all: T[] = [];
  for await (const piece of pieces) all.push(piece);
  return all;
}

/** By the methods that each tries. They share the hub, and leave the scene's tasks as they were. */
const USES: Record<string, (released: Client, scene: NewerTasks) => Promise<unknown>> = {
  async 'submit, wait'(released, { hub }) {
    // Calls of one turn share a request, in which each succeeds or fails on its own.
    const inputs = [{ command: 'echo one' }, { command: 'true', timeout: 'soon' }, { command: 'echo two' }];
    const [one, bad, two] = await Promise.all(inputs.map((input) => released.submit(input).catch((error) => error)));
    expect(bad).toMatchObject({ code: 'invalid_request' });
    expect(await released.wait(one.id)).toMatchObject({ status: 'completed', result: { output: 'one\n' } });
    expect(await released.wait(two.id)).toMatchObject({ status: 'completed', result: { output: 'two\n' } });
    const asking = await startAsking(hub);
    const [done] = await Promise.all([released.wait(asking), hub.client.tell(asking, { text: '8080' })]);
    expect(done.status).toBe('completed');
  },

  async 'task, tasks'(released, { ids }) {
    const tasks = await Promise.all(Object.entries(ids).map(async ([name, id]) => [name, await released.task(id)]));
    expect(Object.fromEntries(tasks)).toMatchObject({
      landed: { status: 'completed', result: { verification: { passed: true } } },
      landing: { status: 'completed', runner: 'muster.land' },
      conflict: { status: 'failed', failure: { code: 'merge_conflict' } },
      scheduled: { status: 'completed', result: { output: 'on time\n' } },
      held: { status: 'queued', waiting: { reason: 'budget' } },
      asking: { status: 'queued', waiting: { reason: 'question' } },
    });
    const all = await released.tasks({ brief: true }).all();
    expect(all.map(({ id }) => id)).toEqual(expect.arrayContaining(Object.values(ids)));
    const { next_cursor } = await released.tasks().page({ limit: 2 });
    expect((await released.tasks().page({ limit: 1, cursor: next_cursor })).items).toMatchObject([{ id: all[2].id }]);
    await expect(released.task('none')).rejects.toMatchObject({ code: 'not_found', status: 404 });
  },

  async 'cancel, retry'(released, { hub, ids }) {
    const asking = await startAsking(hub);
    expect((await released.cancel(asking)).status).toBe('cancelled');
    expect((await released.retry(asking)).finished_at).toBeNull();
    await released.retry(ids.conflict);
    expect(await released.wait(ids.conflict)).toMatchObject({ status: 'failed', assignment_generation: 2 });
    await expect(released.cancel(ids.landing)).rejects.toMatchObject({ code: 'conflict' });
  },

  async 'attempts, taskEvents, report'(released, { ids }) {
    expect(await released.attempts(ids.asking).all()).toMatchObject([{ generation: 1, outcome: 'released' }]);
    expect(await released.taskEvents(ids.landing).all()).toContainEqual(expect.objectContaining({ type: 'pushing' }));
    expect(await released.report(ids.asking)).toContain(QUESTION);
  },

  async 'logText, logs'(released, { hub, ids }) {
    expect(await released.logText(ids.landing)).toContain('Landed on trunk');
    const asking = await startAsking(hub);
    const following = collect(released.logs(asking, { follow: true, fromStart: true }));
    const [chunks] = await Promise.all([following, hub.client.tell(asking, { text: '8080' })]);
    expect(chunks.map(({ text }) => text).join('')).toMatch(/Which port\?.*8080/s);
  },

  async 'artifacts, artifact, download'(released, { ids }) {
    const patch = await (await released.artifact(ids.landed, 'changes.patch')).text();
    expect(patch).toContain('-old\n+one\n');
    expect(String(Buffer.concat(await collect(released.download(ids.landed, 'changes.patch'))))).toBe(patch);
    const listed = expect.objectContaining({ name: 'changes.patch', size_bytes: patch.length });
    expect(await released.artifacts(ids.landed).all()).toContainEqual(listed);
  },

  async 'deadLetters, retryDeadLetters'(released, { hub }) {
    const { id } = await hub.run({ command: 'test $MUSTER_GENERATION = 2', max_retries: 0 });
    expect(await released.deadLetters().all()).toMatchObject([{ count: 1 }]);
    expect(await released.retryDeadLetters({ failure_code: 'exit_code' })).toMatchObject({ retried: 1 });
    expect((await released.wait(id)).status).toBe('completed');
  },

  async 'submitBatch, batch, batches'(released, { cappedBatch }) {
    const { id, task_ids } = await released.submitBatch({ defaults: { command: 'true' }, tasks: [{}, {}] });
    expect(task_ids).toHaveLength(2);
    expect(await released.batch(cappedBatch)).toMatchObject({ status: 'running', counts: { completed: 1, queued: 1 } });
    expect((await released.batches().all()).map((batch) => batch.id)).toEqual(
      expect.arrayContaining([id, cappedBatch]),
    );
  },

  async 'cancelBatch, retryBatch, waitBatch'(released, { hub }) {
    const { id } = await startCapped(hub);
    expect((await released.cancelBatch(id)).counts.cancelled).toBe(1);
    expect((await released.retryBatch(id)).counts.queued).toBe(1);
    const [batch] = await Promise.all([released.waitBatch(id), hub.client.updateBatch(id, { max_cost_usd: 5 })]);
    expect(batch).toMatchObject({ status: 'ended', counts: { completed: 2 }, usage: { cost_usd: 2 } });
  },

  async 'agents, agent, drainAgent, resumeAgent, resetCircuits, removeAgent'(released, { hub, agent }) {
    expect((await released.drainAgent(agent)).status).toBe('draining');
    expect((await released.resumeAgent(agent)).status).toBe('online');
    expect((await released.resetCircuits(agent)).name).toBe(agent);
    expect((await released.agent(agent)).runners.map(({ name }) => name)).toContain('muster.land');
    await released.removeAgent(await departedAgent(hub));
    expect(await released.agents().all()).toMatchObject([{ name: agent }]);
  },

  async 'pauseQueue, resumeQueue'(released) {
    expect(await released.pauseQueue()).toEqual({ paused: true });
    expect(await released.resumeQueue()).toEqual({ paused: false });
  },

  async 'createToken, tokens, revokeToken, whoami'(released) {
    const { id } = await released.createToken({ name: 'reader', role: 'read' });
    expect(await released.tokens().all()).toMatchObject([{ id, name: 'reader', role: 'read' }]);
    await released.revokeToken(id);
    expect(await released.tokens().all()).toEqual([]);
    expect((await released.whoami()).role).toBe('admin');
  },

  async events(released, { ids }) {
    const types = new Set<string>();
    for await (const { type, task_id } of released.events({ after: 0 })) {
      types.add(type);
      if (type === 'asked' && task_id === ids.asking) break;
    }
    expect([...types]).toEqual(expect.arrayContaining(['completed', 'pushing', 'landed', 'asked']));
  },

  async 'dashboard, issues, budget, metrics, health'(released, { hub }) {
    expect(await released.dashboard({ window: '5m' })).toMatchObject({ paused: false, agents: [{ status: 'online' }] });
    await expect.poll(() => released.issues().all(), { timeout: 20_000 }).not.toEqual([]);
    expect((await released.budget()).consumed_usd).toBeGreaterThanOrEqual(1);
    expect(await released.metrics()).toContain('# TYPE muster_');
    expect(await released.health()).toEqual(await hub.client.health());
  },

  async 'runtimeEvents, frictionEvents, reportFriction'(released, { ids }) {
    expect(await released.runtimeEvents({ task_id: ids.landing }).all()).not.toEqual([]);
    const { id } = await released.reportFriction({ stage: 'review', block_type: 'waiting' });
    expect(await released.frictionEvents().all()).toContainEqual(expect.objectContaining({ id }));
  },
};

describeRelease('the released client against this hub', () => {
  let scene: NewerTasks;
  let released: Client;

  beforeAll(async () => {
    scene = await hubWithNewerTasks();
    const { createClient } = await importReleased('shared/client/index.js');
    released = createClient({ hub: scene.hub.url, token: scene.hub.token });
  }, 120_000);

  it('has each of its methods tried here', () => {
    const tried = Object.keys(USES).flatMap((names) => names.split(', '));
    expect([...tried, ...NO_METHODS].sort()).toEqual(
      Object.getOwnPropertyNames(Object.getPrototypeOf(released)).sort(),
    );
  });

  it.each(Object.keys(USES))('works with %s', (methods) => USES[methods](released, scene));
});
