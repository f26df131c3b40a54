import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { startHub, startSidecar, type TestHub, tempDir, until } from '../support/index.js';
import { createRepository, type Repository } from './fixtures/repository.js';
import { asAgent, script, warningOf } from './fixtures/work.js';

const CHECK = 'grep -q 42 answer';

let hub: TestHub;
let repo: Repository;

const run = (SCRIPT: string, fields = {}) => hub.run({ ...asAgent(SCRIPT), cwd: tempDir(), max_retries: 0, ...fields });
const inRepo = (SCRIPT: string, fields = {}) =>
  run(SCRIPT, { cwd: undefined, workspace: { repo: repo.path }, ...fields });
const verdictsOf = (checks) => checks.map(({ verdict }) => verdict);

beforeAll(async () => {
  repo = createRepository({ answer: '0\n' });
  hub = await startHub();
  await startSidecar(hub, { runners: { script: { ...script, circuit: false } } });
});

describe('rounds', () => {
  it('are all kept, in the result and the log, with the verdict of each check', async () => {
    const task = await run('true', { verify: ['true', '[ $MUSTER_ITERATION = 2 ] || exit 4', 'echo ok'] });

    const rounds = task.result.verification.rounds;
    expect(
      rounds.map(({ iteration, checks }) => [iteration, ...checks.map((each) => `${each.verdict} ${each.exit_code}`)]),
    ).toEqual([
      [1, 'passed 0', 'failed 4', 'passed 0'],
      [2, 'passed 0', 'passed 0', 'passed 0'],
    ]);
    expect(rounds[0].checks[2]).toMatchObject({ output: 'ok\n', duration_ms: expect.any(Number) });
    expect(await hub.client.logText(task.id)).toMatch(/The check ".* exit 4" failed with exit code 4 after \d+m?s/);
  });

  it('say which check was cut off and which never ran, and the timeout names it', { tags: ['slow'] }, async () => {
    const watcher = 'trap "exit 0" TERM; echo watching; sleep 300 & wait';
    const task = await run('true', { verify: ['true', watcher, 'true'], timeout: '3s' });

    expect(task.result.verification).toMatchObject({
      passed: false,
      checks: [
        { verdict: 'passed' },
        { verdict: 'cut_off', passed: false, exit_code: null, output: 'watching\n' },
        { verdict: 'not_run' },
      ],
    });
    expect(task.failure.message).toContain(`deadline of 3s, when the check "${watcher}" had run for`);
  });

  it.each([
    [{ setup: ['sleep 300'] }, 'when the setup command "sleep 300" had run for'],
    [{}, 'while the runner ran'],
  ])('have a timeout name what else was running: %j', { tags: ['slow'] }, async (fields, words) => {
    expect((await run('sleep 300', { timeout: '2s', ...fields })).failure.message).toContain(words);
  });

  it('are shown for a task that was cancelled during one', { tags: ['slow'] }, async () => {
    const { id } = await hub.client.submit({ command: 'true', verify: ['echo begun; sleep 300'] });
    await until(async () => /^begun$/m.test(await hub.client.logText(id)));
    await hub.client.cancel(id);
    await until(async () => (await hub.client.attempts(id).all())[0].result);

    expect((await hub.cli(['show', id])).stdout).toMatch(/was cut off +echo begun/);
    expect(await hub.client.report(id)).toContain('was cut off');
  });

  it('hold no secret', async () => {
    const env = { SCRIPT: 'true', API_TOKEN: 'hunter2hunter2' };
    const task = await run('', { env, verify: ['echo hunter2hunter2; false'], verify_first: true, max_iterations: 2 });
    expect(JSON.stringify(task.result)).toContain('[masked]');
    expect(JSON.stringify(task.result)).not.toContain('hunter2');
  });
});

describe('an entry of several lines', () => {
  it('stops at its first failure, as a check and in setup', async () => {
    const check = await run('true', { verify: ['false\necho on', 'set +e\nfalse\necho on'], max_iterations: 1 });
    const setup = await run('true', { setup: ['false\ntrue'] });
    const command = await hub.run({ command: 'false\ntrue' });

    expect(check.result.verification.checks).toMatchObject([
      { passed: false, output: '' },
      { passed: true, output: 'on\n' },
    ]);
    expect([setup.failure.code, command.status]).toEqual(['setup_failed', 'completed']);
  });
});

describe('a check whose own program does not exist', () => {
  it.each([
    ['no-such-tool --all'],
    ['cd . && CI=1 no-such-tool'],
    ['echo first\nno-such-tool'],
    ['env A=1 no-such-tool'],
    ['timeout 5 no-such-tool'],
    ['A="b c" nice no-such-tool || exit 1'],
    ['no-such-tool; false'],
    ['echo a | xargs no-such-tool'],
    ["sh -c 'no-such-tool x'"],
    ['/opt/none/no-such-tool'],
    [['no-such-tool', '--all']],
  ])('costs one round, and says so: %j', async (command) => {
    const task = await run('true', { verify: [command, 'false'], verify_first: true });

    expect(task).toMatchObject({ status: 'partial_pass', result: { iterations: 1 } });
    expect(verdictsOf(task.result.verification.baseline)).toEqual(['cannot_run', 'failed']);
    expect(warningOf(task, 'check_cannot_run')).toMatch(/no-such-tool" was not found/);
    expect(warningOf(task, 'check_cannot_run')).not.toContain('before');
  });

  it.each([
    ['./check', 'printf "#!/bin/sh" > check; chmod +x check'],
    ['sh run', 'echo true > run'],
    ['[ -e mended ] || exit 127', 'touch mended'],
  ])('is not what %s is, which the agent can mend', async (command, mend) => {
    const task = await run(`echo no-such-tool > run; [ $MUSTER_ITERATION = 1 ] || { ${mend}; }`, { verify: [command] });
    expect(task).toMatchObject({ status: 'completed', result: { iterations: 2 } });
  });
});

describe('a check that lacks a part of itself', () => {
  it.each([
    ['test -z "$(no-such-tool -l .)"', 'completed', 'passed, but "no-such-tool" was not found'],
    ['no-such-tool || true', 'completed', undefined],
    ['no-such-tool || ls /none', 'partial_pass', undefined],
  ])('is told of unless it has a fallback: %s', async (command, status, words) => {
    const task = await run('true', { verify: [command], max_iterations: 1 });
    expect([task.status, warningOf(task, 'check_cannot_run')]).toEqual([
      status,
      words && expect.stringContaining(words),
    ]);
  });
});

describe('verify_first', { tags: ['slow'] }, () => {
  it('shows red, and then green', async () => {
    const { result } = await inRepo('echo 42 > answer', {
      verify: [CHECK, 'true'],
      verify_first: true,
      must_change: true,
    });
    expect([result.verification.baseline, result.verification.checks].map(verdictsOf)).toEqual([
      ['failed', 'passed'],
      ['passed', 'passed', 'passed'],
    ]);
  });

  it('tells the agent and the reader of a check that was red before too', async () => {
    const task = await inRepo('cat', { verify: [CHECK], verify_first: true, max_iterations: 2 });
    expect(task.result.output).toContain('(exit code 1; it failed before your work too)');
    expect(warningOf(task, 'checks_failed')).toBe(
      `"${CHECK}" (it failed before the runner too) still fails after 2 iterations.`,
    );
  });

  it('with must_pass fails before anything is paid, and a retry starts from the mended branch', async () => {
    const own = createRepository({ answer: '0\n' });
    const paid = join(tempDir(), 'paid');
    const fields = { workspace: { repo: own.path }, verify: [CHECK], verify_first: 'must_pass', max_retries: 3 };
    const task = await inRepo(`touch ${paid} new`, fields);

    expect(task).toMatchObject({ status: 'failed', assignment_generation: 1, result: { iterations: 0 } });
    expect(task.failure).toMatchObject({
      code: 'baseline_failed',
      message: expect.stringContaining(`"${CHECK}" failed`),
    });
    expect(existsSync(paid)).toBe(false);
    own.commit({ answer: '42\n' });
    await hub.client.retry(task.id);
    expect((await hub.client.wait(task.id)).status).toBe('completed');
  });

  it('keeps the first baseline when a later attempt carries on from broken work', async () => {
    const SCRIPT = 'if [ $MUSTER_GENERATION = 1 ]; then echo broken; else echo 0 mended; fi > answer';
    const { id } = await inRepo(SCRIPT, { verify: ['grep 0 answer'], verify_first: 'must_pass', max_iterations: 1 });
    await hub.client.retry(id);
    const task = await hub.client.wait(id);

    expect(task.status).toBe('completed');
    expect(task.result.verification.baseline).toMatchObject([{ verdict: 'passed', output: '0\n' }]);
  });

  it('warns when there is no check to run', async () => {
    expect(warningOf(await run('true', { verify_first: 'must_pass' }), 'no_checks')).toContain('did nothing');
  });
});
