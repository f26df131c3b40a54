import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { LIMITS } from '../../shared/src/limits.js';
import { startSidecar as startInProcess } from '../../sidecar/src/index.js';
import { onCleanup, startHub, startProxy, startSidecar, type TestHub, tempDir, until } from '../support/index.js';
import { applyPatch, createRepository } from './fixtures/repository.js';

const ASKER = [process.execPath, join(import.meta.dirname, 'fixtures/asker.js')];
const SETTINGS = { runners: { asker: { command: ASKER, steer_wait: '100ms' } } };
const TASK = { runner: 'asker', prompt: 'Tidy up.', max_retries: 0 };
const NEVER = '/no/such/file';

const untilAsked = (hub: TestHub, id: string) =>
  until(async () => {
    const task = await hub.client.task(id);
    return task.question !== null && task;
  });
const untilLogged = (hub: TestHub, id: string, text: string) =>
  until(async () => (await hub.client.logText(id).catch(() => '')).includes(text));
const deliveries = async (hub: TestHub, id: string) =>
  (await hub.client.messages(id).all()).map((each) => each.delivery);

async function fleet() {
  const hub = await startHub();
  return { hub, sidecar: await startSidecar(hub, SETTINGS) };
}

it('has a command ask, wait through a restart of the hub, and go on with its edits and the answer', async () => {
  const { hub } = await fleet();
  const repo = createRepository({ 'notes.txt': '' });
  const input = [{ write: 'early', question: 'Is the password a-secret-value?' }, { write: 'late' }];
  const fields = {
    workspace: { repo: repo.path },
    env: { DEPLOY_TOKEN: 'a-secret-value' },
    verify: ['grep late notes.txt'],
  };
  const { id } = await hub.client.submit({ ...TASK, ...fields, input, wait_for_answer: '3d' });
  expect((await untilAsked(hub, id)).question).toBe('Is the password [masked]?');
  await hub.kill();
  await hub.start();
  await hub.client.tell(id, { text: 'Yes, "$(it is)".' });
  const done = await hub.client.wait(id);

  expect(done).toMatchObject({ status: 'completed', attention: [], retry_count: 0 });
  expect(done.result?.output).toMatch(/^Tidy up\..*You asked:\nIs the password.*Yes, "\$\(it is\)"\.$/s);
  expect((await applyPatch(hub, id, repo)).read('notes.txt')).toBe('early\nlate\n');
  expect(await deliveries(hub, id)).toEqual([null, 'delivered']);
  expect(await hub.client.report(id)).toMatch(/Answer from admin, .*, delivered:\n\n```\nYes/);
});

describe('questions and messages', { tags: ['slow'] }, () => {
  it('tells a runner to use its own judgement when the time is up, and the result says so', async () => {
    const { hub } = await fleet();
    const done = await hub.run({ ...TASK, input: [{ question: 'Which port?' }, {}], wait_for_answer: '200ms' });
    expect(done).toMatchObject({ status: 'completed', attention: ['question_unanswered'] });
    expect(done.result?.output).toContain('Use your own judgement');
    expect(done.result?.warnings[0]?.message).toContain('Which port?');
  });

  it('never waits without the field, and ends a runner that always asks as a partial pass', async () => {
    const { hub } = await fleet();
    const input = [{ question: 'Sure?' }];
    const plain = await hub.run({ ...TASK, input });
    expect(plain).toMatchObject({ status: 'completed', attention: ['invalid_result'] });
    expect(plain.result?.warnings[0]?.message).toContain('no "wait_for_answer", so nobody was asked: Sure?');
    const endless = await hub.run({ ...TASK, input, wait_for_answer: '1ms' });
    expect(endless).toMatchObject({ status: 'partial_pass', assignment_generation: LIMITS.questions + 1 });
    expect(endless.result?.output).toContain('may ask no more questions');
  });

  it('does not wait for an answer that it could not pay to act on', async () => {
    const { hub } = await fleet();
    const input = [{ question: 'Which port?', usage: { cost_usd: 1 } }];
    const done = await hub.run({ ...TASK, input, wait_for_answer: '3d', max_cost_usd: 1 });
    expect(done).toMatchObject({ status: 'partial_pass', result: { warnings: [{ code: 'cost_limit_reached' }] } });
    expect(done.result?.warnings[0]?.message).toContain('"Which port?"');
  });

  it('keeps the question of a run that then meets its deadline', async () => {
    const { hub } = await fleet();
    const command = `echo '{"question":"Which port?"}' > "$MUSTER_RESULT_FILE"; sleep 300`;
    const { id } = await hub.client.submit({ command, wait_for_answer: '3d', timeout: '3s', max_retries: 0 });
    expect(await untilAsked(hub, id)).toMatchObject({ question: 'Which port?', failure: null });
  });

  it('cuts a question that is too long, and gives a plain command its answer in the task file alone', async () => {
    const { hub } = await fleet();
    const input = [{ question: 'é'.repeat(LIMITS.messageBytes) }, {}];
    const { id } = await hub.client.submit({ command: ASKER, prompt: 'data', input, wait_for_answer: '1h' });
    expect((await untilAsked(hub, id)).question).toMatch(/^é+\n… \(cut at 16 KiB\)$/);
    await hub.client.tell(id, { text: 'No' });
    expect((await hub.client.wait(id)).result).toMatchObject({
      output: 'data',
      data: [{ kind: 'answer', text: 'No' }],
    });
  });

  it('stops a command for a steer that was sent across a cut link, and runs it again in the same iteration', async () => {
    const hub = await startHub();
    const link = await startProxy(hub);
    await startSidecar(hub, { ...SETTINGS, hub: link.url });
    const { id } = await hub.client.submit({ ...TASK, input: [{ waitFor: NEVER }, {}] });
    await untilLogged(hub, id, 'run 0 has begun');
    link.cut();
    expect(await hub.client.tell(id, { text: 'Skip the header.' })).toMatchObject({
      kind: 'steer',
      delivery: 'pending',
    });
    link.restore();
    const done = await hub.client.wait(id);
    expect(done).toMatchObject({
      status: 'completed',
      assignment_generation: 1,
      attention: [],
      result: { iterations: 1 },
    });
    expect(done.result?.output.split('Skip the header.')).toHaveLength(2);
    expect(await deliveries(hub, id)).toEqual(['delivered']);
  });

  it('keeps a steer when the sidecar dies just after it', async () => {
    const { hub, sidecar } = await fleet();
    const gate = join(tempDir(), 'gate');
    const { id } = await hub.client.submit({ ...TASK, max_retries: 1, input: [{ waitFor: NEVER }, { waitFor: gate }] });
    await untilLogged(hub, id, 'run 0 has begun');
    await hub.client.tell(id, { text: 'Skip the header.' });
    await sidecar.kill();
    writeFileSync(gate, '');
    await sidecar.start();
    expect((await hub.client.wait(id)).result?.output.split('Skip the header.')).toHaveLength(2);
  });

  it.each([
    ['the checks', 2],
    ['the checks of a catch-up', 1],
  ])('gives a steer that comes during %s an iteration of its own', async (when, iterations) => {
    const { hub } = await fleet();
    const earlier = { ...TASK, input: [{ write: 'early' }], workspace: { repo: createRepository({ a: '' }).path } };
    const links = when.includes('catch-up') && { follow_up_of: (await hub.run(earlier)).id, catch_up: true };
    const gate = join(tempDir(), 'gate');
    const verify = [`echo checking; until test -e ${gate}; do sleep 0.05; done`];
    const { id } = await hub.client.submit({ ...TASK, input: [{}], verify, max_iterations: 1, ...links });
    await untilLogged(hub, id, 'checking\n');
    await hub.client.tell(id, { text: 'One more thing.' });
    // The assignment of this one follows the word of the message on the same socket.
    await hub.run({ command: 'true' });
    writeFileSync(gate, '');
    const done = await hub.client.wait(id);
    expect(done).toMatchObject({ status: 'completed', attention: [], result: { iterations } });
    expect(done.result?.output).toContain('One more thing.');
  });

  it('tells a follow-up with no session what its task was asked and told', async () => {
    const { hub } = await fleet();
    const { id } = await hub.client.submit({ ...TASK, input: [{ question: 'Which?' }, {}], wait_for_answer: '1h' });
    await untilAsked(hub, id);
    await hub.client.tell(id, { text: 'The blue one.' });
    await hub.client.wait(id);
    const next = await hub.run({ follow_up_of: id, prompt: 'Again.', input: [{}] });
    expect(next.result?.output).toContain('While that was worked on, this was said:\n\nYou asked:\nWhich?');
  });

  it('lets a function ask, and calls it again for a steer once it has returned', async () => {
    const hub = await startHub();
    const calls: string[][] = [];
    let release = () => {};
    const run = async ({ messages = [] }) => {
      calls.push(messages.map(({ text }) => text));
      if (messages.length === 0) return { question: 'Which?' };
      if (messages.length === 2) await new Promise<void>((resolve) => (release = resolve));
      return 'done';
    };
    const settings = { hub: hub.url, token: hub.token, data_dir: tempDir(), log_level: 'silent', slots: 2 };
    const sidecar = await startInProcess({ ...settings, runners: { asker: { run } } });
    onCleanup(() => sidecar.stop());
    const { id } = await hub.client.submit({ ...TASK, wait_for_answer: '1h' });
    await untilAsked(hub, id);
    await hub.client.tell(id, { text: 'That' });
    await until(() => calls.length === 2);
    await hub.client.tell(id, { text: 'Quickly' });
    await untilLogged(hub, id, 'A message has come');
    release();
    expect(await hub.client.wait(id)).toMatchObject({ status: 'completed', attention: [] });
    expect(calls).toEqual([[], ['Which?', 'That'], ['Which?', 'That', 'Quickly']]);
  });

  it('refuses a message that is empty or too long, or comes with a read token', async () => {
    const hub = await startHub();
    const { id } = await hub.client.submit(TASK);
    await expect(hub.client.tell(id, { text: ' \n' })).rejects.toThrow('must not be empty');
    await expect(hub.client.tell(id, { text: 'x'.repeat(LIMITS.messageBytes + 1) })).rejects.toThrow('16 KiB');
    const { token } = await hub.client.createToken({ name: 'viewer', role: 'read' });
    const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
    const path = `/api/tasks/${id}/messages`;
    expect((await hub.fetch(path, { method: 'POST', headers, body: '{"text":"Hi"}' })).status).toBe(403);
    expect(await (await hub.fetch(path, { headers })).json()).toEqual({ items: [], next_cursor: null });
  });
});
