import { expect, it } from 'vitest';
import { purgeTasks } from '../../hub/src/store/queue/purge.js';
import { describeConformance } from '../support/index.js';
import { failed, NEW, OLD, openWorkRig, REPO, TASK } from './work-rig.js';

const CANCELLED = { outcome: 'cancelled' } as const;

describeConformance('a follow-up of a cancelled task', (kind) => {
  async function open() {
    const rig = await openWorkRig(kind);
    const agent = await rig.connect('a', NEW);
    const followed = await rig.submit(TASK);
    const attempt = await agent.start();
    await rig.save(attempt, { patch: 'early' });
    const other = await rig.connect('b', NEW);
    await rig.store.tasks.cancel(followed);
    const id = await rig.submit({ follow_up_of: followed });
    expect((await rig.task(id)).waiting).toEqual({ reason: 'dependency', message: expect.stringContaining('to stop') });
    await rig.store.fleet.control('a', 'drain');
    return { rig, agent, other, followed, attempt, id };
  }

  it('waits for the attempt to stop, and starts from its last work', async () => {
    const { rig, agent, other, attempt } = await open();
    await rig.save(attempt, { patch: 'last' });
    expect(other.assignments()).toEqual([]);
    await agent.finish(attempt, CANCELLED);
    expect(await rig.startOf(await other.start())).toEqual(['last']);
  });

  it('starts from what was saved, once the sidecar is lost', async () => {
    const { rig, agent, other } = await open();
    await rig.lose(agent);
    expect(await rig.startOf(await other.start())).toEqual(['early']);
  });

  it.each(['before', 'after'])('is cancelled, and retried %s the attempt has stopped', async (when) => {
    const { rig, agent, other, attempt, id } = await open();
    await rig.store.tasks.cancel(id);
    if (when === 'before') await rig.store.tasks.retry(id);
    await rig.save(attempt, { patch: 'last' });
    await agent.finish(attempt, CANCELLED);
    if (when === 'after') await rig.store.tasks.retry(id);
    expect(await rig.startOf(await other.start())).toEqual(['last']);
  });

  it('waits for a retry of that task, however it ends', async () => {
    const { rig, agent, other, followed, attempt, id } = await open();
    await rig.store.tasks.retry(followed);
    await agent.finish(attempt, CANCELLED);
    expect((await rig.task(id)).waiting.reason).toBe('dependency');
    await rig.work(other, { patch: 'retried' }, { outcome: 'partial_pass' });
    expect(await rig.startOf(await other.start())).toEqual(['retried']);
  });

  it('passes its wait on to its own follow-up, if it is cancelled in turn', async () => {
    const { rig, agent, other, attempt, id } = await open();
    await rig.store.tasks.cancel(id);
    expect((await rig.task(await rig.submit({ follow_up_of: id }))).waiting.reason).toBe('dependency');
    await rig.save(attempt, { patch: 'last', session: 'words' });
    await agent.finish(attempt, CANCELLED);
    const next = await other.start();
    expect([await rig.startOf(next), await rig.fetchPart(next, 0, 'session')]).toEqual([['last'], 'words']);
  });
});

describeConformance('a chain', (kind) => {
  async function open() {
    const rig = await openWorkRig(kind);
    const batch = async (...tasks) => (await rig.store.batches.submit({ tasks }, 'tester')).receipt.task_ids;
    return { rig, batch, agent: await rig.connect('a', NEW) };
  }

  it('follows a task by name in a batch, with its settings, its result and its session', async () => {
    const { rig, batch, agent } = await open();
    const workspace = { repo: REPO, ref: 'main', push: true };
    const [, plan] = await batch({ prompt: 'do', follow_up_of: 'plan' }, { ...TASK, name: 'plan', workspace });
    await rig.work(agent, { patch: 'plan', session: 'words' }, { result: { output: 'a plan' } });
    const next = await agent.start();
    expect(next.task).toMatchObject({ prompt: 'do', runner: 'r', workspace, follow_up_of: plan });
    const context = await rig.contextOf(next);
    expect(context).toMatchObject({
      dependencies: [{ id: plan }],
      followed: { output: 'a plan' },
      onto_ref: undefined,
    });
    expect(await rig.fetchPart(next, 0, 'session')).toBe('words');
    await agent.finish(next);
    expect(await rig.fetchPart(next, 0, 'session')).toBeUndefined();
  });

  it('is cancelled when the unfinished task that it follows fails, and goes on after their retries', async () => {
    const { rig, agent } = await open();
    const followed = await rig.submit(TASK);
    const id = await rig.submit({ follow_up_of: followed });
    await agent.fail('invalid_output');
    expect(await rig.task(id)).toMatchObject({ status: 'cancelled', failure: { code: 'dependency_failed' } });
    for (const each of [followed, id]) await rig.store.tasks.retry(each);
    await rig.work(agent, { patch: 'second try' });
    expect(await rig.startOf(await agent.start())).toEqual(['second try']);
  });

  it("merges onto a follow-up's own ref and keeps push, until that has work of its own", async () => {
    const { rig, agent } = await open();
    const followed = await rig.submit({ ...TASK, workspace: { repo: REPO, push: true } });
    await rig.work(agent, { patch: 'followed' });
    const old = await rig.connect('old', OLD);
    await rig.submit({ follow_up_of: followed, workspace: { repo: REPO.replace('.git', ''), ref: 'main' } });
    const first = await rig.work(agent, { patch: 'merged' }, failed('timeout'));
    expect(first.task.workspace).toMatchObject({ ref: 'main', push: true });
    expect((await rig.contextOf(first)).onto_ref).toBe(true);
    expect((await rig.contextOf(await agent.start())).onto_ref).toBeUndefined();
    expect(old.assignments()).toEqual([]);
  });

  it('merges the work of starts_from, and takes neither its settings nor its sessions', async () => {
    const { rig, batch, agent } = await open();
    const side = (name: string) => ({ runner: 'r', name, starts_from: ['root'] });
    const join = { runner: 'r', starts_from: ['left', 'right'] };
    await batch({ ...TASK, name: 'root', model: 'm' }, side('left'), side('right'), join);
    for (const patch of ['root', 'left', 'right']) await rig.work(agent, { patch, session: `talk of ${patch}` });
    const last = await agent.start();
    expect([last.task.workspace, last.task.model]).toEqual([{ repo: REPO }, undefined]);
    expect(await rig.startOf(last)).toEqual(['left', 'right']);
    const { previous, sources, dependencies } = await rig.contextOf(last);
    expect([previous, sources.map(({ checkpoint }) => checkpoint.session)]).toEqual([null, [null, null]]);
    expect(dependencies.map(({ name }) => name)).toEqual(['left', 'right']);
    expect(await rig.fetchPart(last, 0, 'session')).toBeUndefined();
  });

  it('refuses to start from a task with no workspace, of another repository, or unknown', async () => {
    const { rig } = await open();
    const [bare, own] = [await rig.submit({ runner: 'x' }), await rig.submit(TASK)];
    const elsewhere = { ...TASK, workspace: { repo: 'https://example.com/b.git' }, starts_from: [own] };
    await expect(rig.submit({ ...TASK, starts_from: [bare] })).rejects.toThrow('has no workspace');
    await expect(rig.submit(elsewhere)).rejects.toThrow('another repository');
    await expect(rig.submit({ ...TASK, starts_from: ['absent'] })).rejects.toThrow('there is no task "absent"');
  });

  it('passes through a task that failed before it saved anything, to all that it would have started from', async () => {
    const { rig, batch, agent } = await open();
    const workspace = { repo: REPO, ref: 'main' };
    const [, , between] = await batch(
      { ...TASK, name: 'one' },
      { ...TASK, name: 'two' },
      { follow_up_of: 'one', starts_from: ['two'], workspace },
    );
    for (const patch of ['one', 'two']) await rig.work(agent, { patch });
    await agent.fail('invalid_output', {}, { result: { output: 'no checkout' } });
    await rig.store.fleet.control('a', 'drain');
    await rig.connect('old', OLD);
    const id = await rig.submit({ follow_up_of: between });
    expect((await rig.task(id)).waiting.message).toContain('old: upgrade it');
    await rig.store.fleet.control('a', 'resume');
    const next = await agent.start();
    expect([await rig.startOf(next), (await rig.contextOf(next)).onto_ref]).toEqual([['one', 'two'], true]);
  });

  it('fails, and does not start from less, when the work lies too far back', async () => {
    const { rig, agent } = await open();
    const root = await rig.submit({ ...TASK, name: '0' });
    await rig.work(agent, { patch: 'root' });
    await rig.store.fleet.setPaused(true);
    const tasks = Array.from({ length: 256 }, (_, at) => ({ name: `${at + 1}`, follow_up_of: at ? `${at}` : root }));
    const { receipt } = await rig.store.batches.submit({ tasks }, 'tester');
    await rig.store.batches.cancel(receipt.id);
    const tooFar = await rig.submit({ follow_up_of: receipt.task_ids[255] });
    const dependent = await rig.submit({ ...TASK, depends_on: [tooFar] });
    await rig.submit({ follow_up_of: receipt.task_ids[254] });
    await rig.store.fleet.setPaused(false);
    await rig.sweep();
    expect((await rig.task(tooFar)).failure.message).toContain('more than 256 tasks');
    expect((await rig.task(dependent)).status).toBe('cancelled');
    expect(await rig.startOf(await agent.start())).toEqual(['root']);
  });

  it('waits for a new sidecar when the followed task is retried, and its work becomes more than a patch', async () => {
    const { rig, agent } = await open();
    const followed = await rig.submit(TASK);
    await rig.work(agent, { patch: 'plain' }, { outcome: 'partial_pass' });
    const id = await rig.submit({ follow_up_of: followed, requires: ['far'] });
    await rig.store.tasks.retry(followed);
    const old = await rig.connect('old', { ...OLD, tags: ['far'] });
    await rig.work(agent, { patch: 'rich', bundle: 'commits' });
    expect([old.assignments(), (await rig.task(id)).waiting.reason]).toEqual([[], 'no_agent']);
    const next = await (await rig.connect('b', { ...NEW, tags: ['far'] })).start();
    expect(await rig.startOf(next)).toEqual(['rich']);
  });

  it('is kept as long as a task may start from it, however far back, and then goes with its parts', async () => {
    const { rig, agent } = await open();
    const forget = (...seqs: number[]) => rig.store.tasks.forget(seqs, rig.time.now - 60_000);
    const root = await rig.submit(TASK);
    await rig.work(agent, { patch: 'root', bundle: 'commits', session: 'words' });
    await rig.store.fleet.setPaused(true);
    const between = await rig.submit({ follow_up_of: root });
    await rig.store.tasks.cancel(between);
    const last = await rig.submit({ follow_up_of: between });
    await rig.pass('1h');
    expect([await forget(1, 2, 3), await forget(1)]).toEqual([0, 0]);
    await rig.store.tasks.cancel(last);
    expect(await forget(1, 2, 3)).toBe(0);
    await rig.store.tasks.retry(last);
    await rig.store.fleet.setPaused(false);
    expect(await rig.startOf(await rig.work(agent, { patch: 'last' }))).toEqual(['root']);
    expect(await forget(1, 2, 3)).toBe(2);
    expect(await rig.storedBytes()).toEqual(['last']);
    expect(await rig.database.read.all('SELECT task_seq FROM checkpoints')).toEqual([{ task_seq: 3 }]);
  });

  it('refuses a retry after the first release has removed a dependency', async () => {
    const { rig, agent } = await open();
    const needed = await rig.submit(TASK);
    await agent.finish(await agent.start());
    const id = await rig.submit({ ...TASK, depends_on: [needed] });
    await agent.fail('invalid_output');
    await rig.database.write((sql) => purgeTasks(sql, [1]));
    await expect(rig.store.tasks.retry(id)).rejects.toThrow('no longer kept');
  });
});
