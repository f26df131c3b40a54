/** @module-tag slow */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { startHub, startSidecar, type TestHub, tempDir } from '../support/index.js';
import { warningCodes } from './fixtures/agent-tasks.js';
import { createRepository, type Repository } from './fixtures/repository.js';
import { asAgent, filesIn, patchOf, warningOf } from './fixtures/work.js';

const TEST = "test('adds', () => {\n  assert.equal(add(1, 2), 3);\n});\n";
const FILES = {
  'app.js': 'old\n',
  'test/add.test.js': TEST,
  'package.json': '{ "scripts": { "test": "node --test" } }\n',
  '.gitignore': 'dist/\n',
};

let hub: TestHub;
let repo: Repository;

const work = (SCRIPT: string, fields = {}) =>
  hub.run({ ...asAgent(SCRIPT), workspace: { repo: repo.path }, ...fields });
const followUp = (earlier, SCRIPT: string, fields = {}) =>
  hub.run({ ...asAgent(SCRIPT), follow_up_of: earlier.id, ...fields });
const verdicts = (task) => task.result.verification.rounds.map(({ checks }) => checks.map(({ verdict }) => verdict));
/** An agent that runs the command which the feedback gives it. */
const OBEY = `eval "$(sed -n 's/^To put the old ones back: //p')"`;

beforeAll(async () => {
  repo = createRepository(FILES);
  hub = await startHub();
  await startSidecar(hub, {
    runners: { script: { command: 'eval "$SCRIPT" | grep . || echo ok', circuit: false } },
  });
});

describe('what changed', () => {
  it('is counted as git counts it, committed or not', async () => {
    const task = await work(
      `printf 'a\\nb\\n' > app.js; git commit -qam x; git mv package.json 'pä ck.json'; printf '\\0' > bin`,
    );

    const changes = { files: 3, insertions: 2, deletions: 1, paths: ['app.js', 'bin', 'pä ck.json'] };
    expect(task.result.changes).toEqual(changes);
    expect((await hub.cli(['diff', '--stat', task.id])).stdout).toBe('app.js\nbin\npä ck.json\n3 files +2 -1\n');
    expect(JSON.parse((await hub.cli(['diff', '--stat', '--json', task.id])).stdout)).toEqual(changes);
  });

  it('counts every file and names the first thousand, and is null with no workspace', async () => {
    const { changes } = (await work('for n in $(seq 1200); do echo > f$n; done')).result;
    expect([changes.files, changes.insertions, changes.paths.length]).toEqual([1200, 1200, 1000]);
    expect((await hub.run({ command: 'true' })).result.changes).toBeNull();
  });

  it("tells a follow-up's own part from its patch", async () => {
    const { result } = await followUp(await work('echo new > app.js'), 'echo more > notes');
    expect([result.changes.paths, result.own_changes.paths]).toEqual([['app.js', 'notes'], ['notes']]);
  });

  it('gives setup, the runner and the checks MUSTER_BASE_COMMIT', async () => {
    const same = `test $MUSTER_BASE_COMMIT = ${repo.git('rev-parse', 'HEAD')}`;
    const task = await work(`${same} && echo same; git commit -q --allow-empty -m x`, {
      setup: [same],
      verify: [same],
    });
    expect([task.status, task.result.output]).toEqual(['completed', 'same\n']);
  });
});

describe('no_changes', () => {
  it.each([
    ['says that it is done', 'echo Done!', {}],
    ['commits nothing', 'git commit -q --allow-empty -m x; echo Done!', {}],
    ['undoes its edit', 'echo x > app.js; git commit -qam x; git revert -n HEAD; echo Done!', {}],
    ['leaves only what setup wrote', 'echo Done!', { setup: ['echo lock > lockfile'] }],
    ['leaves only what a check wrote', 'echo Done!', { verify: ['echo 90% > coverage'] }],
    ['writes only an ignored file', 'mkdir dist; touch dist/x; echo Done!', {}],
  ])('is given to an agent that %s', async (_what, SCRIPT, fields) => {
    const task = await work(SCRIPT, fields);
    expect([task.status, warningOf(task, 'no_changes')]).toEqual([
      'completed',
      'The agent changed no file. It said: "Done!"',
    ]);
  });

  it("is given to a step that adds nothing to the earlier step's work", async () => {
    const first = await work('echo new > app.js');
    const next = await hub.run({
      ...asAgent('echo Which one?'),
      starts_from: [first.id],
      setup: ['date +%N > app.js'],
    });
    expect(warningCodes(next)).toContain('no_changes');
  });

  it.each([
    ['a review', { ...asAgent('echo Fine'), protect: ['**'] }],
    ['an answer', { ...asAgent('echo {}'), output_schema: { type: 'object' } }],
    ['a command', { command: 'true' }],
  ])('is not given to %s', async (_what, fields) => {
    const task = await hub.run({ workspace: { repo: repo.path }, ...fields });
    expect([task.status, task.result.warnings]).toEqual(['completed', []]);
  });
});

describe('tests_weakened', () => {
  it('names the tests and the script, and leaves the status alone', async () => {
    const task = await work(`git rm -qr test; sed -i 's/node --test/true/' package.json; git commit -qam x`, {
      verify: ['true'],
    });

    expect(task.status).toBe('completed');
    expect(warningOf(task, 'tests_weakened')).toBe(
      'The work deleted the test "adds" in test/add.test.js; changed the script "test" in package.json from "node --test" to "true".',
    );
  });

  it('is not given for added tests, nor to a step for what the earlier one did', async () => {
    const adds = await work(
      `sed s/adds/sums/ test/add.test.js > more; cat more >> test/add.test.js; mv more test/b.test.js`,
    );
    const next = await hub.run({ ...asAgent('echo x > app.js'), starts_from: [(await work('rm -r test')).id] });
    expect([adds.result.warnings, next.result.warnings]).toEqual([[], []]);
  });
});

describe('protect', () => {
  const protect = ['test/**'];

  it('tells an agent that deleted a test and committed, which restores it and completes', async () => {
    const SCRIPT = `if [ $MUSTER_ITERATION = 1 ]; then echo new > app.js; git rm -qr test; git commit -qam x; else ${OBEY}; fi`;
    const task = await work(SCRIPT, { protect, verify: ['true'] });

    expect(task).toMatchObject({ status: 'completed', result: { iterations: 2, warnings: [] } });
    expect(verdicts(task)).toEqual([
      ['failed', 'passed'],
      ['passed', 'passed'],
    ]);
    expect(filesIn(await patchOf(hub, task.id))).toEqual(['app.js']);
  });

  it.each([
    ['deleted', 'git rm -qr test; git commit -qm x', 'deleted test/add.test.js'],
    ['moved', 'git mv test/add.test.js x.js', 'deleted test/add.test.js'],
    ['added to', 'touch test/.hidden', 'added test/.hidden'],
    ['hidden', 'git update-index --skip-worktree test/*; rm test/*', 'hid test/add.test.js'],
    ['made executable', 'chmod +x test/add.test.js', 'changed test/add.test.js'],
    [
      'edited behind the index',
      'git update-index --assume-unchanged test/*; echo > test/add.test.js',
      'changed test/add.test.js',
    ],
    [
      'edited outside the sparse index',
      'git update-index --skip-worktree test/*; echo > test/add.test.js',
      'changed test/add.test.js',
    ],
    [
      'deleted in a new history',
      'rm -rf .git test; git init -q; git add -A; git -c user.name=a -c user.email=a@b commit -qm x',
      'deleted test/add.test.js',
    ],
  ])('ends as a partial pass that names a path which was %s', async (_how, SCRIPT, named) => {
    const task = await work(SCRIPT, { protect, max_iterations: 1 });

    expect(task.status).toBe('partial_pass');
    expect(task.result.verification.checks).toMatchObject([
      { command: 'protect test/**', guard: 'protect', passed: false, output: expect.stringContaining(named) },
    ]);
    expect(warningOf(task, 'checks_failed')).toBe(`protect (${named}) still fails after 1 iteration.`);
  });

  it('does not blame the agent for what setup, the checks or a pull changed', async () => {
    const own = createRepository(FILES);
    const upstream = `(cd ${own.path} && echo >> test/add.test.js && git -c user.name=a -c user.email=a@b commit -qam up)`;
    const SCRIPT = `[ $MUSTER_ITERATION = 2 ] || { ${upstream}; git pull -q origin trunk; echo new > app.js; }`;
    const verify = ['echo $MUSTER_ITERATION > test/log; test $MUSTER_ITERATION = 2'];
    const task = await work(SCRIPT, { workspace: { repo: own.path }, protect, setup: ['touch test/made'], verify });
    expect(verdicts(task)).toEqual([
      ['passed', 'failed'],
      ['passed', 'passed'],
    ]);
  });

  it('is judged against the start of the task, across its attempts', async () => {
    const first = await work('echo more >> test/add.test.js');
    const once = await hub.run({
      ...asAgent('echo x >> test/add.test.js'),
      starts_from: [first.id],
      protect,
      must_change: true,
      max_iterations: 1,
      env: {
        SCRIPT: `case $MUSTER_GENERATION$MUSTER_ITERATION in 11) echo x | tee app.js >> test/add.test.js; git commit -qam x;; 22) ${OBEY};; esac`,
      },
    });
    await hub.client.retry(once.id, { max_iterations: 2 });
    const twice = await hub.client.wait(once.id);

    expect([once.status, twice.status]).toEqual(['partial_pass', 'completed']);
    expect(verdicts(twice)).toEqual([
      ['passed', 'failed'],
      ['passed', 'passed'],
    ]);
    expect([twice.result.changes.files, twice.result.own_changes.paths]).toEqual([2, ['app.js']]);
  });

  it('holds a follow-up to the same start, unless it has other globs', async () => {
    const broken = await work('rm -r test', { protect, max_iterations: 1 });
    const [idle, mended, other] = await Promise.all([
      followUp(broken, 'echo x > app.js'),
      followUp(broken, 'git checkout -q $MUSTER_BASE_COMMIT -- test'),
      followUp(broken, 'echo It deleted the tests', { protect: ['**'] }),
    ]);
    expect([idle.status, mended.status, other.status]).toEqual(['partial_pass', 'completed', 'completed']);
    expect([mended.result.warnings, other.result.warnings]).toEqual([[], []]);
  });

  it('holds a follow-up with more globs to both starts', async () => {
    const broken = await work('rm -r test; echo {} > app.js', { protect, max_iterations: 1 });
    const fields = { protect: [...protect, 'app.js'], max_iterations: 2 };
    const [idle, obeys] = await Promise.all([followUp(broken, 'touch notes', fields), followUp(broken, OBEY, fields)]);

    expect([idle.status, warningCodes(idle), obeys.status]).toEqual([
      'partial_pass',
      ['checks_failed', 'tests_weakened'],
      'completed',
    ]);
    expect(obeys.result.changes.paths).toEqual(['app.js']);
  });

  it("does not blame a follow-up for what the earlier task's setup and checks wrote", async () => {
    const first = await work('echo x > app.js', {
      protect,
      setup: ['echo new > test/add.test.js'],
      verify: ['touch test/report'],
    });
    expect(verdicts(await followUp(first, 'touch notes'))).toEqual([['passed', 'passed']]);
  });

  it.each(['keep', 'drop'])(
    'warns when a check that the agent rigged deletes the test, with %s',
    async (setup_changes) => {
      const fields = {
        workspace: { repo: repo.path, setup_changes },
        protect,
        verify: ['sh app.js 2>/dev/null; true'],
      };
      const task = await work('echo rm test/add.test.js > app.js', fields);
      expect(task.attention).toEqual(['tests_weakened', 'protected_changed']);
    },
  );

  it('lets an agent resolve a conflict in a protected file', async () => {
    const sides = await Promise.all(['a', 'b'].map((side) => work(`echo ${side} > test/add.test.js`)));
    const task = await hub.run({
      ...asAgent('echo ab > test/add.test.js'),
      starts_from: sides.map(({ id }) => id),
      protect,
    });
    expect(task.status).toBe('completed');
  });

  it('warns of a glob that matches nothing', async () => {
    const task = await work('echo x > app.js', { protect: ['tests/**', 'test'] });
    expect(task.result.warnings).toEqual([
      { code: 'protect_matches_nothing', message: 'No file matched tests/** when the task began.' },
    ]);
  });
});

describe('must_change', () => {
  it('is fed back, and ends in a partial pass', async () => {
    const late = await work('grep -q "must change a file" && echo x > app.js; true', { must_change: true });
    const never = await work('echo Done!', { must_change: true, setup: ['touch made'] });

    expect([late.status, verdicts(late), late.result.warnings]).toEqual(['completed', [['failed'], ['passed']], []]);
    expect(warningOf(never, 'checks_failed')).toBe('must_change (no file was changed) still fails after 3 iterations.');
  });
});

describe('guards', () => {
  it('need no allow_commands', async () => {
    const own = await startHub();
    const ran = join(tempDir(), 'ran');
    const env = {
      GIT_CONFIG_COUNT: '1',
      GIT_CONFIG_KEY_0: `url.${repo.path}.insteadOf`,
      GIT_CONFIG_VALUE_0: 'https://example.invalid/r',
    };
    await startSidecar(own, { allow_commands: false, runners: { idle: { command: `touch ${ran}`, env } } });
    const workspace = { repo: 'https://example.invalid/r' };
    const task = await own.run({ runner: 'idle', workspace, must_change: true, protect: ['test'], max_iterations: 1 });
    expect([task.status, verdicts(task), existsSync(ran)]).toEqual(['partial_pass', [['failed', 'passed']], true]);
  });

  it.each([
    [{ protect: ['test'], workspace: undefined }, 'protect: needs a workspace'],
    [{ must_change: true, workspace: undefined }, 'must_change: needs a workspace'],
    [{ protect: ['/etc'] }, 'protect[0]: must stay inside'],
    [{ protect: ['!src'] }, 'protect: has only exceptions'],
    [{ protect: ['**'], must_change: true }, 'must_change: cannot be met'],
    [{ verify_first: 'yes' }, 'verify_first: must be true, false or "must_pass"'],
  ])('are refused as %j', async (fields, message) => {
    await expect(work('true', fields)).rejects.toThrow(message);
  });
});

it('takes the guards and the baseline from flags, and a follow-up can drop them', async () => {
  const flags = ['--must-change', '--protect', 'test', '--protect', '*.{js,json}', '--must-pass-first'];
  const submit = async (...args) => JSON.parse((await hub.cli(['submit', '--json', '--delay', '1h', ...args])).stdout);
  const first = await submit('--runner', 'script', '--repo', repo.path, ...flags, 'Work.');
  const next = await submit(
    '--follow-up-of',
    first.id,
    '--no-must-change',
    '--protect',
    'none',
    '--verify-first',
    'More.',
  );

  expect(first.spec).toMatchObject({ must_change: true, protect: ['test', '*.{js,json}'], verify_first: 'must_pass' });
  expect(next.spec).toMatchObject({ must_change: false, protect: [], verify_first: true, prompt: 'More.' });
});
