/** @module-tag slow */
import { beforeAll, describe, expect, it } from 'vitest';
import { startHub, startSidecar, type TestHub } from '../support/index.js';
import { fakeRunners, firstAttempt, jsonArtifact, plan, warningCodes } from './fixtures/agent-tasks.js';
import { applyPatch, createRepository, type Repository } from './fixtures/repository.js';

const CHECK = 'grep -q 42 answer.txt || { echo "expected 42, got $(cat answer.txt)"; exit 7; }';

let hub: TestHub;
let repo: Repository;

/** Its `script` runner runs the task's variable SCRIPT. */
const scripted = (SCRIPT: string, fields = {}) => ({
  runner: 'script',
  prompt: 'Mend it.',
  env: { SCRIPT },
  ...fields,
});
const inRepo = () => ({ workspace: { repo: repo.path }, verify: [CHECK, 'true'] });

beforeAll(async () => {
  repo = createRepository({ 'answer.txt': '0\n' });
  hub = await startHub();
  const script = { command: 'eval "$SCRIPT"', circuit: false };
  const strict = { command: 'echo ran', setup: ['echo ready > set-up'], verify: ['cat set-up; exit 1'] };
  await startSidecar(hub, { runners: { ...fakeRunners(), script, strict } });
});

describe('the verification loop', () => {
  it('completes in two iterations when the runner mends the code after it has seen the failure', async () => {
    const mend = 'if grep -q "expected 42, got 41"; then echo 42; else echo 41; fi > answer.txt; echo tried';
    const task = await hub.run(scripted(mend, { ...inRepo(), setup: ['echo once >> setup.txt'] }));

    expect(task).toMatchObject({ status: 'completed', result: { iterations: 2, verification: { passed: true } } });
    const clone = await applyPatch(hub, task.id, repo);
    expect([clone.read('answer.txt'), clone.read('setup.txt')]).toEqual(['42\n', 'once\n']);
  });

  it('ends as partial_pass, with the patch and each check, when it never does', async () => {
    const task = await hub.run(scripted('echo $MUSTER_ITERATION > answer.txt; echo tried', inRepo()));

    expect(task).toMatchObject({ status: 'partial_pass', result: { iterations: 3, output: 'tried\n' } });
    expect(task.result.verification).toMatchObject({
      passed: false,
      checks: [
        { command: CHECK, passed: false, exit_code: 7, output: 'expected 42, got 3\n' },
        { command: 'true', passed: true, exit_code: 0, output: '' },
      ],
    });
    expect((await applyPatch(hub, task.id, repo)).read('answer.txt')).toBe('3\n');
  });

  it('stops before the next round once max_cost_usd is spent, by this attempt or an earlier one', async () => {
    const costly = `echo '{"output":"x","usage":{"cost_usd":0.6}}' > $MUSTER_RESULT_FILE`;
    const fields = { verify: ['false'], max_cost_usd: 1, max_iterations: 9, retry_backoff: '0s' };
    const once = await hub.run(scripted(costly, fields));
    const twice = await hub.run(scripted(`${costly}; test $MUSTER_GENERATION = 2`, fields));

    expect(once).toMatchObject({ status: 'partial_pass', result: { iterations: 2 }, usage: { cost_usd: 1.2 } });
    expect(twice).toMatchObject({ status: 'partial_pass', result: { iterations: 1 }, usage: { cost_usd: 1.2 } });
    expect(warningCodes(once)).toEqual(['cost_limit_reached']);
  });

  it('warns of a cost limit that cannot be enforced', async () => {
    const task = await hub.run({ runner: 'codex', prompt: 'Go', env: plan({ replay: 'edit' }).env, max_cost_usd: 1 });
    expect(warningCodes(task)).toContain('cost_limit_not_enforced');
  });

  it("ends as partial_pass at the CLI's own limit, having handed it what is left", async () => {
    const { env, calls } = plan({
      replay: 'edit',
      swap: { '"subtype":"success"': '"subtype":"error_max_budget_usd"' },
    });
    const task = await hub.run({ runner: 'claude', prompt: 'Go', env, max_cost_usd: 2.5, verify: ['true'] });

    expect(task).toMatchObject({ status: 'partial_pass', result: { verification: { passed: true } } });
    expect(calls()[0].argv.join(' ')).toContain('--max-budget-usd 2.5');
  });

  it('retries a provider error in place once in each later iteration, and the event says so', async () => {
    const [good, bad] = [{ replay: 'edit' }, { replay: '500', exit: 1 }];
    const { env, calls } = plan(good, bad, good, bad, good);
    const task = await hub.run({ runner: 'codex', prompt: 'Go', env, verify: ['test $MUSTER_ITERATION = 3'] });

    expect(task).toMatchObject({ status: 'completed', assignment_generation: 1, result: { iterations: 3 } });
    expect(calls()).toHaveLength(5);
    const events = (await hub.client.taskEvents(task.id).all()).filter(({ type }) => type === 'iteration_started');
    expect(events.slice(-2)).toMatchObject([2, 3].map((iteration) => ({ iteration, retry_budget_reset: true })));
  });

  it.each([
    ['in the first iteration', 0, 1],
    ['twice in one iteration', 1, 3],
  ])('does not retry in place %s', async (_when, goodRuns, starts) => {
    const { env, calls } = plan(...Array(goodRuns).fill({ replay: 'edit' }), { replay: '500', exit: 1 });
    const { failure } = await firstAttempt(hub, { runner: 'codex', prompt: 'Go', env, verify: ['false'] });
    expect([failure.code, calls().length]).toEqual(['provider_error', starts]);
  });

  it("runs a runner's own setup and checks, and the shell only once", async () => {
    const own = await hub.run({ runner: 'strict', max_iterations: 1 });
    const shell = await hub.run({ command: 'true', verify: ['false'], max_iterations: 5 });

    expect(own.result.verification.checks).toMatchObject([{ passed: false, output: 'ready\n' }]);
    expect(shell).toMatchObject({ status: 'partial_pass', result: { iterations: 1 } });
  });

  it('fails as setup_failed without running the runner, and has one deadline for the checks too', async () => {
    const setup = await hub.run({ command: 'echo ran', setup: ['echo no lockfile; exit 4'], max_retries: 0 });
    const slow = await hub.run({ command: 'echo ran', verify: ['sleep 300'], timeout: '2s', max_retries: 0 });

    expect(setup.failure).toMatchObject({ code: 'setup_failed', message: expect.stringMatching(/4.\nno lockfile/) });
    expect(setup.result?.output ?? '').toBe('');
    expect(slow).toMatchObject({ failure: { code: 'timeout' }, result: { output: 'ran\n' } });
  });
});

describe('structured output', () => {
  const answering = (answer: unknown) => ({
    replay: 'edit',
    swap: { '"All done."': JSON.stringify(typeof answer === 'string' ? answer : JSON.stringify(answer)) },
  });
  const valid = { final: 'done', summary: 'short' };
  const ask = async (...steps) => {
    const { env, calls } = plan(...steps);
    const task = await hub.run({ runner: 'codex', prompt: 'Report.', env, output_schema: true });
    const handed = calls().map(({ argv }) => argv.includes('--output-schema'));
    return { task, handed, calls: calls(), invocation: await jsonArtifact(hub, task.id, 'cli_invocation.json') };
  };

  it('meets unknown keys with a warning, an artifact and exactly one rerun', async () => {
    const { task, handed, calls, invocation } = await ask(
      answering({ ...valid, mood: 1 }),
      answering({ ...valid, other: 2 }),
    );

    expect(task).toMatchObject({ status: 'completed', result: { data: { ...valid, other: 2 }, iterations: 1 } });
    expect(handed).toEqual([true, false]);
    expect(calls[1].prompt).toMatch(/mood.*"required":\["final","summary"\]/s);
    expect(warningCodes(task)).toContain('structured_output_unknown_keys');
    expect(await jsonArtifact(hub, task.id, 'structured_output_unknown_keys.json')).toEqual({
      unknown_keys: ['mood'],
      answer: { ...valid, mood: 1 },
    });
    expect(invocation).toMatchObject({
      schema_fallback_retry: true,
      schema_fallback_reason: 'unknown_structured_keys',
      structured_output_unknown_keys: ['mood'],
    });
  });

  it('keeps the first answer when the rerun is worse', async () => {
    const { task } = await ask(answering({ ...valid, mood: 1 }), answering('Sorry.'));
    expect(task).toMatchObject({ status: 'completed', result: { data: { ...valid, mood: 1 } } });
  });

  it('runs once more when the provider rejects the schema', async () => {
    const rejected = { replay: '404', swap: { 'The model `nope`': 'Invalid schema for response_format' } };
    const { task, handed, invocation } = await ask(rejected, answering(valid));
    expect([task.status, handed, invocation.schema_fallback_reason]).toEqual([
      'completed',
      [true, false],
      'schema_rejected',
    ]);
  });

  it('fails as invalid_output, naming the path, when the rerun lacks a key too', async () => {
    const { task, handed, invocation } = await ask(answering({ final: 'done' }));
    expect([task.status, handed, invocation.schema_fallback_reason]).toEqual([
      'failed',
      [true, false],
      'invalid_output',
    ]);
    expect(task.failure).toMatchObject({
      code: 'invalid_output',
      message: expect.stringContaining('summary: is missing'),
    });
  });

  it('refuses a schema that does not compile before anything runs', async () => {
    const task = await hub.run({ command: 'echo ran', output_schema: { type: 'text' } });
    expect(task).toMatchObject({ status: 'failed', failure: { code: 'invalid_task' } });
    expect(task.result?.output ?? '').toBe('');
  });

  it('gives up on a pattern that never finishes, and does other work meanwhile', { tags: ['slow'] }, async () => {
    const output_schema = { type: 'string', pattern: '^(a+)+$' };
    const { id } = await hub.client.submit({ command: ['echo', `"${'a'.repeat(60)}!"`], output_schema });
    await hub.untilStatus(id, 'running');
    const other = await hub.run({ command: 'sleep 1' });
    const task = await hub.untilStatus(id, 'failed');

    expect(task.failure).toMatchObject({
      code: 'invalid_output',
      message: expect.stringContaining('took more than 5s'),
    });
    expect(other.finished_at < task.finished_at).toBe(true);
  });
});
