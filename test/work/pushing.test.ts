/** @module-tag slow */
import { describe, expect, it } from 'vitest';
import { NamedBranch } from '../../sidecar/src/publishing/named-branch.js';
import { pushOwnBranch } from '../../sidecar/src/publishing/own-branch.js';
import { attemptCommits, outgoingOf } from '../../sidecar/src/workspace/push.js';
import { createRepository, openRepository } from '../e2e/fixtures/repository.js';
import { tempDir, tempFile } from '../support/index.js';
import { openBench } from './bench.js';

const LINES = 'one\ntwo\nthree\nfour\nfive\nsix\nseven\n';

function openScene() {
  const { access, attempt } = openBench();
  const origin = createRepository({ 'a.txt': LINES });

  /** An attempt of the last task of `thread`, whose work is `files` on `ref`. */
  async function work(thread: string[], files: Record<string, string>, { generation = 1, sources = [], ref } = {}) {
    const own = { task_id: thread.at(-1), generation };
    const { checkout, recorder, record } = await attempt(origin.path, own, undefined, { ref });
    for (const [name, text] of Object.entries(files)) tempFile(name, text, checkout.folder);
    const steps = thread.map((task_id) => ({
      task_id,
      name: null,
      ask: `Do ${task_id}`,
      answer: '',
      is_command: false,
    }));
    const by = { attempt: own, story: { thread_id: thread[0], steps }, sources, now: Date.now() };
    const around = recorder.surroundings(access);
    const outgoing = async () => outgoingOf(around, await record(true));
    return {
      agent: openRepository(checkout.folder),
      pushTo: async (branch: string) => new NamedBranch(await outgoing(), branch, by).push(),
      /** As if the work had begun with the commit `from` as its local changes. */
      pushLocal: async (from: string, withLocalChanges = false) =>
        new NamedBranch({ ...(await outgoing()), from, local: '1'.repeat(40) }, 'topic', {
          ...by,
          withLocalChanges,
        }).push(),
      pushOwn: async () => pushOwnBranch(await outgoing(), `muster/${own.task_id}`, by, () => attemptCommits(around)),
    };
  }

  /** Runs `act` in a person's clone of the branch, and pushes that. */
  function asPerson(branch: string, act: (clone: ReturnType<typeof openRepository>) => unknown) {
    const clone = openRepository(tempDir());
    clone.git('clone', '--branch', branch, origin.path, '.');
    act(clone);
    clone.git('push', '--force');
    return origin.git('rev-parse', branch);
  }

  const subjects = (branch: string) => origin.git('log', '--topo-order', '--format=%s', `trunk..${branch}`).split('\n');
  const changed = (branch: string) => origin.git('diff', '--name-only', `trunk...${branch}`).split('\n');
  return { origin, work, asPerson, subjects, changed };
}

describe("a task's own branch", () => {
  it("replaces an earlier attempt's branch, and its own, and never a later one's", async () => {
    const { origin, work } = openScene();
    const push = async (generation, text) => {
      await (await work(['t'], { 'a.txt': text }, { generation })).pushOwn();
      return origin.git('show', 'muster/t:a.txt');
    };

    expect([await push(1, 'first'), await push(1, 'after a restored backup'), await push(3, 'third')]).toEqual([
      'first',
      'after a restored backup',
      'third',
    ]);
    await expect(push(2, 'late')).rejects.toThrow('attempt 3, which is newer');
    expect(origin.git('show', 'muster/t:a.txt')).toBe('third');
  });

  it.each([
    ['added', (clone) => clone.commit({ 'b.txt': 'mine' })],
    ['amended', (clone) => clone.git('commit', '--amend', '--no-edit')],
  ])('keeps a commit that a person has %s', async (_how, act) => {
    const { origin, work, asPerson } = openScene();
    await (await work(['t'], { 'a.txt': 'first' })).pushOwn();
    const theirs = asPerson('muster/t', act);
    const retry = await work(['t'], { 'a.txt': 'second' }, { generation: 2 });

    await expect(retry.pushOwn()).rejects.toThrow(`would replace ${theirs.slice(0, 12)}`);
    expect(origin.git('rev-parse', 'muster/t')).toBe(theirs);
  });

  it('replaces what its agent pushed and then rewrote', async () => {
    const { work, subjects } = openScene();
    const { agent, pushOwn } = await work(['t'], {});
    agent.commit({ 'b.txt': 'draft' });
    agent.git('push', 'origin', 'muster/t');
    agent.git('commit', '--amend', '--message', 'Better');
    await pushOwn();
    expect(subjects('muster/t')).toEqual(['Better']);
  });

  it("gives way to Muster's own commit for a pull request, and a retry then adds to that", async () => {
    const { work, subjects } = openScene();
    const first = await work(['t'], {});
    first.agent.commit({ 'b.txt': 'first' });
    await first.pushOwn();
    expect(subjects('muster/t')).toEqual(['Change']);
    await first.pushTo('muster/t');
    expect(subjects('muster/t')).toEqual(['Do t']);

    const retry = await work(['t'], {}, { generation: 2 });
    retry.agent.commit({ 'b.txt': 'second' });
    await retry.pushOwn();
    expect(subjects('muster/t')).toEqual(['Do t', 'Do t']);
  });
});

describe('a named branch', () => {
  it("gets one commit for each step, none for a repeat or a late attempt, and none of the agent's", async () => {
    const { origin, work, subjects, changed } = openScene();
    const first = await work(['t'], {});
    first.agent.commit({ 'b.txt': 'first', 'gone.txt': 'x' });
    const commit = await first.pushTo('topic');
    expect(await first.pushTo('topic')).toBe(commit);
    await (await work(['t', 'u'], { 'b.txt': 'second', 'gone.txt': 'x' })).pushTo('topic');
    await (await work(['t', 'u'], { 'b.txt': 'third' }, { generation: 3 })).pushTo('topic');
    const late = await work(['t', 'u'], { 'b.txt': 'late' }, { generation: 2 });

    await expect(late.pushTo('topic')).rejects.toThrow('attempt 3, which is newer');
    await first.pushTo('topic');
    expect(subjects('topic')).toEqual(['Do u', 'Do u', 'Do t']);
    expect([changed('topic'), origin.git('show', 'topic:b.txt')]).toEqual([['b.txt'], 'third']);
  });

  it('is not made for no change, and is told when a step undoes everything', async () => {
    const { origin, work, changed } = openScene();
    expect(await (await work(['t'], {})).pushTo('topic')).toBeUndefined();
    expect(origin.git('branch', '--list', 'topic')).toBe('');
    await (await work(['t', 'u'], { 'b.txt': 'x' })).pushTo('topic');
    await (await work(['t', 'u', 'v'], {})).pushTo('topic');
    expect(changed('topic')).toEqual(['']);
  });

  it("keeps a person's commits through later steps, and pushes nothing on a conflict", async () => {
    const { origin, work, asPerson } = openScene();
    const edited = (first: string, last = 'seven') => ({ 'a.txt': LINES.replace('one', first).replace('seven', last) });
    await (await work(['t'], edited('1'))).pushTo('topic');
    const theirs = asPerson('topic', (clone) => clone.commit(edited('1', 'SEVEN')));
    await (await work(['t', 'u'], edited('2'))).pushTo('topic');
    const third = await work(['t', 'u', 'v'], edited('3'));
    const tip = await third.pushTo('topic');

    expect(await third.pushTo('topic')).toBe(tip);
    expect(origin.git('merge-base', theirs, 'topic')).toBe(theirs);
    expect(`${origin.git('show', 'topic:a.txt')}\n`).toBe(edited('3', 'SEVEN')['a.txt']);
    const clashing = await work(['t', 'u', 'v', 'w'], edited('3', '7'));
    await expect(clashing.pushTo('topic')).rejects.toThrow('conflicts with other commits on topic in a.txt');
    expect(origin.git('rev-parse', 'topic')).toBe(tip);
  });

  it('takes the work of tasks that push at once, and of one that starts from them', async () => {
    const { origin, work, changed } = openScene();
    const tasks = [];
    for (const name of ['x', 'y', 'z']) tasks.push(await work([name], { [name]: name }));
    await Promise.all(tasks.map((task) => task.pushTo('topic')));
    await (await work(['t'], { x: 'changed', y: 'y' }, { sources: ['x', 'y'] })).pushTo('topic');
    expect([changed('topic'), origin.git('show', 'topic:x')]).toEqual([['x', 'y', 'z'], 'changed']);
  });

  it('follows the work onto a newer base, and never undoes that base', async () => {
    const { origin, work, changed } = openScene();
    const old = origin.git('rev-parse', 'trunk');
    await (await work(['t'], { 'b.txt': '1' })).pushTo('topic');
    const newer = origin.commit({ 'new.txt': 'of the trunk' });
    await (await work(['t', 'u'], { 'b.txt': '2' })).pushTo('topic');
    expect(origin.git('merge-base', 'trunk', 'topic')).toBe(newer);
    await (await work(['t', 'u'], { 'b.txt': '3' }, { generation: 2, ref: old })).pushTo('topic');
    expect([changed('topic'), origin.git('show', 'topic:b.txt')]).toEqual([['b.txt'], '3']);
  });

  it('keeps the local changes that a maintainer has put there', async () => {
    const { work, changed } = openScene();
    const push = async (thread: string[], files: Record<string, string>, withLocalChanges = false) => {
      const { agent, pushLocal } = await work(thread, {});
      const from = agent.commit({ 'local.txt': 'mine' });
      agent.commit(files);
      await pushLocal(from, withLocalChanges);
      return changed('topic');
    };
    expect(await push(['t'], { b: '1' })).toEqual(['b']);
    expect(await push(['t'], { b: '1' }, true)).toEqual(['b', 'local.txt']);
    expect(await push(['t', 'u'], { b: '1', c: '2' })).toEqual(['b', 'c', 'local.txt']);
  });

  it('gets nothing from a repeated delivery whose commit a person has amended', async () => {
    const { work, asPerson } = openScene();
    const first = await work(['t'], { b: '1', junk: 'x' });
    await first.pushTo('topic');
    const theirs = asPerson('topic', ({ git }) => [git('rm', 'junk'), git('commit', '--amend', '--no-edit')]);
    expect(await first.pushTo('topic')).toBe(theirs);
  });

  it('is not mistaken for a branch whose name ends like its own', async () => {
    const { origin, work, subjects } = openScene();
    origin.git('branch', 'a/refs/heads/topic');
    await (await work(['t'], { 'b.txt': '1' })).pushTo('topic');
    expect(subjects('topic')).toEqual(['Do t']);
  });
});
