/** @module-tag slow */
import { beforeAll, describe, expect, it } from 'vitest';
import { startHub, startSidecar, type TestHub } from '../support/index.js';
import { warningCodes } from './fixtures/agent-tasks.js';
import { applyPatch, createRepository } from './fixtures/repository.js';
import { asAgent, filesIn, followWarning, gate, patchOf, script, warningOf } from './fixtures/work.js';

let hub: TestHub;

beforeAll(async () => {
  hub = await startHub();
  await Promise.all(['one', 'two', 'three'].map((name) => startSidecar(hub, { name, runners: { script } })));
});

/** The tasks by name, once all have ended. */
async function runBatch(repo, tasks, workspace = {}) {
  const defaults = { workspace: { repo: repo.path, ...workspace }, max_retries: 0 };
  const { task_ids } = await hub.client.submitBatch({ defaults, tasks });
  const ended = await Promise.all(task_ids.map((id) => hub.client.wait(id)));
  return Object.fromEntries(ended.map((task, index) => [tasks[index].name, task]));
}

it('plans, implements and reviews on three sidecars that share no disk, with no push', async () => {
  const repo = createRepository({ 'app.js': 'old\n' });
  const { review } = await runBatch(repo, [
    {
      name: 'review',
      starts_from: ['implement'],
      requires: ['agent:three'],
      ...asAgent('cat app.js > REVIEW.md; cat - $MUSTER_TASK_FILE'),
    },
    {
      name: 'implement',
      follow_up_of: 'plan',
      requires: ['agent:two'],
      env: { SCRIPT: 'cp PLAN.md app.js; git commit -qam Implement; echo built' },
    },
    { name: 'plan', requires: ['agent:one'], ...asAgent('echo planned > PLAN.md') },
  ]);

  expect(review.result.output).toMatch(/The work of "implement" is committed.*"name":"implement".*built/s);
  const clone = await applyPatch(hub, review.id, repo);
  expect(['PLAN.md', 'app.js', 'REVIEW.md'].map((name) => clone.read(name))).toEqual(Array(3).fill('planned\n'));
  expect(repo.git('for-each-ref', '--format=%(refname)')).toBe('refs/heads/trunk');
});

it("merges a diamond, with its root's work once", async () => {
  const repo = createRepository({ list: '' });
  const { last } = await runBatch(repo, [
    { name: 'root', command: 'seq 9 >> list' },
    { name: 'left', starts_from: ['root'], command: 'sed -i s/1/left/ list' },
    { name: 'right', starts_from: ['root'], command: 'sed -i s/9/right/ list; git commit -qam Right' },
    { name: 'last', starts_from: ['left', 'right'], command: 'xargs < list; git log --format=%s | grep -c ^root' },
  ]);
  expect(last.result).toMatchObject({ output: 'left 2 3 4 5 6 7 8 right\n1\n', warnings: [] });
});

it("merges work from several branches in either order, with none of those branches' other commits", async () => {
  const repo = createRepository({ a: '' });
  repo.git('checkout', '-b', 'other');
  repo.commit({ unreleased: '' });
  repo.git('checkout', 'trunk');
  const on = (ref) => ({ workspace: { repo: repo.path, ref } });
  const { one, two, last } = await runBatch(repo, [
    { name: 'here', command: 'touch here' },
    { name: 'root', command: 'echo root > root', ...on('other') },
    { name: 'one', starts_from: ['here', 'root'], command: 'ls; echo more >> root', ...on('trunk') },
    { name: 'two', starts_from: ['root', 'here'], command: 'ls', ...on('trunk') },
    { name: 'last', starts_from: ['one', 'two'], command: 'cat root' },
  ]);
  expect([one, two, last].map(({ result }) => result?.output)).toEqual([
    'a\nhere\nroot\n',
    'a\nhere\nroot\n',
    'root\nmore\n',
  ]);
});

describe('a conflict', () => {
  const sides = ['left', 'right', 'third'].map((name) => ({ name, command: `echo ${name} | tee ${name} > shared` }));
  const starts_from = ['left', 'right', 'third'];

  it('is resolved by an agent that only edits, ends one that leaves markers as partial_pass, and fails a command', async () => {
    const repo = createRepository({ shared: 'base\n' });
    const { resolves, leaves, command } = await runBatch(
      repo,
      [
        ...sides,
        { name: 'resolves', starts_from, ...asAgent(`cat; sed -i '/^[<=>]/d' shared`) },
        { name: 'leaves', starts_from, ...asAgent('git commit --allow-empty -m Done') },
        { name: 'command', starts_from, command: 'echo ran' },
      ],
      { push: true },
    );

    expect(resolves).toMatchObject({
      status: 'completed',
      result: { warnings: [], output: expect.stringContaining('conflicts in: shared.') },
    });
    const { branch } = resolves.result;
    expect(repo.git('show', `${branch}:shared`)).toBe('left\nright\nthird');
    expect(repo.git('log', '-1', '--format=%P', branch).split(' ')).toHaveLength(3);
    expect(repo.git('log', '-p', '-m', branch)).not.toContain('<<<<<<<');
    expect([leaves.status, warningCodes(leaves)]).toEqual(['partial_pass', ['merge_conflict', 'no_changes']]);
    expect(command).toMatchObject({ status: 'failed', assignment_generation: 1, failure: { code: 'merge_conflict' } });

    const mended = await hub.run({ follow_up_of: leaves.id, env: { SCRIPT: 'cat; echo all > shared' } });
    expect(mended).toMatchObject({
      status: 'completed',
      result: { output: expect.stringContaining('conflicts in: shared.') },
    });
  });

  it("is judged by the merge's own markers, also with no .git", async () => {
    const fixture = `echo all > shared; printf '<<<<<<< ours\\n>>>>>>> theirs\\n' | tee fixture`;
    const { removes, adds } = await runBatch(createRepository({ shared: 'base\n' }), [
      ...sides.slice(0, 2),
      { name: 'removes', starts_from: ['left', 'right'], ...asAgent('rm -rf .git') },
      { name: 'adds', starts_from: ['left', 'right'], ...asAgent(fixture) },
    ]);
    expect([removes.status, adds.status]).toEqual(['partial_pass', 'completed']);
  });

  it('that can have no markers is warned of if the agent leaves it, also in a later attempt', async () => {
    const repo = createRepository({ shared: 'base\n' });
    const { last } = await runBatch(repo, [
      { name: 'edits', command: 'echo more >> shared' },
      { name: 'removes', command: 'rm shared' },
      {
        name: 'last',
        starts_from: ['edits', 'removes'],
        ...asAgent('cat'),
        verify: ['[ $MUSTER_GENERATION = 2 ]'],
        max_iterations: 1,
      },
    ]);
    await hub.client.retry(last.id);
    const again = await hub.untilStatus(last.id, 'completed');
    expect(again.result.output).toContain('conflicts in: shared.');
    expect(warningOf(again, 'conflict_untouched')).toContain('in shared,');
  });
});

describe('a follow-up', () => {
  const first = (repo, workspace = {}) =>
    hub.run({ command: 'echo mine > mine', workspace: { repo: repo.path, ...workspace } });

  it("with a ref of its own is merged onto that ref's present tip, and still pushes", async () => {
    const repo = createRepository({ a: '' });
    const { id } = await first(repo, { push: true });
    const tip = repo.commit({ theirs: 'theirs\n' });
    const task = await hub.run({
      follow_up_of: id,
      command: 'cat mine theirs',
      workspace: { repo: repo.path, ref: 'trunk' },
    });

    expect(task.result).toMatchObject({ output: 'mine\ntheirs\n', base_commit: tip, branch: `muster/${task.id}` });
    expect(filesIn(await patchOf(hub, task.id))).toEqual(['mine']);
  });

  it("onto another branch brings the work, and not the first branch's other commits", async () => {
    const repo = createRepository({ a: '' });
    repo.git('branch', 'release');
    repo.commit({ unreleased: '' });
    const { id } = await first(repo);
    const task = await hub.run({ follow_up_of: id, command: 'ls', workspace: { repo: repo.path, ref: 'release' } });
    expect(task.result.output).toBe('a\nmine\n');
  });

  it('has the patch applied to the ref, with a warning, once a force-push has removed the base', async () => {
    const repo = createRepository({ a: '' });
    const { id } = await first(repo);
    repo.git('commit', '--amend', '--message', 'Rewritten');
    const task = await hub.run({ follow_up_of: id, command: 'cat mine' });

    expect(task.result).toMatchObject({ output: 'mine\n', base_commit: repo.git('rev-parse', 'HEAD') });
    expect(warningCodes(task)).toEqual(['base_replaced']);
  });

  it.each(['git checkout -qb fix origin/trunk', 'git reset -q --hard origin/trunk'])(
    'that leaves the earlier work behind is warned of it: %s',
    async (leave) => {
      const repo = createRepository({ a: '' });
      const task = await hub.run({ follow_up_of: (await first(repo)).id, command: `${leave}; echo x > x` });

      expect(warningCodes(task)).toEqual(['work_set_aside']);
      followWarning(hub, warningOf(task, 'work_set_aside'), repo.path);
      expect(repo.read('mine')).toBe('mine\n');
    },
  );

  it('of work that did not all arrive is warned of that', async () => {
    const lost = await hub.run({
      command: 'touch a',
      workspace: { repo: createRepository({ b: '' }).path },
      verify: ['mv "$PWD" ../moved'],
    });
    expect(warningCodes(await hub.run({ follow_up_of: lost.id, command: 'test -e a', verify: [] }))).toEqual([
      'start_incomplete',
    ]);
  });

  it('right after a cancel starts from the cancelled work', async () => {
    const pause = gate();
    const command = `trap 'sleep 0.5; echo last >> mine; exit' TERM; echo mine > mine; ${pause.wait}`;
    const { id } = await hub.client.submit({ command, workspace: { repo: createRepository({ a: '' }).path } });
    await pause.reached();
    await hub.client.cancel(id);
    expect((await hub.run({ follow_up_of: id, command: 'cat mine' })).result.output).toBe('mine\nlast\n');
  });
});
