/** @module-tag slow */
import { readFileSync, renameSync, rmSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { describeStores, startHub, startSidecar, type TestHub, tempFile } from '../support/index.js';
import { warningCodes } from './fixtures/agent-tasks.js';
import { originAndClone } from './fixtures/clones.js';
import { openRepository } from './fixtures/repository.js';
import { filesIn, patchOf, script } from './fixtures/work.js';

let hub: TestHub;
beforeAll(async () => {
  hub = await startHub();
  await Promise.all(['one', 'two'].map((name) => startSidecar(hub, { name, runners: { script } })));
});

/** A clone with an unpushed commit, a staged edit, an unstaged one, a deleted test, a new file and an ignored one. */
function midWork(...initFlags: string[]) {
  const files = {
    'src/a': 'old\n',
    b: 'old\n',
    'old.test.js': 'it("a", () => expect(1));\n',
    '.gitignore': 'secret\n',
  };
  const { origin, clone } = originAndClone(files, ...initFlags);
  clone.commit({ committed: 'unpushed\n' });
  tempFile('b', 'staged\n', clone.path);
  clone.git('add', 'b');
  for (const [name, text] of Object.entries({ 'src/a': 'edited\n', new: 'untracked\n', secret: 'ignored\n' })) {
    tempFile(name, text, clone.path);
  }
  rmSync(join(clone.path, 'old.test.js'));
  return { origin, clone };
}

const send = (clone, args: string[], to = hub) =>
  to.cli(['submit', '--json', '--local-changes', '--runner', 'script', ...args, 'Work.'], {
    cwd: join(clone.path, 'src'),
  });

async function submitted(ran) {
  expect(ran.code, ran.stderr).toBe(0);
  return JSON.parse(ran.stdout).id;
}
const run = async (clone, SCRIPT: string, ...args: string[]) =>
  hub.client.wait(await submitted(await send(clone, ['--env', `SCRIPT=${SCRIPT}`, ...args])));
const followUp = (task, SCRIPT: string, fields = {}) => hub.run({ follow_up_of: task.id, env: { SCRIPT }, ...fields });

describeStores('local changes', (store) => {
  it.each(['sha1', 'sha256'])(
    'reach a sidecar through the hub alone, and stay out of the patch (%s)',
    async (format) => {
      const own = await startHub(await store.settings());
      const { origin, clone } = midWork(`--object-format=${format}`);
      const stateOf = () => [
        readFileSync(join(clone.path, '.git/index')),
        clone.git('for-each-ref'),
        clone.git('rev-parse', 'HEAD'),
      ];
      const before = stateOf();
      const SCRIPT = 'cat committed b src/a new; ls secret old.test.js 2>&-; git status -s; echo agent >> src/a';
      const ran = await send(clone, ['--env', `SCRIPT=${SCRIPT}`], own);
      expect(ran.stderr).toContain(
        '1 unpushed commit; uncommitted edits to b, old.test.js, src/a; 1 untracked file (new)',
      );
      expect(stateOf()).toEqual(before);
      renameSync(clone.path, `${clone.path}-away`);
      await own.restart();
      await startSidecar(own, { runners: { script } });

      const task = await own.client.wait(await submitted(ran));
      renameSync(`${clone.path}-away`, clone.path);
      expect(task.result).toMatchObject({
        output: 'unpushed\nstaged\nedited\nuntracked\n',
        warnings: [],
        changes: { paths: ['src/a'] },
      });
      expect([task.result.base_commit, task.result.own_changes]).toEqual([origin.git('rev-parse', 'HEAD'), undefined]);
      clone.apply(Buffer.from(await patchOf(own, task.id)));
      expect(clone.read('src/a')).toBe('edited\nagent\n');
    },
  );
});

it('stay out of the patch of a later attempt and of a follow-up, on any sidecar', async () => {
  const { clone } = midWork();
  const SCRIPT = 'cat new; test -e first || { touch first; git add .; git commit -qm First; sleep 60; }';
  const first = await run(clone, SCRIPT, '--timeout', '5s', '--requires', 'agent:one');
  expect(first).toMatchObject({ status: 'completed', assignment_generation: 2, result: { output: 'untracked\n' } });
  const second = await followUp(first, 'tee second < new', { requires: ['agent:two'], timeout: '1m' });

  expect(second.result).toMatchObject({ warnings: [], changes: { paths: ['first', 'second'] } });
  expect(filesIn((await hub.cli(['diff', second.id, '--own'])).stdout)).toEqual(['second']);
  expect((await hub.cli(['diff', first.id, '--own'])).stdout).toBe(await patchOf(hub, first.id));
});

it('reach a follow-up of a task that saved nothing', async () => {
  const { clone } = midWork();
  const id = await submitted(await send(clone, ['--delay', '1h']));
  await hub.client.cancel(id);
  expect((await followUp({ id }, 'cp new copy')).result.changes.paths).toEqual(['copy']);
});

it('stay where they were made, unless a ref asks for a merge, and then leave out what main gained', async () => {
  const { origin, clone } = midWork();
  const tip = origin.commit({ theirs: 'newer\n' });
  const stayed = await run(clone, 'test ! -e theirs && echo agent >> new');
  const merged = await run(clone, 'cat theirs new > both', '--ref', 'trunk');
  const caughtUp = await followUp(stayed, 'false', { catch_up: true, verify: ['test -e theirs'] });

  expect(stayed.status).toBe('completed');
  expect(merged.result).toMatchObject({ base_commit: tip, changes: { paths: ['both'], insertions: 2 } });
  expect(caughtUp.result).toMatchObject({ base_commit: tip, warnings: [], changes: { paths: ['new'], insertions: 1 } });
});

it('are no work of the agent, for the guards, the warnings and the push', async () => {
  const { origin, clone } = midWork();
  const idle = await run(clone, 'git diff --quiet $MUSTER_BASE_COMMIT && echo same', '--push', '--protect', 'b');
  expect([idle.status, warningCodes(idle), idle.result.branch]).toEqual(['completed', ['no_changes'], null]);
  expect(origin.git('branch', '--list', 'muster/*')).toBe('');
});

const NINE_LINES = 'one\n2\n3\n4\n5\n6\n7\n8\nnine\n';

/** A clone whose only change is to the first line of `b`. */
function withDraft() {
  const { origin, clone } = originAndClone({ 'src/a': 'old\n', b: NINE_LINES });
  const write = (first: string) => tempFile('b', NINE_LINES.replace('one', first), clone.path);
  write('draft');
  async function resend(task, SCRIPT: string) {
    const args = ['follow-up', task.id, '--json', '--local-changes', '--env', `SCRIPT=${SCRIPT}`, 'More.'];
    return hub.client.wait(await submitted(await hub.cli(args, { cwd: clone.path })));
  }
  return { origin, clone, write, resend };
}

it('that are sent with a follow-up take the place of the earlier ones, even if there are none now', async () => {
  const { clone, write, resend } = withDraft();
  const junk = tempFile('junk', '', clone.path);
  const first = await run(clone, 'echo agent >> src/a');
  write('better');
  rmSync(junk);
  const second = await resend(first, 'head -1 b; ls; echo more > second');
  write('one');
  const third = await resend(second, 'head -1 b; tail -1 src/a; echo more > third');

  expect(second.result).toMatchObject({
    output: 'better\nb\nsrc\n',
    warnings: [],
    changes: { paths: ['second', 'src/a'] },
  });
  expect(third.result).toMatchObject({ output: 'one\nagent\n', warnings: [], changes: { files: 3, deletions: 0 } });
});

it('that hold the applied work, touched up, are all that a follow-up starts from', async () => {
  const { clone, resend } = withDraft();
  const first = await run(clone, 'seq 9 > made; seq 3 >> src/a');
  expect((await hub.cli(['apply', first.id], { cwd: clone.path })).code).toBe(0);
  tempFile('src/a', 'old\n1\ntouched up\n3\n', clone.path);
  const second = await resend(first, 'cat src/a; rm made');

  expect(second.result).toMatchObject({
    output: 'old\n1\ntouched up\n3\n',
    warnings: [],
    changes: { paths: ['made'] },
  });
  expect((await hub.cli(['apply', second.id], { cwd: clone.path })).code).toBe(0);
  expect([clone.read('src/a'), clone.git('status', '--short', 'made')]).toEqual(['old\n1\ntouched up\n3\n', '']);
});

it('that hold the applied work begin a thread of their own, which says what it lacks', async () => {
  const { origin, clone, resend } = withDraft();
  const first = await run(clone, 'echo agent | tee -a src/a');
  await hub.cli(['apply', first.id], { cwd: clone.path });
  const second = await resend(first, 'echo more | tee second');
  const third = await followUp(second, 'echo more | tee third');
  await hub.client.review(third.id, { verdict: 'accepted' });

  expect((await hub.client.thread(third.id).all()).map(({ id }) => id)).toEqual([second.id, third.id]);
  expect((await hub.client.toReview({ id: first.id }).all()).length).toBe(1);
  const elsewhere = await hub.cli(['apply', third.id], { cwd: origin.path });
  expect(elsewhere.stderr).toContain(`builds on that of ${first.id.slice(-8)}, and does not include it`);
});

it('are refused while the checkout has one step and lacks the next, and a common line is no sign of either', async () => {
  const { clone, resend } = withDraft();
  const first = await run(clone, "printf 'function f\\nreturn null\\n' | tee -a src/a");
  await hub.cli(['apply', first.id], { cwd: clone.path });
  const second = await followUp(first, 'echo more | tee second');
  const refused = await hub.cli(['follow-up', second.id, '--local-changes', 'More.'], { cwd: clone.path });
  expect(refused).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`run muster apply ${second.id.slice(-8)} first`),
  });

  tempFile('src/a', 'function g\nreturn null\nold\n', clone.path);
  expect((await resend(first, 'cat src/a')).result.output).toBe(
    'function g\nreturn null\nold\nfunction f\nreturn null\n',
  );
});

it('give way to what the user has pushed since, and fresh ones that conflict cost nothing', async () => {
  const { origin, clone } = withDraft();
  const first = await run(clone, 'sed -i s/nine/agent/ b');
  origin.commit({ b: NINE_LINES.replace('one', 'final') });
  const caughtUp = await followUp(first, 'false', { catch_up: true });

  expect([caughtUp.status, warningCodes(caughtUp), caughtUp.attention]).toEqual([
    'completed',
    ['local_changes_outdated'],
    ['local_changes_outdated'],
  ]);
  origin.apply(Buffer.from(await patchOf(hub, caughtUp.id)));
  expect(origin.read('b')).toBe(NINE_LINES.replace('one', 'final').replace('nine', 'agent'));
  const refused = await run(clone, 'echo paid', '--ref', 'trunk');
  expect([refused.failure.code, refused.result]).toEqual(['merge_conflict', null]);
});

it.each(['--rebase', '--no-rebase --no-edit'])(
  'stay apart from what the agent pulls with %s, in the same file',
  async (how) => {
    const { origin, clone } = withDraft();
    origin.commit({ b: NINE_LINES.replace('nine', 'theirs'), other: '' });
    const task = await run(clone, `git pull -q ${how} origin trunk; echo agent | tee mine`, '--protect', 'b');
    expect(task).toMatchObject({ status: 'completed', result: { warnings: [], changes: { paths: ['mine'] } } });
  },
);

it('are not undone by the patch of an agent that goes back behind them', async () => {
  const { clone } = midWork();
  const task = await run(clone, 'git checkout -qb fix origin/trunk; echo agent | tee mine', '--protect', 'b');
  expect([task.attention, task.result.changes.paths]).toEqual([expect.arrayContaining(['start_incomplete']), ['mine']]);
  expect((await hub.cli(['apply', task.id], { cwd: clone.path })).code).toBe(0);
  expect(['new', 'src/a', 'mine'].map((name) => clone.read(name))).toEqual(['untracked\n', 'edited\n', 'agent\n']);
});

it('are the same request when they are sent again, and go with each first task of a file', async () => {
  const { clone } = midWork();
  const again = async () => submitted(await send(clone, ['--idempotency-key', clone.path]));
  expect(await again()).toBe(await again());
  const tasks = [
    { name: 'a', command: 'cp new a' },
    { starts_from: ['a'], command: 'cat a committed > c' },
  ];
  const file = tempFile('tasks.json', JSON.stringify(tasks));
  const { stdout } = await hub.cli(['submit', '--json', '--local-changes', '-f', file], { cwd: clone.path });
  const last = await hub.client.wait(JSON.parse(stdout).task_ids[1]);
  expect(last.result.changes).toMatchObject({ paths: ['a', 'c'], insertions: 3 });
});

it('leave out a nested repository, and say so', async () => {
  const { clone } = midWork();
  tempFile('inner/file', '', clone.path);
  openRepository(join(clone.path, 'inner')).git('init');
  const ran = await send(clone, ['--env', 'SCRIPT=test ! -e inner']);
  expect(ran.stderr).toContain('nested repository are left out: inner/');
  expect((await hub.client.wait(await submitted(ran))).status).toBe('completed');
});

it('are refused with the cause where they cannot be sent, or cannot be used', async () => {
  const { origin, clone } = midWork();
  const large = tempFile('dump.bin', '', clone.path);
  truncateSync(large, 49 * 1024 * 1024);
  expect((await send(clone, [])).stderr).toMatch(/past the limit of 48 MiB.*dump\.bin/);
  rmSync(large);
  const attributes = tempFile('.gitattributes', 'new filter=lfs\n', clone.path);
  expect((await send(clone, [])).stderr).toContain('files of Git LFS; push these first: new');
  rmSync(attributes);

  origin.git('commit', '--amend', '-m', 'Rewritten');
  origin.git('reflog', 'expire', '--expire=all', '--all');
  origin.git('gc', '--prune=now');
  expect((await run(clone, 'true')).failure).toMatchObject({
    code: 'invalid_task',
    message: expect.stringContaining('git fetch --prune'),
  });
  expect((await hub.cli(['run', '--local-changes', '--', 'true'])).stderr).toContain('needs a git repository');
});
