import { expect, it } from 'vitest';
import { LIMITS } from '../../shared/src/limits.js';
import { describeConformance } from '../support/index.js';
import { manifestOf } from './manifest.js';
import { ref } from './rig.js';
import { failed, NEW, openWorkRig, TASK, usage } from './work-rig.js';

const FIRST = { patch: 'patch 1', bundle: 'bundle 1', session: 'session 1' };
const SECOND = { patch: 'patch 2', bundle: 'bundle 2', session: 'session 2' };

describeConformance('a checkpoint', (kind) => {
  async function open(task = TASK) {
    const rig = await openWorkRig(kind);
    const agent = await rig.connect('a', NEW);
    const id = await rig.submit(task);
    return { rig, agent, id, attempt: await agent.start() };
  }

  it('replaces the one before at once, and only when all of its parts are there', async () => {
    const { rig, attempt } = await open();
    await rig.save(attempt, FIRST);
    await rig.stage(attempt, { patch: SECOND.patch });
    await expect(rig.commit(attempt, manifestOf(2, SECOND))).rejects.toThrow('bundle has not been uploaded');
    expect(await rig.download(attempt, 'changes.patch')).toBe('patch 1');
    await rig.commit(attempt, manifestOf(2, { ...FIRST, patch: SECOND.patch }));
    expect(await rig.download(attempt, 'changes.patch')).toBe('patch 2');
    expect(await rig.storedBytes()).toEqual(['bundle 1', 'patch 2', 'session 1']);
  });

  it("leaves alone other attempts' checkpoints, and cannot take their parts", async () => {
    const { rig, agent, attempt } = await open();
    await rig.save(attempt, FIRST);
    await agent.finish(attempt, failed('timeout'));
    const next = await agent.start();
    await expect(rig.commit(next, manifestOf(1, FIRST))).rejects.toThrow('has not been uploaded');
    await rig.save(next, SECOND);
    expect(await rig.storedBytes()).toEqual([...Object.values(FIRST), ...Object.values(SECOND)].sort());
  });

  it('is refused when it is older, and changes nothing when it is repeated', async () => {
    const { rig, attempt } = await open();
    await rig.save(attempt, FIRST, { sequence: 5 });
    await rig.stage(attempt, SECOND);
    await expect(rig.commit(attempt, manifestOf(4, SECOND))).rejects.toThrow('has a newer checkpoint');
    await rig.commit(attempt, manifestOf(5, FIRST));
    await rig.commit(attempt, manifestOf(6, SECOND));
    expect(await rig.storedBytes()).toEqual(Object.values(SECOND).sort());
  });

  it('shows only its patch as an artifact, which no upload replaces', async () => {
    const { rig, attempt } = await open();
    await rig.save(attempt, FIRST);
    await rig.stage(attempt, SECOND);
    const { items } = await rig.records.artifacts.list(1, undefined, { limit: 10 });
    expect(items.map(({ name }) => name)).toEqual(['changes.patch']);
    const stored = await rig.database.read.all<{ name: string }>('SELECT name FROM artifacts');
    const downloads = await Promise.all(stored.map(({ name }) => rig.download(attempt, name)));
    expect(downloads.filter(Boolean)).toEqual(['patch 1']);
    await expect(rig.upload(attempt, 'changes.patch', 'other')).rejects.toThrow('use another name');
    expect(await rig.download(attempt, 'changes.patch')).toBe('patch 1');
  });

  it("takes none of the artifacts' allowance, and is stored when that is used up", async () => {
    const { rig, attempt } = await open();
    await rig.save(attempt, FIRST);
    await rig.upload(attempt, 'large', 'x', LIMITS.artifactBytes);
    const grow = "UPDATE artifacts SET size_bytes = ? WHERE name = 'large'";
    await rig.database.write((sql) => sql.run(grow, LIMITS.artifactBytes));
    await expect(rig.upload(attempt, 'more', 'x')).rejects.toThrow('past the limit');
    await rig.save(attempt, SECOND);
    expect(await rig.download(attempt, 'changes.patch')).toBe('patch 2');
  });

  it('is kept for people, and changes no start, when it comes after the next attempt has begun', async () => {
    const { rig, agent, id, attempt } = await open();
    await rig.save(attempt, FIRST);
    await rig.lose(agent);
    const other = await rig.connect('b', NEW);
    const second = await other.start();
    expect(await rig.commit(attempt, manifestOf(1, FIRST))).toMatchObject({ late: false });
    expect(await rig.save(attempt, { ...FIRST, patch: 'patch 1½' })).toMatchObject({ late: true });
    expect(await rig.save(attempt, SECOND)).toMatchObject({ late: true });
    expect(await rig.download(attempt, 'changes.patch')).toBe('patch 2');
    expect((await rig.store.tasks.attempts(id, { limit: 9 })).items[0].checkpoint.late).toBe(true);
    expect(await rig.storedBytes()).not.toContain('patch 1½');
    expect(await rig.startOf(second)).toEqual(['patch 1']);
    await other.finish(second, failed('timeout'));
    const third = await other.start();
    expect([await rig.startOf(third), await rig.fetchPart(third, 0, 'session')]).toEqual([['patch 1'], 'session 1']);
  });

  it('gives its session to a swept attempt for as long as that may be revived', async () => {
    const { rig, agent, attempt } = await open();
    await rig.save(attempt, FIRST);
    await agent.finish(attempt, failed('timeout'));
    const second = await agent.start();
    await rig.disconnect(agent);
    await rig.pass('10m');
    expect(await rig.task(second.task_id)).toMatchObject({ status: 'queued', failure: { code: 'agent_lost' } });
    expect(await rig.fetchPart(second, 0, 'session')).toBe('session 1');
    await (await rig.connect('b', NEW)).start();
    expect(await rig.fetchPart(second, 0, 'session')).toBeUndefined();
  });

  it('is used when it comes after its attempt has closed, and nothing has started from that', async () => {
    const { rig, agent, id, attempt } = await open();
    await rig.submit({ ...TASK, starts_from: [id] });
    await rig.save(attempt, FIRST);
    await rig.lose(agent);
    expect(await rig.save(attempt, SECOND)).toMatchObject({ late: false });
    expect(await rig.startOf(await (await rig.connect('b', NEW)).start())).toEqual(['patch 2']);
  });

  it('is late once a follow-up has started from its attempt, and not while that only waits', async () => {
    const { rig, agent, id, attempt } = await open({ ...TASK, max_retries: 0 });
    await rig.lose(agent);
    await rig.submit({ follow_up_of: id });
    expect(await rig.save(attempt, FIRST)).toMatchObject({ late: false });
    const followUp = await (await rig.connect('b', NEW)).start();
    expect(await rig.save(attempt, SECOND)).toMatchObject({ late: true });
    expect(await rig.startOf(followUp)).toEqual(['patch 1']);
  });

  it('has its usage counted once, whatever else says the same or less', async () => {
    const { rig, agent, id, attempt } = await open();
    const spent = async () => [(await rig.task(id)).usage, (await rig.store.fleet.overview()).budget.consumed_usd];
    await rig.save(attempt, FIRST, { usage: usage(10, 1) });
    await agent.say({ type: 'task_progress', ...ref(attempt), usage: usage(5, 0.5) });
    expect(await spent()).toEqual([usage(10, 1), 1]);
    await agent.say({ type: 'task_progress', ...ref(attempt), usage: usage(20, 2) });
    await rig.save(attempt, FIRST, { usage: usage(20, 2) });
    await rig.lose(agent);
    await rig.save(attempt, SECOND, { usage: usage(30, 3) });
    expect(await spent()).toEqual([{ ...usage(30, 3), cost_complete: false }, 3]);
    const result = { outcome: 'completed', usage: usage(40, 4), result: { output: 'done' } } as const;
    await rig.connect('a', NEW, [{ ...ref(attempt), state: 'finished', result }]);
    await rig.save(attempt, SECOND, { usage: usage(50, 5) });
    expect(await spent()).toEqual([usage(40, 4), 4]);
    expect((await rig.task(id)).result.output).toBe('done');
  });
});
