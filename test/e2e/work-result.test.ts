/** @module-tag slow */
// What is in an attempt's result, what stands beside it, and what the task is told.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { startHub, startSidecar, type TestHub, type TestSidecar } from '../support/index.js';
import { warningCodes } from './fixtures/agent-tasks.js';
import { applyPatch, createRepository } from './fixtures/repository.js';
import { filesIn, followWarning, gate, patchOf, script, untilPatchHas, warningOf } from './fixtures/work.js';

const FILES = { 'a.txt': 'a\n', 'b.txt': 'b\n' };
/** Someone else's commit on the repository's own branch. */
const moveOn = (repo, edit = 'echo theirs > theirs.txt') =>
  `(cd ${repo.path}; ${edit}; git add .; git -c user.name=T -c user.email=t@localhost commit -qm Theirs)`;

let hub: TestHub;
let sidecar: TestSidecar;

const runIn = (repo, command: string, workspace = {}, fields = {}) =>
  hub.run({ command: `set -e; ${command}`, workspace: { repo: repo.path, ...workspace }, max_retries: 0, ...fields });

beforeAll(async () => {
  hub = await startHub();
  sidecar = await startSidecar(hub, { slots: 8, checkpoint_interval: '200ms', runners: { script } });
});

describe('work that is not in the result', () => {
  it.each([
    ['a commit on another branch', 'git checkout -qb side; echo kept > a.txt; git commit -qam Side; git checkout -q -'],
    ['a commit on no branch', 'git checkout -q --detach; echo kept > a.txt; git commit -qam Loose; git checkout -q -'],
    ['a stash', 'echo kept > a.txt; git stash -q'],
  ])('is saved, and the warning gets it back: %s', async (_name, command) => {
    const repo = createRepository(FILES);
    const task = await runIn(repo, command);

    expect([task.status, warningCodes(task), await patchOf(hub, task.id)]).toEqual([
      'completed',
      ['work_set_aside'],
      '',
    ]);
    followWarning(hub, warningOf(task, 'work_set_aside'), repo.path);
    expect(repo.read('a.txt')).toBe('kept\n');
  });

  it("leaves a merge with markers out, and keeps the agent's other edits in", async () => {
    const repo = createRepository(FILES);
    const task = await runIn(
      repo,
      `echo mine > a.txt; git commit -qam Mine; ${moveOn(repo, 'echo theirs | tee a.txt > theirs.txt')}
       git pull -q --no-rebase origin trunk || echo edited > b.txt`,
    );

    const clone = await applyPatch(hub, task.id, repo);
    expect([clone.read('a.txt'), clone.read('b.txt')]).toEqual(['mine\n', 'edited\n']);
    expect(filesIn(await patchOf(hub, task.id))).toEqual(['a.txt', 'b.txt']);
    followWarning(hub, warningOf(task, 'work_set_aside'), repo.path);
    expect(repo.read('a.txt')).toMatch(/^<<<<<<< .*\nmine\n=======\ntheirs\n/);
  });

  it('survives the removal of .git, once a checkpoint has seen it', async () => {
    const repo = createRepository(FILES);
    const pause = gate();
    const command = `echo own > own; git add own; git commit -qm Own; echo kept > a.txt; git stash -q; ${pause.wait}; rm -rf .git; echo late > late`;
    const { id } = await hub.client.submit({ command, workspace: { repo: repo.path, push: true } });
    await expect
      .poll(async () => (await hub.client.attempts(id).all())[0]?.checkpoint?.work.asides.length, { timeout: 20_000 })
      .toBe(1);
    pause.open();
    const task = await hub.untilStatus(id, 'completed');

    expect(filesIn(await patchOf(hub, id))).toEqual(['late', 'own']);
    expect(repo.git('log', '--format=%s', '--skip=1', task.result.branch)).toBe('Own\nChange');
    followWarning(hub, warningOf(task, 'work_set_aside'), repo.path);
    expect(repo.read('a.txt')).toBe('kept\n');
  });

  it('includes the edits in a worktree inside the checkout, whose files stay out of the patch', async () => {
    const repo = createRepository(FILES);
    const task = await runIn(repo, 'git worktree add -q --detach .trees/x; echo kept > .trees/x/a.txt; git add -A');

    expect(await patchOf(hub, task.id)).toBe('');
    expect(followWarning(hub, warningOf(task, 'work_set_aside'), repo.path)).toContain('+kept');
  });
});

describe('an agent that takes in newer commits', () => {
  it.each([
    ['rebases', 'git pull -q --rebase origin trunk'],
    ['merges', 'git pull -q --no-rebase --no-edit origin trunk'],
    ['merges and does not commit', 'git pull -q --no-rebase --no-commit origin trunk'],
  ])('has a patch of its own changes on the new base when it %s', async (_name, update) => {
    const repo = createRepository(FILES);
    const task = await runIn(repo, `echo mine > a.txt; git commit -qam Mine; ${moveOn(repo)}; ${update}`, {
      push: true,
    });

    expect(task.result).toMatchObject({ base_commit: repo.git('rev-parse', 'trunk'), warnings: [] });
    expect(filesIn(await patchOf(hub, task.id))).toEqual(['a.txt']);
    expect(repo.git('log', '--format=%s', `${task.result.branch}..trunk`)).toBe('');
    expect(repo.git('log', '--format=%s', `trunk..${task.result.branch}`)).toContain('Mine');
  });

  it('keeps its base when it pushes its own commits, or amends the base', async () => {
    const repo = createRepository(FILES);
    const base = repo.commit({ 'c.txt': 'c\n' });
    for (const last of [
      'git commit -qam Mine; git push -q origin HEAD:refs/heads/mine',
      'git commit -qa --amend -m Mine',
    ]) {
      const task = await runIn(repo, `echo mine > a.txt; ${last}`);
      expect([task.result.base_commit, filesIn(await patchOf(hub, task.id))]).toEqual([base, ['a.txt']]);
    }
  });

  it('pushes no branch when nothing changed, or it only pulled', async () => {
    const repo = createRepository(FILES);
    for (const command of ['true', `${moveOn(repo)}; git pull -q origin trunk`]) {
      expect((await runIn(repo, command, { push: true })).result).toMatchObject({ branch: null, warnings: [] });
    }
    expect(repo.git('branch', '--list', 'muster/*')).toBe('');
  });
});

describe('a result that is too large', () => {
  it('arrives without its largest new paths, which are named and never read', async () => {
    const repo = createRepository(FILES);
    const task = await runIn(
      repo,
      `echo fix > a.txt; mkdir -p app/dist; echo new > app/main.js; truncate -s 500G sparse.img
       for n in $(seq 120); do truncate -s 500K app/dist/$n; done; touch changes.patch; pwd`,
      {},
      { artifacts: ['*.patch'] },
    );

    expect([task.status, warningCodes(task)]).toEqual([
      'completed',
      ['files_left_out', 'checkout_kept', 'artifact_skipped'],
    ]);
    expect(filesIn(await patchOf(hub, task.id))).toEqual(['a.txt', 'app/main.js', 'changes.patch']);
    expect(warningOf(task, 'files_left_out')).toMatch(/sparse\.img .*app\/dist\/ \(58\.6 MiB in 120 files\)/);
    expect(existsSync(join(task.result.output.trim(), 'sparse.img'))).toBe(true);
  });

  it('ends as partial_pass if it was committed, with its checkout kept and its branch pushed', {
    tags: ['slow'],
  }, async () => {
    const repo = createRepository(FILES);
    const task = await runIn(
      repo,
      `head -c 68000000 /dev/zero | tr '\\0' a > large; echo fix > a.txt; git add .; git commit -qm Large; pwd`,
      { push: true },
    );

    expect([task.status, warningCodes(task)]).toEqual(['partial_pass', ['commits_too_large', 'checkout_kept']]);
    expect(filesIn(await patchOf(hub, task.id))).toEqual(['a.txt']);
    expect(warningOf(task, 'checkout_kept')).toContain(task.result.output.trim());
    expect(repo.git('cat-file', '-s', `${task.result.branch}:large`)).toBe('68000000');
  });

  it('arrives without its history if only that is too large', { tags: ['slow'] }, async () => {
    const repo = createRepository(FILES);
    const commit = 'git -c core.compression=0 commit -qam';
    const task = await runIn(
      repo,
      `head -c 140000000 /dev/urandom > large; git add .; ${commit} Large; rm large; echo fix > a.txt; ${commit} Fix`,
    );

    expect([task.status, warningCodes(task)]).toEqual(['completed', ['history_left_out', 'checkout_kept']]);
    expect(filesIn(await patchOf(hub, task.id))).toEqual(['a.txt']);
  });

  it('keeps a new repository beside 15,000 new files', { tags: ['slow'] }, async () => {
    const repo = createRepository(FILES);
    const many = `mkdir many; cd many; seq -f '%g-${'x'.repeat(90)}' 15000 | xargs touch; cd ..`;
    const task = await runIn(repo, `git init -q inner; echo deep > inner/file; ${many}`);

    const files = filesIn(await patchOf(hub, task.id));
    expect([warningCodes(task), files.length, files[0]]).toEqual([[], 15_001, 'inner/file']);
  });
});

it("delivers although the task has removed Muster's files beside its checkout", async () => {
  const pause = gate();
  const command = `echo marker > a.txt; ${pause.wait}; rm -rf ../vault.git ../*.json`;
  const { id } = await hub.client.submit({ command, workspace: { repo: createRepository(FILES).path } });
  await untilPatchHas(hub, id, '+marker');
  pause.open();
  expect(await hub.client.wait(id)).toMatchObject({ status: 'completed', result: { warnings: [] } });
});

it('ends as partial_pass when the checkout has been moved away', async () => {
  const task = await runIn(createRepository(FILES), 'echo work > a.txt; mv "$PWD" ../moved');
  expect([task.status, warningOf(task, 'work_not_saved')]).toEqual([
    'partial_pass',
    expect.stringContaining('is gone'),
  ]);
});

it("leaves out tools' by-products unless they were added, and keeps a name that is not UTF-8", async () => {
  const repo = createRepository(FILES);
  const task = await runIn(
    repo,
    `mkdir __pycache__ .claude; touch __pycache__/m.pyc .claude/settings.local.json a.txt.orig .a.txt.swp alone.orig b.txt.rej
     git add b.txt.rej; echo x > "$(printf 'caf\\351')"`,
  );

  expect(filesIn(await patchOf(hub, task.id))).toEqual(['alone.orig', 'b.txt.rej']);
  expect(await patchOf(hub, task.id)).toContain('caf\\351');
});

describe("setup's files", () => {
  const fields = { setup: ['echo s | tee lock a.txt > both'], verify: ['echo r > report; echo formatted >> b.txt'] };
  const work = 'echo mine >> both; echo mine > b.txt';

  it('are in the patch, with a warning', async () => {
    const task = await runIn(createRepository(FILES), work, {}, fields);
    expect(filesIn(await patchOf(hub, task.id))).toEqual(['a.txt', 'b.txt', 'both', 'lock', 'report']);
    expect(warningOf(task, 'setup_changed_files')).toContain('wrote: a.txt, lock, report.');
  });

  it.each([work, `${work}; git add -A; git commit -qm All`])(
    'are dropped on request, unless the agent changed them: %s',
    async (command) => {
      const repo = createRepository(FILES);
      const task = await runIn(repo, command, { setup_changes: 'drop' }, fields);

      expect([warningCodes(task), filesIn(await patchOf(hub, task.id))]).toEqual([[], ['b.txt', 'both']]);
      expect((await applyPatch(hub, task.id, repo)).read('b.txt')).toBe('mine\nformatted\n');
    },
  );
});

describe('a known secret', () => {
  const env = { NPM_TOKEN: 'npm-0123456789' };

  it.each([
    ['.npmrc', 'echo fix > a.txt', ['echo "token=$NPM_TOKEN" > .npmrc']],
    [
      'key.bin',
      `printf '\\0%s' $NPM_TOKEN > key.bin; git add .; git commit -qm Oops; git rm -q key.bin; echo fix > a.txt`,
      [],
    ],
    ["a file's name", 'touch $NPM_TOKEN', []],
    ["a commit's message or author", 'echo fix > a.txt; git -c user.name=$NPM_TOKEN commit -qam Fix', []],
    ["a commit's message or author", 'echo fix > a.txt; git commit -qam "Use $NPM_TOKEN"', []],
  ])('in %s is not pushed', async (place, command, setup) => {
    const repo = createRepository(FILES);
    const task = await runIn(repo, command, { push: true }, { env, setup });

    expect(warningOf(task, 'push_failed')).toContain(`is in ${place}.`);
    expect([task.result.branch, repo.git('branch', '--list', 'muster/*')]).toEqual([null, '']);
  });

  it('that the repository already has, or that is dropped, is no obstacle', async () => {
    const repo = createRepository({ [env.NPM_TOKEN]: `${env.NPM_TOKEN}\n` });
    const setup = ['echo "$NPM_TOKEN" > .npmrc'];
    const task = await runIn(repo, 'echo fix >> $NPM_TOKEN', { push: true, setup_changes: 'drop' }, { env, setup });
    expect(repo.git('ls-tree', '--name-only', task.result.branch)).toBe(env.NPM_TOKEN);
  });
});

it("never touches the agent's repository or files while it takes checkpoints", async () => {
  const pause = gate();
  const state = `find . -type f -printf '%p %s %T@\\n' | sort | cksum`;
  const command = `echo 1 > staged; git add staged; git init -q inner; echo marker > inner/new; ${state}; ${pause.wait}; ${state}`;
  const { id } = await hub.client.submit({ command, workspace: { repo: createRepository(FILES).path } });
  await pause.reached();
  await expect.poll(() => patchOf(hub, id), { timeout: 20_000 }).toContain('+marker');
  pause.open();

  const [before, after] = (await hub.untilStatus(id, 'completed')).result.output.trim().split('\n');
  expect(after).toBe(before);
  expect(readdirSync(join(sidecar.dataDir, 'attempts')).filter((name) => name.startsWith(id))).toEqual([]);
});
