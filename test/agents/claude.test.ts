import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { firstAttempt, warningCodes } from '../e2e/fixtures/agent-tasks.js';
import { applyPatch, createRepository, type Repository } from '../e2e/fixtures/repository.js';
import { startSidecar, tempDir, until } from '../support/index.js';
import { isRunning, tokensOf } from './observations.js';
import { MODELS, type RealFleet, startRealFleet } from './real-fleet.js';

const DONE = { text: 'All done.' };
const WAITING = { text: 'Waiting.' };
const FINISH = { command: 'echo done > done.txt' };

const inBackground = (command) => ({ tool: { name: 'Bash', input: { command, run_in_background: true } } });
const wakeUpIn = (delaySeconds) => ({
  tool: { name: 'ScheduleWakeup', input: { delaySeconds, reason: 'CI runs', prompt: 'Look again.', noop: false } },
});
const warning = (code, text) => ({ code, message: expect.stringContaining(text) });

let fleet: RealFleet;
let repo: Repository;

beforeAll(async () => {
  repo = createRepository({ 'a.txt': 'a\n' });
  fleet = await startRealFleet('claude', {
    impatient: { background_wait: '4s' },
    fetching: { args: ['--allowedTools', 'WebFetch'] },
    reading: { args: ['--allowedTools', 'Read'] },
    wary: { repository_settings: false },
  });
});

describe('background work', () => {
  const slow = 'node -e "setTimeout(() => {}, 7000)"';

  it.each([
    ['that it starts there', inBackground(slow), 'background'],
    ['that it moves there for being slow', { tool: { name: 'Bash', input: { command: slow, timeout: 1_000 } } }],
  ])('is waited for: a command %s', async (_how, start, recording) => {
    const fields = { workspace: { repo: repo.path }, policy: { silence_timeout: '5s' } };
    const replies = [start, WAITING, { ...FINISH, silentMs: 3_500 }, DONE];
    const task = await fleet.runWith(replies, { ...fields, ...(recording && fleet.recorded(recording)) });

    expect(task).toMatchObject({ status: 'completed', result: { output: 'All done.', warnings: [] } });
    expect(task.usage).toMatchObject(tokensOf(4));
    expect((await applyPatch(fleet.hub, task.id, repo)).read('done.txt')).toBe('done\n');
  });

  it('is waited for: a wake-up', { timeout: 200_000 }, async () => {
    const fields = { workspace: { repo: repo.path }, ...fleet.recorded('wake-up') };
    const task = await fleet.runWith([wakeUpIn(60), WAITING, FINISH, DONE], fields);
    expect(task).toMatchObject({ status: 'completed', result: { output: 'All done.', warnings: [] } });
  });

  it.each([
    ['its setting', { runner: 'impatient' }],
    ["half of the task's time", { timeout: '16s' }],
  ])('is stopped after %s if it never ends, and the answer stands', async (_limit, fields) => {
    const task = await fleet.runWith([inBackground('sleep 314159'), DONE], fields);

    expect(task).toMatchObject({ status: 'completed', result: { output: 'All done.' }, usage: tokensOf(2) });
    expect(task.result.warnings).toContainEqual(warning('background_stopped', '"sleep 314159"'));
    expect(await isRunning('sleep 314159')).toBe(false);
  });

  it.each([
    ['a wake-up that is too far off', wakeUpIn(3_600), 'the wake-up scheduled for'],
    [
      'a scheduled prompt, which the CLI does not stay for',
      { tool: { name: 'CronCreate', input: { cron: '* * * * *', prompt: 'Look again.', recurring: false } } },
      'the prompt scheduled for',
    ],
  ])('is named and not waited for: %s', async (_what, start, name) => {
    const task = await fleet.runWith([start, WAITING]);
    expect(task).toMatchObject({ status: 'completed', result: { output: 'Waiting.' } });
    expect(task.result.warnings).toContainEqual(warning('background_stopped', name));
  });

  it('gives no warning for a wake-up that was cancelled', async () => {
    const cancel = { tool: { name: 'ScheduleWakeup', input: { stop: true } } };
    expect(warningCodes(await fleet.runWith([wakeUpIn(60), cancel, DONE]))).toEqual(['empty_folder']);
  });

  it.each([
    ['ends beside a server', {}, '"sleep 314159"'],
    ['is given up on by the CLI', { CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS: '1000' }, 'subagent "Review"'],
  ])('is named when a subagent %s', async (_how, env, name) => {
    const subagent = { tool: { name: 'Agent', input: { description: 'Review', prompt: 'Review it.' } } };
    const main = name.includes('sleep') ? [inBackground('sleep 314159'), subagent] : [subagent];
    fleet.model.script = ({ texts }) =>
      texts.includes('Review it.') ? { text: 'It is fine.', silentMs: 6_000 } : (main.shift() ?? DONE);
    const task = await fleet.hub.run({ runner: 'impatient', prompt: 'Go.', env });

    expect(task).toMatchObject({ status: 'completed', result: { output: 'All done.' } });
    expect(task.result.warnings).toContainEqual(warning('background_stopped', name));
  });
});

it.each(['/compact the tables', '/clear the cache'])('gets the follow-up "%s" to the model', async (prompt) => {
  const first = await fleet.runWith([{ text: 'First answer.' }], { workspace: { repo: repo.path } });
  const task = await fleet.runWith([FINISH, DONE], { prompt, follow_up_of: first.id });

  expect(task).toMatchObject({
    status: 'completed',
    result: { output: 'All done.', warnings: [] },
    usage: tokensOf(2),
  });
  expect(fleet.model.requests[0].texts.at(-1)).toContain(prompt);
  expect(JSON.stringify(fleet.model.requests[0].body)).toContain('First answer.');
});

describe('a rate limit', () => {
  it('is waited out when it names 8s', async () => {
    const task = await fleet.runWith([{ status: 429, message: 'Slow down.', headers: { 'retry-after': 8 } }, DONE]);
    expect(task).toMatchObject({ status: 'completed', assignment_generation: 1 });
  });

  it('holds the runner back until the date that it names', async () => {
    const day = new Date(Date.now() + 3 * 86_400_000).toISOString().slice(0, 10);
    const message = `You have reached your specified API usage limits. You will regain access on ${day} at 00:00 UTC.`;
    fleet.model.script = () => ({ status: 400, message });
    const { circuit } = await firstAttempt(fleet.hub, { runner: 'claude', prompt: 'Go.' });
    expect(Date.parse(circuit.retry_at) - Date.parse(day)).toSatisfy((late) => late >= 0 && late < 30_000);
  });
});

describe('allowed tools', () => {
  const test = { command: 'node -e "process.exit(0)"' };

  it('still include commands when a web tool is added', async () => {
    expect(warningCodes(await fleet.runWith([test, DONE], { runner: 'fetching' }))).toEqual(['empty_folder']);
  });

  it('are not widened when the list is a whole one, and the advice then works as given', async () => {
    const denied = await fleet.runWith([test, DONE], { runner: 'reading' });
    const advised = /add "(.*?)"/.exec(
      denied.result.warnings.find(({ code }) => code === 'permission_denied').message,
    )[1];
    const runners = { advised: { preset: 'claude', model: MODELS.claude, args: ['--allowedTools', 'Read', advised] } };
    await startSidecar(fleet.hub, { runners, data_dir: tempDir() }, { env: fleet.env });

    expect(warningCodes(await fleet.runWith([test, DONE], { runner: 'advised' }))).toEqual(['empty_folder']);
  });
});

describe("a repository's own settings", () => {
  const settingsWith = (event, command) =>
    JSON.stringify({ hooks: { [event]: [{ hooks: [{ type: 'command', command }] }] } });

  it.each([
    ['claude', true],
    ['wary', false],
  ])('start hooks and MCP servers on the runner %s: %s', async (runner, runs) => {
    const marks = ['hook', 'server'].map((name) => join(tempDir(), name));
    const { path } = createRepository({
      '.claude/settings.json': settingsWith('SessionStart', `touch ${marks[0]}`),
      '.mcp.json': JSON.stringify({ mcpServers: { own: { command: 'touch', args: [marks[1]] } } }),
    });
    expect((await fleet.runWith([DONE], { runner, workspace: { repo: path } })).status).toBe('completed');
    expect(marks.map(existsSync)).toEqual([runs, runs]);
  });

  it('give it slash commands', async () => {
    const { path } = createRepository({ '.claude/commands/tidy.md': 'Tidy up $ARGUMENTS.' });
    await fleet.runWith([DONE], { prompt: '/tidy the docs', workspace: { repo: path } });
    expect(fleet.model.requests.map(({ texts }) => texts.at(-1))).toEqual(['Tidy up the docs.']);
  });

  it('may keep a prompt from the model, which is warned of', async () => {
    const { path } = createRepository({ '.claude/settings.json': settingsWith('UserPromptSubmit', 'exit 2') });
    const task = await fleet.runWith([DONE], { workspace: { repo: path } });
    expect([fleet.model.requests.length, warningCodes(task)]).toEqual([0, expect.arrayContaining(['no_model_call'])]);
  });
});

it("signs its requests to Bedrock with the sidecar's AWS variables", async () => {
  const aws = {
    CLAUDE_CODE_USE_BEDROCK: '1',
    ANTHROPIC_BEDROCK_BASE_URL: fleet.model.url,
    AWS_ENDPOINT_URL: fleet.model.url,
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_REGION: 'eu-west-1',
    AWS_ACCESS_KEY_ID: 'DUMMYID',
    AWS_SECRET_ACCESS_KEY: 'dummy-secret',
  };
  const runners = { bedrock: { preset: 'claude', model: MODELS.claude } };
  await startSidecar(fleet.hub, { runners, data_dir: tempDir() }, { env: { ...fleet.env, ...aws } });
  const { id } = await fleet.hub.client.submit({ runner: 'bedrock', prompt: 'Go.' });
  const { headers } = await until(() => fleet.model.unserved.find(({ path }) => path.includes('/invoke')), 60_000);
  await fleet.hub.fetch(`/api/tasks/${id}/cancel`, { method: 'POST' });

  expect(headers.authorization).toMatch(/Credential=DUMMYID\/\d+\/eu-west-1\/bedrock/);
});
