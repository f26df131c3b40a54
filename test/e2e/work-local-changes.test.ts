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
  const undone = await run(clone, 'git reset -q --hard origin/trunk');
  expect(warningCodes(undone)).toContain('work_set_aside');
  expect(origin.git('branch', '--list', 'muster/*')).toBe('');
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
