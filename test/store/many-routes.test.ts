import fc from 'fast-check';
import { expect, it, vi } from 'vitest';
import { Fleet } from '../../hub/src/core/fleet.js';
import { Routes } from '../../hub/src/core/routes.js';
import { describeStores } from '../support/index.js';
import { type Agent, openRig, ref } from './rig.js';

const TAGS = { a: ['x'], b: ['x', 'y'], c: ['z'] };
const SLOTS = 2;
const taskInput = fc.record(
  {
    command: fc.constant('true'),
    priority: fc.integer({ min: 0, max: 2 }),
    requires: fc.subarray(['x', 'y', 'z'], { maxLength: 2 }),
    concurrency: fc.record({ key: fc.constantFrom('k', 'l', 'm', 'n'), limit: fc.integer({ min: 1, max: 2 }) }),
  },
  { requiredKeys: ['command', 'priority', 'requires'] },
);
const step = fc.oneof(
  fc.record({ tasks: fc.array(taskInput, { minLength: 1, maxLength: 6 }), limit: fc.option(fc.constantFrom(1, 3)) }),
  { arbitrary: fc.record({ finish: fc.nat() }), weight: 3 },
  fc.record({ toggle: fc.constantFrom('a', 'b', 'c') }),
);

describeStores('a queue of many routes', (kind) => {
  it('leaves no slot free that a task could take, and gives none to a task behind one that could', async () => {
    for (const steps of fc.sample(fc.array(step, { minLength: 60, maxLength: 60 }), { seed: 7, numRuns: 6 })) {
      const rig = await openRig(kind);
      const agents = new Map<string, Agent>();
      const drained = new Set<string>();
      let queued = [];
      const running = [];
      for (const each of steps) {
        if ('tasks' in each) {
          const batch = { tasks: each.tasks, max_concurrent: each.limit ?? undefined };
          const { receipt } = await rig.store.batches.submit(batch, 'tester');
          queued.push(...each.tasks.map((task, index) => ({ ...task, id: receipt.task_ids[index], batch })));
          queued.sort((one, other) => other.priority - one.priority);
        } else if ('toggle' in each) {
          const name = each.toggle;
          if (!agents.has(name)) agents.set(name, await rig.connect(name, { slots: SLOTS, tags: TAGS[name] }));
          else if (drained.delete(name)) await rig.store.fleet.control(name, 'resume');
          else await rig.store.fleet.control(name, 'drain').then(() => drained.add(name));
        } else if (running.length > 0) {
          const [done] = running.splice(each.finish % running.length, 1);
          await agents.get(done.agent).finish(done.attempt);
        }
        const before = queued;
        const fresh = [...agents].flatMap(([agent, session]) =>
          session
            .assignments()
            .map((attempt) => ({ ...before.find(({ id }) => id === attempt.task_id), agent, attempt })),
        );
        running.push(...fresh);
        queued = before.filter(({ id }) => !fresh.some((task) => task.id === id));
        const count = (test) => running.filter(test).length;
        const mayRunOn = ({ requires, concurrency, batch }, agent) =>
          !drained.has(agent) &&
          requires.every((tag) => TAGS[agent].includes(tag)) &&
          (!concurrency || count((other) => other.concurrency?.key === concurrency.key) < concurrency.limit) &&
          count((other) => other.batch === batch) < (batch.max_concurrent ?? Number.POSITIVE_INFINITY);
        for (const name of agents.keys()) {
          const taken = count(({ agent }) => agent === name);
          expect(taken).toBeLessThanOrEqual(SLOTS);
          if (taken < SLOTS) expect(queued.filter((task) => mayRunOn(task, name))).toEqual([]);
        }
        for (const { id, agent } of fresh) {
          const ahead = before.slice(
            0,
            before.findIndex((task) => task.id === id),
          );
          expect(ahead.filter((task) => queued.includes(task) && mayRunOn(task, agent))).toEqual([]);
        }
      }
    }
  });

  it.each([
    ['keys', (n) => ({ concurrency: { key: `${n}` } }), undefined],
    ['keys in a batch that is at its limit', (n) => ({ concurrency: { key: `${n}` } }), 1],
    ['mixes of tags', (n) => ({ requires: [`t${n % 40}`, `t${40 + Math.floor(n / 40)}`] }), undefined],
  ])('looks at a few routes for each task behind 1,000 %s', async (_, fields, max_concurrent) => {
    const rig = await openRig(kind);
    const tasks = Array.from({ length: 1_000 }, (_, n) => ({ command: 'true', ...fields(n) }));
    const { receipt } = await rig.store.batches.submit({ tasks, max_concurrent }, 'tester');
    await rig.connect('idle', { allow_commands: false });
    const tags = Array.from({ length: 65 }, (_, n) => `t${n}`);
    const agent = await rig.connect('a', { slots: max_concurrent ? 4 : 1, tags });
    const looks = vi.spyOn(Fleet.prototype, 'fullGate');
    for (const id of receipt.task_ids.slice(0, 10)) {
      const [attempt] = agent.assignments();
      expect(attempt.task_id).toBe(id);
      await agent.finish(attempt);
    }
    expect(looks.mock.calls.length).toBeLessThan(50);
    looks.mockRestore();
  });

  it('plans for no task whose tag is missing when the fleet changes, and finds it once the tag comes', async () => {
    const rig = await openRig(kind);
    const tasks = Array.from({ length: 300 }, (_, n) => ({ command: 'true', requires: [`job-${n}`] }));
    const { receipt } = await rig.store.batches.submit({ tasks }, 'tester');
    await rig.connect('idle');
    const { lineUp } = Routes.prototype;
    const planned = [];
    const spy = vi.spyOn(Routes.prototype, 'lineUp').mockImplementation(function (shape, tags, poolIdOf) {
      lineUp.call(this, shape, tags, (each) => planned.push(each.needs.requires) && poolIdOf(each));
    });
    const agent = await rig.connect('a', { tags: ['job-200'] });
    spy.mockRestore();
    expect((await agent.start()).task_id).toBe(receipt.task_ids[200]);
    expect(new Set(planned.flat())).toEqual(new Set(['job-200']));
  });

  it('counts unroutable tasks over several looks, and clears their routes once they are cancelled', async () => {
    const rig = await openRig(kind);
    const tasks = Array.from({ length: 2_500 }, (_, n) => ({ command: 'true', requires: [`job-${n}`] }));
    const { receipt } = await rig.store.batches.submit({ tasks }, 'tester');
    await rig.sweep();
    await rig.pass('1m');
    expect(await rig.issues()).toMatchObject([{ details: { count: 2_500, oldest_task_id: receipt.task_ids[0] } }]);
    await rig.store.batches.cancel(receipt.id);
    for (const _ of [1, 2]) await rig.sweep();
    expect(await rig.issues()).toEqual([]);
    expect(await rig.database.read.all('SELECT * FROM routes')).toEqual([]);
  });

  it('looks at a few routes for each task behind 300 limited batches that share a key', async () => {
    const rig = await openRig(kind);
    const batch = { tasks: [{ command: 'true', concurrency: { key: 'deploy' } }], max_concurrent: 2 };
    await Promise.all(Array.from({ length: 300 }, () => rig.store.batches.submit(batch, 'tester')));
    const agent = await rig.connect('a', { slots: 4 });
    const looks = vi.spyOn(Fleet.prototype, 'fullGate');
    for (let n = 0; n < 10; n++) await agent.finish(await agent.start());
    expect(looks.mock.calls.length).toBeLessThan(50);
    looks.mockRestore();
  });

  it('has only so many long specs on their way to a sidecar, and keeps the order and other sidecars going', async () => {
    const rig = await openRig(kind);
    const long = { runner: 'agent', prompt: 'x'.repeat(1_000_000) };
    const hello = { slots: 12, runners: [{ name: 'agent' }] };
    for (let n = 0; n < 12; n++) await rig.submit({ ...long, requires: ['agent:a'] });
    await rig.submit({ command: 'true', requires: ['agent:a'] });
    const agent = await rig.connect('a', hello);
    const first = agent.assignments();
    expect(first.map(({ runner }) => runner)).toEqual(Array(9).fill('agent'));
    const elsewhere = await rig.submit(long);
    expect((await (await rig.connect('b', hello)).start()).task_id).toBe(elsewhere);
    await agent.say(...first.map((each) => ({ type: 'wake_result', ...ref(each), status: 'success' }) as const));
    expect(agent.assignments().map(({ task }) => task.prompt.length)).toEqual(Array(3).fill(long.prompt.length));
  });
});
