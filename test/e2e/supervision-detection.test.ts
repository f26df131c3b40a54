import { beforeAll, expect, it } from 'vitest';
import type { Task } from '../../shared/src/task.js';
import { isGone, startHub, startSidecar, type TestHub, type TestSidecar } from '../support/index.js';

const SHORT = { first_output_timeout: '2s', silence_timeout: '2s' };
const TASKS = {
  hangsAfterError: { prompt: "trap '' TERM; echo $$; echo 'Error: rate limit exceeded' >&2; sleep 300" },
  unfinishedLine: { prompt: "printf 'Invalid API key' >&2; sleep 300" },
  heldLineEnd: { prompt: "printf 'Invalid API key' >&2; sleep 300", env: { MY_TOKEN: 'key-that-begins-so' } },
  recovers: { prompt: "echo 'connection reset' >&2; echo fine" },
  exitsAfterError: { prompt: "printf 'model not available' >&2; exit 1" },
  errorOnStdout: { prompt: "echo 'Error: 429 Too Many Requests'; sleep 1.5" },
  ownPattern: { prompt: "echo 'OUT OF CREDITS' >&2; sleep 300" },
  patternsOff: { prompt: "echo 'API error' >&2; sleep 1.5; echo fine", policy: { kill_on_error: false } },
  silent: { prompt: 'sleep 300', policy: SHORT },
  stalls: { prompt: 'echo starting; sleep 300', policy: SHORT },
  dots: { prompt: 'for i in 1 2 3 4; do printf . >&2; sleep 1; done; echo fine', policy: SHORT },
  quietShell: { runner: 'shell', command: "echo 'Unauthorized' >&2; sleep 3" },
  empty: { prompt: 'true' },
};
let hub: TestHub;
let sidecar: TestSidecar;
let ended: Record<string, Task>;

// They mostly wait, so all run at once.
beforeAll(async () => {
  hub = await startHub();
  const error_patterns = [{ pattern: 'out of credits', code: 'rate_limited' }];
  sidecar = await startSidecar(hub, {
    slots: 16,
    // A process that was given this grace would outlast the test.
    kill_grace: '1h',
    runners: { agent: { command: ['sh'], circuit: false, error_patterns } },
  });
  const running = Object.entries(TASKS).map(async ([name, task]) => [
    name,
    await hub.run({ runner: 'agent', max_retries: 0, ...task }),
  ]);
  ended = Object.fromEntries(await Promise.all(running));
});

it('kills a process that hangs after an error and ignores SIGTERM, without waiting for kill_grace', () => {
  const { failure, result } = ended.hangsAfterError;
  expect(failure).toMatchObject({
    code: 'rate_limited',
    message: expect.stringContaining('"Error: rate limit exceeded"'),
  });
  expect(isGone(Number(result.output))).toBe(true);
});

it.each([
  ['unfinishedLine', 'auth_failed'],
  ['heldLineEnd', 'auth_failed'],
  ['exitsAfterError', 'model_unavailable'],
  ['ownPattern', 'rate_limited'],
  ['silent', 'no_output'],
  ['stalls', 'stalled'],
])('fails %s as %s, and logs the decision', async (name, code) => {
  expect(ended[name].failure.code).toBe(code);
  await sidecar.untilLog((line) => line.task_id === ended[name].id && line.code === code);
});

it.each(['recovers', 'errorOnStdout', 'patternsOff', 'dots', 'quietShell'])('leaves %s alone', (name) => {
  expect(ended[name]).toMatchObject({ status: 'completed', result: { warnings: [] } });
});

it('completes a run with no output, with a warning and a friction event', async () => {
  expect(ended.empty).toMatchObject({ status: 'completed', result: { warnings: [{ code: 'empty_output' }] } });
  expect(await hub.client.frictionEvents({ task_id: ended.empty.id }).all()).toHaveLength(1);
});

it("counts early terminations in the agent's health", async () => {
  expect((await hub.client.agent(sidecar.name)).health.early_terminations).toBe(6);
});
