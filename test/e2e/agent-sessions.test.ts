/** @module-tag slow */
import { readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import type { TaskInput } from '../../shared/client/index.js';
import { startHub, startSidecar, type TestHub, type TestSidecar, tempDir, until, untilGone } from '../support/index.js';
import { fakeRunners, plan } from './fixtures/agent-tasks.js';
import { createRepository } from './fixtures/repository.js';

const HANG = { hang: true };
const ONE_ANSWER = { acts: ['true'] };

const tokensOf = (answers: number) => ({
  input_tokens: 1_200 * answers,
  cached_input_tokens: 200 * answers,
  output_tokens: 50 * answers,
});

let hub: TestHub;
let here: TestSidecar;

const addSidecar = (tag: string, settings = {}, options = {}) =>
  startSidecar(hub, { runners: fakeRunners(), tags: [tag], ...settings }, options);
const followUp = ({ id }, prompt: string, place = 'here', fields = {}) =>
  hub.run({ follow_up_of: id, prompt, requires: [place], ...fields });
const untilUsed = (id: string, answers: number) =>
  until(async () => (await hub.client.task(id)).usage.output_tokens === tokensOf(answers).output_tokens);
const hasSession = async (id: string) => (await (await hub.fetch(`/api/tasks/${id}/checkpoint`)).json()).has_session;
const logOf = async ({ id }) => (await hub.fetch(`/api/tasks/${id}/logs`)).text();
const firstLines = (prompts: string[]) => prompts.map((prompt) => prompt.split('\n')[0]);

async function begin(runner: string, steps: object[], fields: Partial<TaskInput> = {}) {
  const { env, calls } = plan(...steps);
  const first = await hub.run({
    runner,
    prompt: 'Begin.',
    requires: ['here'],
    ...fields,
    env: { ...env, ...fields.env },
  });
  return { first, env, calls };
}

beforeAll(async () => {
  hub = await startHub({ sweep_interval: '100ms' });
  [here] = await Promise.all([addSidecar('here'), addSidecar('away')]);
  await addSidecar('beside', { data_dir: tempDir() }, { env: here.env });
});

it.each(['claude', 'codex'])(
  'gives each follow-up of %s a file of its own, and its id to one in each HOME',
  async (runner) => {
    const { first, calls } = await begin(runner, [ONE_ANSWER]);
    const places = ['here', 'here', 'beside', 'away', 'away'];
    const atOnce = await Promise.all(places.map((place) => followUp(first, 'At once.', place)));
    const later = await followUp(first, 'Later.');

    const [, ...resumed] = calls();
    expect(resumed.map(({ remembers }) => remembers)).toEqual(Array(6).fill(['Begin.']));
    expect(new Set(resumed.map(({ file }) => file)).size).toBe(6);
    expect(resumed.filter(({ id }) => id === first.result.session_id)).toHaveLength(2);
    for (const { usage } of [...atOnce, later]) expect(usage).toEqual(first.usage);
  },
);

it('goes on elsewhere from the checkpoint of a run that was killed, and each token counts once', async () => {
  const doomed = await addSidecar('killed', { checkpoint_interval: '100ms' });
  const { env, calls } = plan({ acts: ['true', HANG] }, { acts: ['true', 'true'] });
  const fields = { requires: ['killed'], stuck_after: '100ms', retry_backoff: '0s' };
  const { id } = await hub.client.submit({ runner: 'claude', prompt: 'Begin.', env, ...fields });
  await untilUsed(id, 2);
  await until(() => hasSession(id));
  await doomed.kill();
  await untilGone(calls()[0].pid);
  rmSync(doomed.home, { recursive: true });
  await addSidecar('killed');

  expect((await hub.untilStatus(id, 'completed')).usage).toMatchObject(tokensOf(4));
  expect(calls()[1]).toMatchObject({ id: calls()[0].id, remembers: ['Begin.'] });
});

it('counts an answer of Codex that came after the last checkpoint, and not again when the session goes on', async () => {
  const doomed = await addSidecar('between');
  const { env, calls } = plan(ONE_ANSWER, { acts: ['true', HANG] }, ONE_ANSWER);
  const verify = ['test $MUSTER_GENERATION = 2'];
  const fields = { verify, requires: ['between'], stuck_after: '100ms', retry_backoff: '0s' };
  const { id } = await hub.client.submit({ runner: 'codex', prompt: 'Begin.', env, ...fields });
  await untilUsed(id, 3);
  await doomed.kill();
  await untilGone(calls()[1].pid);
  // The same HOME, whose file has gone on past the checkpoint.
  await addSidecar('between', { data_dir: tempDir() }, { env: doomed.env });

  expect((await hub.untilStatus(id, 'completed')).usage).toMatchObject(tokensOf(4));
  expect(calls()[2].remembers).toEqual(['Begin.']);
});

it('is saved by a restarted sidecar, with the tokens and the cost that only its file tells of', async () => {
  const runners = fakeRunners({ prices: { input: 10, output: 100 } });
  const sidecar = await addSidecar('restarted', { runners });
  const { env, calls } = plan({ acts: ['true', HANG] }, ONE_ANSWER);
  const { id } = await hub.client.submit({
    runner: 'codex',
    prompt: 'Begin.',
    env,
    requires: ['restarted'],
    retry_backoff: '0s',
  });
  await untilUsed(id, 2);
  await sidecar.kill();
  const [{ pid, file }] = calls();
  await untilGone(pid);
  // One more answer, and half of a line, as if the CLI had outlived its sidecar for a moment.
  const lines = readFileSync(file, 'utf8');
  writeFileSync(file, `${lines}${lines.trimEnd().split('\n').at(-1)}\n{"type":"tor`);
  await sidecar.start();

  expect((await hub.untilStatus(id, 'completed')).usage).toMatchObject({ ...tokensOf(4), cost_usd: 0.068 });
  expect(calls()[1].remembers).toEqual(['Begin.']);
});

it('is masked on its way, however a secret is escaped, and stays as it is on the machine that made it', async () => {
  // The second begins with what follows the backslash in the escape of a line end.
  const env = { QUOTED_TOKEN: 'say "open" \\ sesame', OTHER_TOKEN: 'nothing-else' };
  const prompt = `${env.QUOTED_TOKEN} ${JSON.stringify(env.QUOTED_TOKEN)}\nothing-else`;
  const { first, calls } = await begin('claude', [ONE_ANSWER], { prompt, env });
  await followUp(first, 'There.', 'away');
  await followUp(first, 'Here.');

  const [, there, again] = calls();
  expect(there.remembers).toEqual(['[masked] "[masked]"\nothing-else']);
  expect(statSync(there.file).mode & 0o777).toBe(0o600);
  expect(again.remembers).toEqual([prompt]);
});

it('is not taken over unmasked by a follow-up that does not know its secrets', async () => {
  const { env, calls } = plan(ONE_ANSWER);
  const fields = { runner: 'claude', requires: ['here'], env: { ...env, DEPLOY_TOKEN: 'open-sesame' } };
  const first = await hub.run({ ...fields, prompt: 'Use open-sesame.' });
  await followUp(first, 'Go on.', 'here', { env: { ...env, DEPLOY_TOKEN: '' } });

  expect(calls()[1].remembers).toEqual(['Use [masked].']);
});

it('comes back with what was said elsewhere, and not as the copy that stayed behind', async () => {
  const { first, calls } = await begin('codex', [ONE_ANSWER]);
  const third = await followUp(await followUp(first, 'Away.', 'away'), 'Back.');

  expect(firstLines(calls()[2].remembers)).toEqual(['Begin.', 'Away.']);
  expect(third.usage).toMatchObject(tokensOf(1));
  expect(await logOf(third)).toContain(`goes on as a copy, ${third.result.session_id}`);
});

it('gives way to a new one when it is refused before any answer, also in a later iteration', async () => {
  const steps = [ONE_ANSWER, { acts: [{ refuse: 'Prompt is too long' }] }, ONE_ANSWER];
  const { first, calls } = await begin('claude', steps, { verify: ['test $MUSTER_ITERATION = 2'] });
  await followUp(first, 'Go on.', 'away', { verify: [] });

  expect(first).toMatchObject({
    status: 'completed',
    assignment_generation: 1,
    usage: { ...tokensOf(2), cost_usd: 0.02 },
  });
  const [begun, , fresh, followed] = calls();
  expect(fresh).toMatchObject({
    cwd: begun.cwd,
    remembers: [],
    prompt: expect.stringMatching(/^Begin\..*checks failed/s),
  });
  expect(followed.remembers).toEqual([fresh.prompt]);
});

it("outlasts a provider's error, and an attempt that never ran the agent", async () => {
  const workspace = { repo: createRepository({ 'notes.txt': '' }).path };
  const steps = [ONE_ANSWER, { acts: [{ refuse: 'status 503' }] }, ONE_ANSWER];
  const { first, calls } = await begin('codex', steps, { workspace });
  const unready = await followUp(first, 'Never said.', 'away', { setup: ['false'], max_retries: 0 });
  const last = await followUp(unready, 'Go on.', 'here', { setup: [], max_retries: 1, retry_backoff: '0s' });

  expect([unready.status, last.status]).toEqual(['dead_letter', 'completed']);
  expect(last.usage).toMatchObject(tokensOf(1));
  expect(firstLines(calls().at(-1).remembers)).toEqual(['Begin.', 'Go on.']);
});

it('is left aside by another CLI, and where it cannot be written', async () => {
  const { first, env, calls } = await begin('claude', [ONE_ANSWER]);
  const other = await followUp(first, 'Go on.', 'away', { runner: 'codex' });
  const blocked = tempDir();
  writeFileSync(join(blocked, 'projects'), '');
  const stuck = await followUp(first, 'Go on.', 'here', { env: { ...env, CLAUDE_CONFIG_DIR: blocked } });

  expect([other.status, stuck.status]).toEqual(['completed', 'completed']);
  for (const { remembers, prompt } of calls().slice(1)) {
    expect([remembers, prompt]).toEqual([[], expect.stringMatching(/Begin\..*Go on\./s)]);
  }
  expect(await logOf(stuck)).toContain('cannot be restored, so a new one starts');
});
