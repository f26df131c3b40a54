import { expect, it } from 'vitest';
import { LIMITS } from '../../shared/src/limits.js';
import { describeStores } from '../support/index.js';
import { openRig, ref } from './rig.js';

const NEW = { runners: [{ name: 'claude' }], capabilities: ['checkpoints', 'messages'] };
const TASK = { runner: 'claude', prompt: 'Go.', wait_for_answer: '3d', max_retries: 0 };
const asks = (question = 'Which?', heard?: number) => ({ outcome: 'released' as const, question, heard });

describeStores('questions and messages', (kind) => {
  async function scene(task: object = TASK, hello: object = NEW) {
    const rig = await openRig(kind);
    const agent = await rig.connect('a', hello);
    const id = await rig.submit(task);
    const { tasks } = rig.store;
    return {
      ...rig,
      agent,
      id,
      tell: (text: string, question_id?: number | null) => tasks.tell(id, { text, question_id }, 'lead'),
      said: async () => (await tasks.messages(id)).map(({ kind, delivery }) => `${kind} ${delivery}`),
      needy: async () => (await rig.store.fleet.overview()).meta.attention.tasks,
    };
  }

  it('waits for an answer with no slot, no retry and no waste, and goes on from its session', async () => {
    const { agent, id, task, tell, said, needy, submit, store } = await scene();
    const result = { session_id: 's1' };
    await agent.finish(await agent.start(), { ...asks('Which \0 one?'), result, usage: { cost_usd: 2 } });
    expect(await task(id)).toMatchObject({
      status: 'queued',
      waiting: { reason: 'question' },
      question: 'Which \0 one?',
      question_id: 1,
      question_expires_at: '2030-03-13T12:00:00.000Z',
      attention: ['question'],
      retry_count: 0,
    });
    expect(await needy()).toBe(1);
    await submit({ command: 'true' });
    await agent.finish(await agent.start());

    expect(await tell('The first')).toMatchObject({ created: true, message: { kind: 'answer', question_id: 1 } });
    expect(await task(id)).toMatchObject({ status: 'assigned', question: null, attention: [], messages: 2 });
    const second = await agent.start();
    expect(second).toMatchObject({ last_message: 2, has_context: true });
    expect((await store.tasks.attempt(second))?.start?.from).toMatchObject({ generation: 1, interruption: 'question' });
    expect(await said()).toEqual(['question null', 'answer pending']);
    await store.tasks.saveCheckpoint(second, { sequence: 1, work: null, session: null, heard: 2 });
    expect(await said()).toEqual(['question null', 'answer delivered']);
    await agent.finish(second, { heard: 2 });
    expect(await task(id)).toMatchObject({ status: 'completed', attention: [] });
    expect((await store.fleet.overview()).meta.totals.wastedUsd).toBe(0);
  });

  it('takes an answer that names its question once, and refuses a different one', async () => {
    const { agent, tell, said } = await scene();
    await agent.finish(await agent.start(), asks());
    await expect(tell('Faster', null)).rejects.toThrow('now waits for an answer to question 1');
    await tell('Yes', 1);
    const second = await agent.start();
    expect(await tell('Yes', 1)).toMatchObject({ created: false, message: { id: 2 } });
    await expect(tell('No', 1)).rejects.toThrow('lead has answered question 1');
    await expect(tell('No', 2)).rejects.toThrow('has no question 2');
    await agent.finish(second, { heard: 2 });
    expect((await tell('Yes', 1)).created).toBe(false);
    await expect(tell('Also this')).rejects.toThrow('came too late');
    expect(await said()).toEqual(['question null', 'answer delivered']);
  });

  it('goes on when the time is up, and still passes a late answer on', async () => {
    const { agent, id, task, tell, said, needy, pass } = await scene({ ...TASK, wait_for_answer: '2h' });
    await agent.finish(await agent.start(), asks());
    await pass('119m');
    expect((await task(id)).question).toBe('Which?');
    await pass('1m');
    expect(await needy()).toBe(0);
    const second = await agent.start();
    await tell('Late', 1);
    expect(agent.all('task_told')).toEqual([{ type: 'task_told', ...ref(second), last_message: 3 }]);
    expect(await said()).toEqual(['question null', 'no_answer pending', 'answer pending']);
  });

  it('does not wait when a message crossed the question', async () => {
    const { agent, id, task, tell } = await scene();
    const first = await agent.start();
    await tell('Use the first');
    await agent.finish(first, asks());
    expect(await task(id)).toMatchObject({ status: 'assigned', assignment_generation: 2, question: null });
  });

  it('tells a sidecar of a steer until a checkpoint holds it, through any hub and after a reconnect', async () => {
    const { agent, id, store, disconnect, connect, pass, openHub } = await scene();
    const attempt = await agent.start();
    await disconnect(agent);
    await (kind.name === 'postgres' ? openHub().store : store).tasks.tell(id, { text: 'Stop that' }, 'lead');
    const back = await connect('a', NEW, [{ ...ref(attempt), state: 'running' }]);
    expect(back.all('task_told')).toEqual([{ type: 'task_told', ...ref(attempt), last_message: 1 }]);
    await store.tasks.saveCheckpoint(attempt, { sequence: 1, work: null, session: null, heard: 1 });
    await pass('10m');
    expect(back.all('task_told')).toHaveLength(1);
  });

  it('says so when the work ended without a message', async () => {
    const { agent, id, task, tell, said } = await scene();
    const attempt = await agent.start();
    await tell('One');
    await tell('Two');
    await agent.finish(attempt, { heard: 1 });
    expect(await task(id)).toMatchObject({ status: 'completed', attention: ['message_missed'] });
    expect(await said()).toEqual(['steer delivered', 'steer too_late']);
  });

  it('forgets its question with a cancel, and does not wait again at a retry', async () => {
    const { agent, id, task, store, needy, pass, said } = await scene({ ...TASK, wait_for_answer: '1h' });
    await agent.finish(await agent.start(), asks());
    expect(await store.tasks.cancel(id)).toMatchObject({ status: 'cancelled', question: null, attention: [] });
    await pass('2h');
    expect([await needy(), await said()]).toEqual([0, ['question null']]);
    await store.tasks.retry(id);
    expect((await task(id)).status).toBe('assigned');
  });

  it('never waits without the field, or past the limit of questions', async () => {
    const { agent, id, task, tell, submit } = await scene();
    for (let asked = 0; asked < LIMITS.questions; asked++) {
      await agent.finish(await agent.start(), asks('More?', 2 * asked));
      await tell('Yes');
    }
    await agent.finish(await agent.start(), asks('More?', 2 * LIMITS.questions));
    expect(await task(id)).toMatchObject({ status: 'assigned', question: null, retry_count: 0 });
    await agent.finish(await agent.start());
    const plain = await submit({ runner: 'claude' });
    await agent.finish(await agent.start(), asks());
    expect(await task(plain)).toMatchObject({ status: 'assigned', question: null });
  });

  it('bounds steers, and still takes the answer to a question', async () => {
    const { agent, tell } = await scene();
    const attempt = await agent.start();
    await Promise.all(Array.from({ length: LIMITS.steers }, () => tell('More')));
    await expect(tell('More')).rejects.toThrow('which is the limit');
    await agent.finish(attempt, asks('Which?', LIMITS.steers));
    expect((await tell('That')).message.kind).toBe('answer');
  });

  it('keeps a task with a message from an older sidecar, and refuses one for a task that runs there', async () => {
    const { agent, tell, submit, store, task, connect } = await scene({ runner: 'claude' }, { runners: NEW.runners });
    const running = await agent.start();
    await expect(tell('Stop')).rejects.toThrow('too old to take messages');
    const next = await submit({ runner: 'claude' });
    await store.tasks.tell(next, { text: 'Mind the header' }, 'lead');
    await agent.finish(running);
    expect((await task(next)).waiting?.message).toContain('asks questions and takes messages');
    expect(await (await connect('b', NEW)).start()).toMatchObject({ task_id: next, last_message: 1 });
  });

  it('lets a plain command take an answer, and no steer', async () => {
    const { agent, tell } = await scene({ command: 'make', wait_for_answer: '1h' });
    await expect(tell('Faster')).rejects.toThrow('is a plain command');
    await agent.finish(await agent.start(), asks());
    expect((await tell('Yes')).created).toBe(true);
  });
});
