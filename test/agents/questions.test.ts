import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { applyPatch, createRepository } from '../e2e/fixtures/repository.js';
import { startProxy, type TestHub, tempDir, until } from '../support/index.js';
import { processesOf, tokensOf } from './observations.js';
import { startRealHub } from './real-fleet.js';

const WITHIN_MS = 100_000;
const QUESTION = 'Tabs or "spaces"?\n$(touch nothing)';
const STEER = 'Leave the header alone.';
const ASK = {
  claude: { name: 'mcp__muster_questions__ask_person' },
  codex: { name: 'ask_person', namespace: 'mcp__muster_questions' },
};

const waitFor = (file: string) => `until test -e ${file}; do sleep 0.1; done`;
const timesSaid = ({ texts }, words: string) => texts.join('\n').split(words).length - 1;
const untilAsked = (hub: TestHub, id: string) =>
  until(async () => {
    const task = await hub.client.task(id);
    if (!task.question) throw new Error(JSON.stringify(task));
    return task;
  }, WITHIN_MS);
const deliveries = async (hub: TestHub, id: string) =>
  (await hub.client.messages(id).all()).map((each) => each.delivery);

async function scene(preset: string) {
  const real = await startRealHub(preset);
  const repo = createRepository({ 'notes.txt': '' });
  const task = { runner: preset, prompt: 'Format the notes.', workspace: { repo: repo.path }, retry_backoff: '0s' };
  /** The model gives these in turn from now on. The last one repeats. */
  const reply = (...replies: object[]) => {
    const before = real.model.requests.length;
    real.model.script = () => replies[real.model.requests.length - before - 1] ?? replies.at(-1);
  };
  const asking = ASK[preset]
    ? { tool: { ...ASK[preset], input: { question: QUESTION } } }
    : { command: `echo ${btoa(JSON.stringify({ question: QUESTION }))} | base64 -d > /sandbox/out/result.json` };
  return { ...real, repo, task, reply, asking };
}

describe.each([
  ['claude', false],
  ['claude', true],
  ['codex', false],
  ['codex', true],
  ['gemini', true],
])('a question of the real %s (sandbox: %s)', (preset, sandbox) => {
  it('frees its slot, outlasts restarts, and is answered once in the same conversation elsewhere', async () => {
    const { model, hub, addSidecar, repo, task, reply, asking } = await scene(preset);
    // Longer than the path of a socket may be.
    const first = await addSidecar({ slots: 1, sandbox, data_dir: join(tempDir(), 'long'.repeat(30)) });
    reply({ command: 'echo early > early.txt; echo "plan $((6 * 7))"' }, asking, { text: 'I will wait.' });
    const { id } = await hub.client.submit({ ...task, wait_for_answer: '3d', max_retries: 0 });
    const waiting = await untilAsked(hub, id);
    expect(waiting).toMatchObject({ status: 'queued', question: QUESTION, attention: ['question'], retry_count: 0 });
    const offer = ASK[preset] ? 'Ask the person who oversees' : 'as JSON to the file /sandbox/out/result.json';
    expect(JSON.stringify(model.requests[0].body)).toContain(offer);
    expect(await hub.run({ command: 'true' })).toMatchObject({ status: 'completed', agent: first.name });

    await Promise.all([hub.kill(), first.kill()]);
    await hub.start();
    await first.start();
    await hub.client.drainAgent(first.name);
    const second = await addSidecar({ sandbox });
    reply({ command: 'cp early.txt late.txt' }, { text: 'All done.' });
    const answer = { text: 'Use tabs, please.', question_id: waiting.question_id };
    await hub.client.tell(id, answer);
    await hub.client.tell(id, answer);
    const done = await hub.untilStatus(id, 'completed', WITHIN_MS);

    expect(done).toMatchObject({ agent: second.name, attention: [], retry_count: 0, usage: tokensOf(5) });
    const last = model.requests.at(-1);
    expect([timesSaid(last, 'Format the notes.'), timesSaid(last, answer.text)]).toEqual([1, 1]);
    expect(JSON.stringify(last.body)).toContain('plan 42');
    expect((await applyPatch(hub, id, repo)).git('status', '--short')).toBe('?? early.txt\n?? late.txt');
    expect(await deliveries(hub, id)).toEqual([null, 'delivered']);
    expect((await hub.client.transcript(id))[0].text).toContain(answer.text);
  });
});

describe.each(['claude', 'codex', 'gemini'])('the real %s', (preset) => {
  it('is stopped if it works on after its question', async () => {
    const { hub, addSidecar, task, reply, asking, runner } = await scene(preset);
    await addSidecar({ sandbox: !ASK[preset], runners: { [preset]: { ...runner, steer_wait: '1s' } } });
    reply(asking, { command: 'sleep 300' });
    const { id } = await hub.client.submit({ ...task, wait_for_answer: '3d' });
    expect((await untilAsked(hub, id)).failure).toBeNull();
    expect(processesOf(id)).toEqual([]);
  });

  it.each([
    ['a steer between two tool calls', false],
    ['a steer in a long tool call', true],
    ['a sidecar that stops', true],
  ])('keeps the turn that it was in at %s', async (cause, sandbox) => {
    const { model, hub, addSidecar, task, reply, runner } = await scene(preset);
    const settings = { sandbox, drain_timeout: '1ms', runners: { [preset]: { ...runner, steer_wait: '1s' } } };
    const sidecar = await addSidecar(settings);
    const next = cause.includes('long') ? { command: 'sleep 300' } : { text: 'Hm.', silentMs: 60_000 };
    reply({ command: 'echo "plan $((6 * 7))"' }, next);
    const { id } = await hub.client.submit(task);
    await until(() => model.requests.length === 2, WITHIN_MS);
    if (next.command) await until(async () => (await hub.client.logText(id)).includes('sleep 300'));
    reply({ text: 'All done.' });
    if (cause.includes('steer')) await hub.client.tell(id, { text: STEER });
    else await sidecar.stop().then(() => addSidecar(settings));
    await hub.untilStatus(id, 'completed', WITHIN_MS);
    const last = model.requests.at(-1);
    expect(JSON.stringify(last.body)).toContain('plan 42');
    expect(timesSaid(last, STEER)).toBe(cause.includes('steer') ? 1 : 0);
  });
});

describe.each(['claude', 'codex'])('the real %s', (preset) => {
  it('finishes its tool call and then hears a steer once, which was sent while the link was cut', async () => {
    const { model, hub, addSidecar, repo, task, reply } = await scene(preset);
    const link = await startProxy(hub);
    await addSidecar({ hub: link.url });
    const folder = tempDir();
    const gate = join(folder, 'gate');
    reply({ command: `${waitFor(gate)}; echo early > early.txt; echo "plan $((6 * 7))"` });
    const { id } = await hub.client.submit(task);
    await until(async () => (await hub.client.logText(id).catch(() => '')).includes('until test'), WITHIN_MS);
    model.script = (request) =>
      timesSaid(request, STEER) ? { text: 'Understood.' } : { text: 'No.', silentMs: 60_000 };
    link.cut();
    await hub.client.tell(id, { text: STEER });
    link.restore();
    await until(async () => (await hub.client.logText(id)).includes('A message has come'));
    writeFileSync(gate, '');
    const done = await hub.untilStatus(id, 'completed', WITHIN_MS);

    expect(done).toMatchObject({
      assignment_generation: 1,
      attention: [],
      result: { output: 'Understood.', iterations: 1 },
    });
    expect(done.usage).toMatchObject(tokensOf(2));
    expect(done.usage.cost_complete).toBeUndefined();
    const last = model.requests.at(-1);
    expect([timesSaid(last, 'Format the notes.'), timesSaid(last, STEER)]).toEqual([1, 1]);
    expect(last.toolResults.join()).toContain('plan 42');
    expect((await applyPatch(hub, id, repo)).read('early.txt')).toBe('early\n');
    expect(await deliveries(hub, id)).toEqual(['delivered']);
  });

  it.each([
    ['before the model has responded', 'pending'],
    ['once a checkpoint holds it', 'delivered'],
  ])('has a steer once on another machine, when its own dies %s', async (_when, delivery) => {
    const { model, hub, addSidecar, task, reply, runner } = await scene(preset);
    const runners = { [preset]: { ...runner, steer_wait: '1s' } };
    const doomed = await addSidecar({ checkpoint_interval: '1s', runners });
    reply({ command: 'echo "plan $((6 * 7))"' }, { command: 'sleep 300' });
    const { id } = await hub.client.submit({ ...task, stuck_after: '1s' });
    await until(async () => (await hub.client.logText(id).catch(() => '')).includes('sleep 300'), WITHIN_MS);
    const slow = { text: 'Hm.', silentMs: 60_000 };
    reply(...(delivery === 'pending' ? [] : [{ command: 'true' }]), slow);
    await hub.client.tell(id, { text: STEER });
    await until(() => timesSaid(model.requests.at(-1), STEER) === 1, WITHIN_MS);
    await until(async () => (await hub.client.transcript(id)).some(({ text }) => text.includes(STEER)));
    await until(async () => (await deliveries(hub, id))[0] === delivery);
    await doomed.kill();
    await until(() => processesOf(id).length === 0);
    for (const folder of [doomed.dataDir, doomed.home]) rmSync(folder, { recursive: true, force: true });

    reply({ text: 'All done.' });
    await addSidecar();
    expect((await hub.untilStatus(id, 'completed', WITHIN_MS)).result.warnings.map(({ code }) => code)).not.toContain(
      'message_missed',
    );
    const last = model.requests.at(-1);
    expect(timesSaid(last, STEER)).toBe(1);
    expect(last.toolResults.join()).toContain('plan 42');
    expect(await deliveries(hub, id)).toEqual(['delivered']);
  });
});

describe.each([
  ['opencode', false],
  ['opencode', true],
  ['copilot', false],
  ['copilot', true],
])('the real %s (sandbox: %s)', (preset, sandbox) => {
  it('asks, gets the answer in a new session with its edits, and then hears a steer once in that session', async () => {
    const { model, hub, addSidecar, repo, task, reply } = await scene(preset);
    await addSidecar({ sandbox });
    const toolIn = ({ tools }) => tools.find((name) => name.endsWith('ask_person'));
    const first = [{ command: 'echo early > early.txt' }, undefined, { text: 'I will wait.' }];
    model.script = (request) =>
      first[model.requests.length - 1] ?? { tool: { name: toolIn(request), input: { question: QUESTION } } };
    const { id } = await hub.client.submit({ ...task, wait_for_answer: '3d', max_retries: 0 });
    expect((await untilAsked(hub, id)).question).toBe(QUESTION);

    reply({ command: 'cp early.txt late.txt; echo "plan $((6 * 7))"' }, { text: 'Hm.', silentMs: 60_000 });
    await hub.client.tell(id, { text: 'Use tabs, please.' });
    await until(() => model.requests.length === 5, WITHIN_MS);
    reply({ text: 'All done.' });
    await hub.client.tell(id, { text: STEER });
    const done = await hub.untilStatus(id, 'completed', WITHIN_MS);

    expect(done).toMatchObject({ attention: [], retry_count: 0, usage: tokensOf(5), result: { output: 'All done.' } });
    const last = model.requests.at(-1);
    const said = ['Format the notes.', QUESTION, 'Use tabs, please.', STEER].map((words) => timesSaid(last, words));
    expect(said).toEqual([1, 1, 1, 1]);
    expect(last.toolResults.join()).toContain('plan 42');
    expect((await applyPatch(hub, id, repo)).read('late.txt')).toBe('early\n');
    expect(await deliveries(hub, id)).toEqual([null, 'delivered', 'delivered']);
  });
});
