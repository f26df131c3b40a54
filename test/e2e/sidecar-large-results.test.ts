/** @module-tag slow */
// The sidecar has a small heap here, and would die if it built any of these.
import { beforeAll, expect, it } from 'vitest';
import { startHub, startSidecar, type TestHub, tempFile } from '../support/index.js';
import { fakeRunners, plan } from './fixtures/agent-tasks.js';
import { StandInHub } from './sidecar-stand-in.js';

const TOO_LARGE = { code: 'data_too_large', message: expect.stringContaining('4 MiB') };
const empties = (count: number) => `[${'{},'.repeat(count)}{}]`;
let hub: TestHub;

const answering = (text: string, more = {}) =>
  hub.run({ command: `cp ${tempFile('result.json', text)} "$MUSTER_RESULT_FILE"`, max_retries: 0, ...more });

beforeAll(async () => {
  hub = await startHub();
  await startSidecar(hub, { runners: fakeRunners() }, { env: { NODE_OPTIONS: '--max-old-space-size=128' } });
});

it.each([
  ['27 MiB of objects', () => empties(9_400_000)],
  ['9 MB of objects', () => empties(3_000_000)],
  ['9 MB of brackets', () => '['.repeat(4_500_000) + ']'.repeat(4_500_000)],
  ['9 MB of text', () => JSON.stringify('x'.repeat(9e6))],
])('leaves out data of %s, and keeps the output and the cost beside it', async (_what, data) => {
  const { status, result, usage } = await answering(`{"data":${data()},"output":"paid","usage":{"cost_usd":0.5}}`);
  expect([status, usage.cost_usd]).toEqual(['completed', 0.5]);
  expect(result).toMatchObject({ output: 'paid', data: null, truncated: true, warnings: [TOO_LARGE] });
});

it('names the limit for a result file whose values are not in its data', async () => {
  const { status, result } = await answering(empties(3_000_000));
  expect(status).toBe('completed');
  expect(result.warnings).toMatchObject([{ code: 'invalid_result', message: expect.stringContaining('4 MiB') }]);
});

it('keeps data that is past the limit only by its spaces and escapes', async () => {
  const { result } = await answering(`{"data": [${' '.repeat(5e6)}"${'\\u0041'.repeat(1e6)}"]}`);
  expect([result.warnings, result.data[0].length]).toEqual([[], 1e6]);
});

it.each(['{"data":ANSWER}', '{"output":"So: ANSWER"}'])('does not check %s against a schema', async (form) => {
  const { status, result } = await answering(form.replace('ANSWER', empties(3_000_000)), { output_schema: true });
  expect([status, result.data, result.warnings]).toEqual(['completed', null, [TOO_LARGE]]);
});

it("leaves out such a structured answer of an agent's CLI, and keeps the cost beside it", async () => {
  const swap = { '"type":"result"': `"type":"result","structured_output":${empties(3_000_000)}` };
  const { env } = plan({ replay: 'edit', swap });
  const task = await hub.run({ runner: 'claude', prompt: 'Go', env, output_schema: true, max_retries: 0 });
  expect([task.status, task.usage.cost_usd > 0]).toEqual(['completed', true]);
  expect(task.result).toMatchObject({ output: 'All done.', data: null, warnings: expect.arrayContaining([TOO_LARGE]) });
});

it('names the first fault of an answer that has a million', async () => {
  const output_schema = { type: 'array', items: { required: [...'abcdefghij'] } };
  const { failure } = await answering(`{"data":${empties(100_000)}}`, { output_schema });
  expect(failure).toMatchObject({ code: 'invalid_output', message: expect.stringMatching(/\[0\]\.a: is missing\.$/) });
});

it.each([
  ['one list a billion times', () => Array(1_000).fill(Array(1_000).fill(Array(1_000).fill({})))],
  ['a billion holes', () => Array(1e9)],
  ['a large buffer', () => ({ file: Buffer.alloc(2e8) })],
])("leaves out a function's data that holds %s", async (_what, data) => {
  const standIn = await StandInHub.start();
  await standIn.connect({ runners: { large: () => ({ output: 'paid', data: data() }) } });
  standIn.assign('large', 'large');
  expect(await standIn.result()).toMatchObject({
    outcome: 'completed',
    result: { output: 'paid', warnings: [TOO_LARGE] },
  });
});
