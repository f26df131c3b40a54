/** @module-tag slow */
// Unusual things to do in a checkout, and what must be in the result or be warned of after each.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { warningsOn } from '../../sidecar/src/steps/work-warnings.js';
import { hasWorkToPush } from '../../sidecar/src/workspace/push.js';
import { createRepository } from '../e2e/fixtures/repository.js';
import { filesIn } from '../e2e/fixtures/work.js';
import { findTool, tempDir, tempFile } from '../support/index.js';
import { openBench } from './bench.js';

const SETTINGS = '[user]\nname = Agent\nemail = agent@localhost\n[protocol "file"]\nallow = always\n';
const LFS = 'git lfs install --local; git lfs track "*.bin"';

/** `prepare` runs in the repository, with a second one at $LIBRARY. `setup` and `work` run in the checkout. */
async function resultOf(work: string, { prepare = 'true', setup = '', settings = '', workspace = {} } = {}) {
  const { access, attempt } = openBench();
  tempFile('.gitconfig', SETTINGS + settings, access.env.HOME);
  const origin = createRepository({ a: 'a\n', b: 'b\n' });
  const env = { ...access.env, ORIGIN: origin.path, LIBRARY: createRepository({ lib: 'lib\n' }).path };
  const sh = (text, cwd) => execFileSync('sh', ['-ec', text], { cwd, env, stdio: 'pipe' });
  sh(prepare, origin.path);
  const { ref, checkout, recorder, record } = await attempt(
    origin.path,
    { task_id: 't', generation: 1 },
    undefined,
    workspace,
  );
  if (setup) {
    await recorder.toolsBegin(access);
    sh(setup, checkout.folder);
    await recorder.toolsEnd(access, 'setup');
  }
  sh(work, checkout.folder);
  const recording = await record(true);
  const patch = readFileSync(recording.files.patch, 'utf8');
  const findings = warningsOn(ref, {
    ...recording,
    hasBundle: true,
    dropsToolFiles: workspace.setup_changes === 'drop',
  });
  const around = recorder.surroundings(access);
  return {
    patch,
    outcome: {
      files: filesIn(patch),
      warnings: findings.map(({ code, isOnlyHere }) => (isOnlyHere ? `${code}, kept` : code)),
    },
    aside: () => around.vault.git.run('show', `${recording.work.asides[0].commit}:changes.patch`),
    pushes: () => hasWorkToPush(around, recording.snapshot),
  };
}

it.each([
  [
    'hides edits from git',
    'git update-index --assume-unchanged a; git update-index --skip-worktree b; echo x | tee a > b',
    ['a', 'b'],
    [],
  ],
  [
    'narrows the checkout',
    'mkdir d; touch d/f; git add d; git commit -m D; git sparse-checkout set other',
    ['d/f'],
    [],
  ],
  ['sets a mode in the index alone', 'git update-index --chmod=+x b; git commit -m Mode', ['b'], []],
  ['applies its stash and keeps it', 'echo x > a; touch new; git stash -u; git stash apply', ['a', 'new'], []],
  [
    'moves its .git away, and stashes',
    'git init --separate-git-dir ../moved; echo x > a; git stash',
    [],
    ['work_set_aside'],
  ],
  [
    'stashes in a nested clone',
    'git clone $LIBRARY in; cd in; echo x > lib; git stash',
    ['in/lib'],
    ['work_set_aside, kept'],
  ],
  [
    'writes a file that git refuses',
    `echo 'bad working-tree-encoding=UTF-16LE' > .git/info/attributes; printf odd > bad; echo x > a`,
    ['a'],
    ['patch_incomplete, kept'],
  ],
  [
    'stops at a binary conflict',
    `git checkout -b s; printf '\\0s' > a; git commit -am S; git checkout -; printf '\\0m' > a; git commit -am M; ! git merge s`,
    ['a'],
    ['work_set_aside', 'work_set_aside'],
  ],
  [
    'pushes its commit and loses its reflog',
    'echo x > a; git commit -am X; git push origin HEAD; git reflog expire --expire=now --all',
    ['a'],
    [],
  ],
  [
    'fetches a pull request',
    'git -C $ORIGIN update-ref refs/pull/7/head $(git -C $ORIGIN commit-tree -m Pr $(git mktree < /dev/null)); git fetch origin pull/7/head:pr',
    [],
    [],
  ],
])('when the agent %s', async (_name, work, files, warnings) => {
  expect((await resultOf(work)).outcome).toEqual({ files, warnings });
});

it("sees edits and stashes whatever the machine's settings hide", async () => {
  const settings = '[core]\nignoreStat = true\n[i18n]\nlogOutputEncoding = UTF-16\n';
  const { outcome } = await resultOf('touch new; git stash -u; echo x > a', { settings });
  expect(outcome).toEqual({ files: ['a'], warnings: ['work_set_aside'] });
});

it('follows a ref that is no branch', async () => {
  const moveOn =
    'cd $ORIGIN; git checkout --detach; touch theirs; git add .; git commit -m Theirs; git update-ref refs/pull/7/head HEAD';
  const work = `echo x > a; git commit -am X; (${moveOn}); git pull --rebase origin refs/pull/7/head`;
  const { outcome } = await resultOf(work, {
    prepare: 'git update-ref refs/pull/7/head HEAD',
    workspace: { ref: 'refs/pull/7/head' },
  });
  expect(outcome.files).toEqual(['a']);
});

it.each([
  ['git commit --allow-empty -m Nothing', false],
  ['git merge --ff-only origin/ahead', true],
])('has something to push after "%s": %s', async (work, pushes) => {
  const prepare = 'git checkout -b ahead; touch more; git add .; git commit -m More; git checkout trunk';
  expect(await (await resultOf(work, { prepare })).pushes()).toBe(pushes);
});

describe("with setup's files dropped", () => {
  const workspace = { setup_changes: 'drop' };

  it("the agent's file arrives from a folder that setup made too large", async () => {
    const setup = 'mkdir gen; for n in $(seq 60); do truncate -s 900K gen/$n; done';
    expect((await resultOf('echo x > gen/mine', { setup, workspace })).outcome).toEqual({
      files: ['gen/mine'],
      warnings: [],
    });
  });

  it("the agent's file arrives from a folder that setup put in place of a file", async () => {
    expect((await resultOf('echo x > b/mine', { setup: 'rm b; mkdir b', workspace })).outcome.files).toEqual([
      'b',
      'b/mine',
    ]);
  });
});

describe('a submodule', () => {
  const options = { prepare: 'git submodule add $LIBRARY sub; git commit -m Sub', workspace: { submodules: true } };
  const commit = '(cd sub; echo x > lib; git commit -am Inner)';

  it.each([
    `${commit}; git commit -am Bump; git submodule deinit sub`,
    `${commit}; git -C sub checkout HEAD~`,
    'rm -rf .git',
  ])('keeps the checkout, and is not pointed at a commit that nobody has: %s', async (work) => {
    expect((await resultOf(work, options)).outcome).toEqual({ files: [], warnings: ['work_set_aside, kept'] });
  });

  it('may be replaced by a file', async () => {
    expect((await resultOf('rm -rf sub; echo precious > sub', options)).patch).toContain('+precious');
  });

  it.skipIf(!findTool('lfs'))('has the content of its LFS files in its patch', async () => {
    const { aside } = await resultOf(`cd sub; ${LFS}; echo precious > n.bin`, options);
    expect(await aside()).toContain('+precious');
  });
});

describe.skipIf(!findTool('lfs'))('LFS content', () => {
  it('is found wherever the machine keeps it', async () => {
    const { patch } = await resultOf(`${LFS}; echo precious > n.bin`, { settings: `[lfs]\nstorage = ${tempDir()}\n` });
    expect(patch).toContain('+precious');
  });

  it('that is nowhere is warned of', async () => {
    const { outcome } = await resultOf(
      `${LFS}; echo precious > n.bin; touch -d yesterday n.bin; git add .; git commit -m N; rm -r .git/lfs/objects/*`,
    );
    expect(outcome.warnings).toEqual(['lfs_missing, kept']);
  });
});
