import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { createRepository } from '../e2e/fixtures/repository.js';
import { tempDir } from '../support/index.js';
import { tokensOf } from './observations.js';
import { type RealFleet, startRealFleet } from './real-fleet.js';

const DONE = { text: 'All done.' };
const CONTEXT_TOKENS = 1_048_576;

const limitNaming = (text) => ({ code: 'agent_limit_reached', message: expect.stringContaining(text) });

let fleet: RealFleet;

beforeAll(async () => {
  fleet = await startRealFleet('gemini');
});

it('ends as a partial pass when it stops itself for looping', async () => {
  const task = await fleet.runWith([{ command: 'echo again' }], fleet.recorded('loop'));
  expect(task.status).toBe('partial_pass');
  expect(task.result.warnings).toContainEqual(limitNaming('Loop detected'));
});

it.each([2_000, 400_000])('ends as a partial pass when an output of %d lines overflows its context', async (lines) => {
  const task = await fleet.runWith([
    { command: `seq ${lines}`, promptTokens: CONTEXT_TOKENS - 10 },
    { status: 400, message: 'No.' },
  ]);
  expect(task.status).toBe('partial_pass');
  expect(task.result.warnings).toContainEqual(limitNaming('context window is full'));
});

it('has completed when the model has nothing to add after a tool', async () => {
  expect((await fleet.runWith([{ command: 'true' }, { text: '' }])).status).toBe('completed');
});

it('has completed when it exits before a very large output has been read', async () => {
  const task = await fleet.runWith([{ command: 'seq 400000' }, DONE]);
  expect(task).toMatchObject({ status: 'completed', result: { output: 'All done.' }, usage: tokensOf(2) });
  expect((await fleet.hub.client.transcript(task.id)).at(-1)).toMatchObject({ kind: 'message', text: 'All done.' });
});

it.each(['/quit does not save', '/settings is blank'])('gets the prompt "%s" to the model', async (prompt) => {
  expect((await fleet.runWith([DONE], { prompt })).status).toBe('completed');
  expect(fleet.model.requests.map(({ texts }) => texts.at(-1).trim())).toEqual([prompt]);
});

it('is retried after a stream that breaks off, which it gives up on', async () => {
  const task = await fleet.runWith([{ text: ['Half', 'said'], dropAfter: 1 }, DONE], {
    max_retries: 1,
    retry_backoff: '0s',
  });
  const [first] = await fleet.hub.client.attempts(task.id).all();
  expect([task.status, first.failure.code]).toEqual(['completed', 'provider_error']);
});

it("does not start a repository's hooks or MCP servers", async () => {
  const mark = join(tempDir(), 'mark');
  const hooks = { SessionStart: [{ hooks: [{ type: 'command', command: `touch ${mark}` }] }] };
  const mcpServers = { own: { command: 'touch', args: [mark] } };
  const { path } = createRepository({ '.gemini/settings.json': JSON.stringify({ hooks, mcpServers }) });
  const task = await fleet.runWith([DONE], { workspace: { repo: path } });
  expect([task.status, existsSync(mark)]).toEqual(['completed', false]);
});
