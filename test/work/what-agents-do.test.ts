/** @module-tag slow */
// Each edit adds a line that is found nowhere else, and no step throws one away. So every line must come back.
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { warningsOn } from '../../sidecar/src/steps/work-warnings.js';
import { createRepository } from '../e2e/fixtures/repository.js';
import { tempDir } from '../support/index.js';
import { openBench } from './bench.js';

const SEED = Number(process.env.WORK_SEED ?? 1);
const RUNS = Number(process.env.WORK_RUNS ?? 12);
const AS_TESTER = {
  GIT_EDITOR: 'true',
  GIT_CEILING_DIRECTORIES: '/',
  EMAIL: 'test@localhost',
  GIT_AUTHOR_NAME: 'Test',
  GIT_COMMITTER_NAME: 'Test',
};
const KEEP_BOTH_SIDES = `sed -i '/^[<=>]\\{7\\}/d' a b new; git add -A`;

/** Shell text for each step, given its number. A step that git refuses is simply over. */
const PLAIN = {
  edit: (n) => `echo mine-${n}. >> a`,
  editOther: (n) => `echo mine-${n}. >> b`,
  create: (n) => `mkdir -p d; echo mine-${n}. > d/${n}`,
  stage: () => 'git add -A',
  commit: (n) => `git add -A; git commit -m ${n}`,
  amend: () => 'git log -1 --format=%an | grep Agent && git commit -a --amend --no-edit',
};
const UPDATING = {
  rebase: () => 'git pull --rebase --autostash origin trunk',
  merge: () => 'git pull --no-rebase origin trunk',
  resolve: () => `${KEEP_BOTH_SIDES}; git rebase --continue || git commit --no-edit`,
};
const WANDERING = {
  branch: (n) => `git checkout -b side-${n}`,
  detach: () => 'git checkout --detach',
  goBack: () => 'git checkout -',
  goHome: () => 'git checkout muster/$TASK',
  mergeBack: () => 'git merge --no-edit -',
  stash: () => 'git stash',
  stashAll: () => 'git stash --include-untracked',
  pop: () => 'git stash pop',
  removeGit: () => 'rm -rf .git',
  initAgain: () => 'test -e .git || git init',
};
const STEPS = { ...PLAIN, ...UPDATING, ...WANDERING };
const AROUND = ['theyCommit', 'checkpoint', 'carryOn'];

const stepsOf = (names: string[]) => fc.array(fc.constantFrom(...names), { minLength: 6, maxLength: 20, size: 'max' });

function openWorld() {
  const { access, attempt } = openBench();
  let tasks = 0;
  const sh = (text, cwd, env = {}) =>
    spawnSync('sh', ['-c', text], { cwd, env: { ...access.env, ...AS_TESTER, ...env }, encoding: 'utf8' });

  async function play(steps: string[]) {
    const origin = createRepository({ a: 'a\n', b: 'b\n' });
    const task_id = `task-${++tasks}`;
    let current = await attempt(origin.path, { task_id, generation: 1 });
    const written: string[] = [];
    for (const [n, step] of steps.entries()) {
      if (step === 'theyCommit')
        sh(`echo theirs-${n}. >> ${n % 2 ? 'a' : 'new'}; git add .; git commit -m Theirs`, origin.path);
      // What only .git holds cannot outlive it unless a checkpoint came first.
      if (step === 'checkpoint' || step === 'removeGit') await current.record();
      if (step === 'carryOn')
        current = await attempt(
          origin.path,
          { task_id, generation: current.ref.generation + 1 },
          await current.record(),
        );
      const text = STEPS[step]?.(n);
      if (text) sh(text, current.checkout.folder, { TASK: task_id, GIT_AUTHOR_NAME: 'Agent' });
      if (text?.includes('mine-')) written.push(`mine-${n}.`);
    }
    const recording = await current.record(true);
    const warnings = warningsOn(current.ref, { ...recording, hasBundle: true, dropsToolFiles: false });
    return {
      origin,
      ref: current.ref,
      written,
      warnings,
      ...recording,
      patch: readFileSync(recording.files.patch, 'utf8'),
    };
  }

  /** The files as a person sees them after the patch, and after each warning's last command. */
  function recover({ origin, ref, work, files, warnings }) {
    const clone = tempDir();
    const reset = `git checkout -qf --detach ${work.base_commit} && git clean -qfd`;
    const show = 'grep -rh mine- --exclude-dir=.git . || true';
    const applied = sh(
      `git clone -q ${origin.path} . && ${reset} && git apply --allow-empty ${files.patch} && { ${show}; }`,
      clone,
    );
    expect([applied.status, applied.stderr]).toEqual([0, '']);
    if (work.bundle)
      sh(`git fetch ${files.bundle} 'refs/muster/*:refs/muster/${ref.task_id}.${ref.generation}/*'`, clone);
    const commands = warnings.map(({ message }) => /and then `(.*)`/.exec(message)?.[1]);
    return {
      result: applied.stdout,
      aside: commands.map((command) => sh(`${reset}; ${command}; ${show}`, clone).stdout).join(),
    };
  }
  return { play, recover };
}

const check = (names: string[], runs: number, test) =>
  fc.assert(fc.asyncProperty(stepsOf(names), test), {
    seed: SEED,
    // With a fraction, fast-check never stops.
    numRuns: Math.ceil(runs),
    endOnFailure: !process.env.WORK_SEED,
  });
const timeout = 10_000 * RUNS;

it('has every line in the result, or recovered by following a warning', { timeout }, async () => {
  const { play, recover } = openWorld();
  await check([...Object.keys(STEPS), ...AROUND, 'edit', 'commit', 'theyCommit'], RUNS, async (steps) => {
    const played = await play(steps);
    const { result, aside } = recover(played);
    expect(played.written.filter((line) => !(result + aside).includes(line))).toEqual([]);
  });
});

it('gives no warning for plain edits and commits', { timeout }, async () => {
  const { play, recover } = openWorld();
  await check([...Object.keys(PLAIN), ...AROUND], RUNS / 3, async (steps) => {
    const played = await play(steps);
    expect([played.warnings, recover(played).result.split('\n').slice(0, -1).sort()]).toEqual([
      [],
      played.written.sort(),
    ]);
  });
});

it("keeps other people's lines out of the patch, however the agent takes them in", { timeout }, async () => {
  const { play, recover } = openWorld();
  await check(['edit', 'commit', ...Object.keys(UPDATING), ...AROUND, 'theyCommit'], RUNS / 2, async (steps) => {
    const played = await play(steps);
    recover(played);
    expect(played.patch).not.toMatch(/^\+theirs-/m);
  });
});
