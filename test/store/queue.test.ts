import { expect, it } from 'vitest';
import { describeConformance } from '../support/index.js';
import { openRig, ref } from './rig.js';

describeConformance('the queue', (kind) => {
  it('takes a task from queued to completed, with its history', async () => {
    const rig = await openRig(kind);
    const id = await rig.submit({ command: 'true', env: { KEY: 'secret' } });
    expect(await rig.task(id)).toMatchObject({
      status: 'queued',
      assignment_generation: 0,
      waiting: { reason: 'no_agent' },
      spec: { runner: 'shell', tier: 'simple', timeout: '10m', max_retries: 3, env: { KEY: '[hidden]' } },
    });
    const agent = await rig.connect('a');
    const attempt = await agent.start();
    expect(attempt).toMatchObject({ generation: 1, timeout_ms: 600_000, task: { env: { KEY: 'secret' } } });
    expect(await agent.finish(attempt, { result: { output: 'hi' } })).toBe(true);
    expect(await rig.task(id)).toMatchObject({
      status: 'completed',
      agent: 'a',
      result: { output: 'hi' },
      failure: null,
    });
    expect((await rig.events(id)).map((event) => event.type)).toEqual([
      'submitted',
      'assigned',
      'started',
      'completed',
    ]);
    expect((await rig.store.fleet.overview()).meta.counts).toMatchObject({ queued: 0, running: 0, completed: 1 });
  });

  it('assigns by priority, then age, across routes', async () => {
    const rig = await openRig(kind);
    const inputs = [0, 5, 0, -1, 5, 9, 0].map((priority, n) => ({
      command: `${n}`,
      priority,
      requires: n % 2 ? ['x'] : [],
    }));
    await rig.store.tasks.submit([...inputs, { command: 'never', priority: 100, requires: ['gpu'] }], 'tester');
    const agent = await rig.connect('a', { slots: 3, tags: ['x'] });
    const order = [];
    for (let open = agent.assignments(); open.length > 0; open = agent.assignments()) {
      expect(open.length).toBeLessThanOrEqual(3);
      order.push(...open.map((attempt) => attempt.task.command));
      for (const attempt of open) await agent.finish(attempt);
    }
    expect(order).toEqual(['5', '1', '4', '0', '2', '6', '3']);
  });

  it('assigns none that was cancelled or overtaken after it was read ahead', async () => {
    const rig = await openRig(kind);
    const tasks = Array.from({ length: 40 }, (_, n) => ({ command: `${n}`, prompt: 'x'.repeat(n * 300) }));
    const { receipt } = await rig.store.batches.submit({ tasks }, 'tester');
    const agent = await rig.connect('a', { slots: 10 });
    await rig.store.settle();
    await rig.store.tasks.cancel(receipt.task_ids[11]);
    await rig.submit({ command: 'urgent', priority: 1 });
    await Promise.all(agent.assignments().map((attempt) => agent.finish(attempt)));
    const next = agent.assignments().map((attempt) => attempt.task);
    expect(next).toMatchObject([{ command: 'urgent' }, tasks[10], ...tasks.slice(12, 20)]);
  });

  it('fills the least loaded agent, and keeps to the slots of a runner', async () => {
    const rig = await openRig(kind);
    const first = await rig.connect('a', { slots: 4, runners: [{ name: 'r', slots: 1 }] });
    const second = await rig.connect('b', { slots: 4, runners: [{ name: 'r', slots: 2 }] });
    const ids = [];
    for (let n = 0; n < 4; n++) ids.push(await rig.submit({ runner: 'r' }));
    expect([first.assignments().length, second.assignments().length]).toEqual([1, 2]);
    expect((await rig.task(ids[3])).waiting?.reason).toBe('no_free_slot');
  });

  it('says what no agent offers', async () => {
    const rig = await openRig(kind);
    const runners = [{ name: 'r' }, { name: 'broken', available: false, reason: 'no login' }];
    await rig.connect('a', { allow_commands: false, runners, tags: ['agent:b'] });
    const why = async (input: object) => (await rig.task(await rig.submit(input))).waiting?.message;
    expect(await why({ command: 'true' })).toContain('allow_commands');
    expect(await why({ runner: 'claude' })).toContain('"claude"');
    expect(await why({ runner: 'r', requires: ['agent:b'] })).toContain('"agent:b"');
    expect(await why({ runner: 'r', verify: ['true'] })).toContain('allow_commands');
    expect(await why({ runner: 'r', workspace: { repo: '/srv/repo' } })).toContain('allow_commands');
    expect(await why({ runner: 'broken' })).toContain('no login');
  });

  it('answers a repeated key with the same task, in one commit or later, and refuses another body', async () => {
    const rig = await openRig(kind);
    const input = { command: 'true', priority: 1, idempotency_key: 'k\0' };
    const [first, second, other] = await rig.store.tasks.submit([input, input, { ...input, priority: 2 }], 'tester');
    expect([first.created, second.created, other.code]).toEqual([true, false, 'idempotency_mismatch']);
    expect(await rig.submit({ idempotency_key: 'k\0', priority: 1, command: 'true' })).toBe(first.task.id);
    expect((await rig.store.fleet.overview()).meta.counts.queued).toBe(1);
  });

  it('holds work while paused, drained or scheduled', async () => {
    const rig = await openRig(kind);
    const agent = await rig.connect('a');
    await rig.store.fleet.setPaused(true);
    const id = await rig.submit({ command: 'true', delay: '30d' });
    const reason = async () => (await rig.task(id)).waiting?.reason;
    rig.time.now += 29 * 86_400_000;
    await rig.sweep();
    expect(await reason()).toBe('scheduled');
    await rig.pass('1d');
    expect(await reason()).toBe('paused');
    await rig.store.fleet.control('a', 'drain');
    await rig.store.fleet.setPaused(false);
    expect(await reason()).toBe('no_agent');
    expect(agent.assignments()).toEqual([]);
    await rig.store.fleet.control('a', 'resume');
    expect(agent.assignments()).toHaveLength(1);
  });

  it('ends a cancelled task at once, and keeps its slot and its cancel until the attempt closes', async () => {
    const rig = await openRig(kind);
    const agent = await rig.connect('a');
    const id = await rig.submit({ command: 'true', timeout: '5h' });
    const attempt = await agent.start();
    expect((await rig.store.tasks.cancel(id)).status).toBe('cancelled');
    await expect(rig.store.tasks.cancel(id)).rejects.toMatchObject({ code: 'conflict' });
    await rig.store.tasks.retry(id);
    await rig.pass('1h');
    expect(agent.all('task_cancel').length).toBeGreaterThan(1);
    expect(agent.assignments()).toEqual([]);
    expect(await agent.finish(attempt, { result: { output: 'late' } })).toBe(false);
    expect(await rig.task(id)).toMatchObject({ status: 'assigned', assignment_generation: 2, result: null });
  });

  it('counts usage once, however often it is reported', async () => {
    const rig = await openRig(kind);
    const agent = await rig.connect('a');
    const id = await rig.submit({ command: 'true', retry_backoff: '0s' });
    await agent.fail('exit_code', {}, { usage: { input_tokens: 7 } });
    const attempt = await agent.start();
    await agent.say({ type: 'task_progress', ...ref(attempt), usage: { input_tokens: 5, cost_usd: 0.1 } });
    for (const _ of [1, 2])
      await agent.finish(attempt, { usage: { input_tokens: 10, output_tokens: 3, cost_usd: 0.3 } });
    expect((await rig.task(id)).usage).toMatchObject({
      input_tokens: 17,
      output_tokens: 3,
      cost_usd: 0.3,
      cost_complete: false,
    });
    expect((await rig.store.fleet.overview()).budget).toMatchObject({ consumed_usd: 0.3, total_entries: 1 });
  });

  it('keeps any text as it was given, and finds nothing by a NUL', async () => {
    const rig = await openRig(kind);
    const text = 'a\0b \ud800 \\u0000 " \' \\ é';
    const agent = await rig.connect('a', { runners: [{ name: 'constructor' }], tags: [text] });
    const input = { runner: 'constructor', prompt: text, name: text, labels: { [text]: text }, requires: [text] };
    const id = await rig.submit({ ...input, concurrency: { key: text }, max_retries: 0 });
    await agent.fail('exit_code', { message: text }, { result: { output: text } });
    expect(await rig.task(id)).toMatchObject({ spec: input, result: { output: text }, failure: { message: text } });
    await expect(rig.task('\0')).rejects.toMatchObject({ code: 'not_found' });
  });

  it('lets a bad operation fail alone', async () => {
    const rig = await openRig(kind);
    const agent = await rig.connect('a');
    const malformed = agent.say({ type: 'state_report' } as never);
    const [bad, good] = await Promise.allSettled([malformed, rig.submit({ command: 'true' })]);
    expect([bad.status, good.status]).toEqual(['rejected', 'fulfilled']);
    await rig.sweep();
    expect(agent.assignments()).toHaveLength(1);
  });

  it('stores each log line once, and keeps the start and the end of a long log', async () => {
    const rig = await openRig(kind);
    const agent = await rig.connect('a');
    const id = await rig.submit({ command: 'yes' });
    const attempt = ref(await agent.start());
    const line = (seq: number, text: string) =>
      agent.say({ type: 'task_log', ...attempt, seq, stream: 'stdout', text });
    for (const _ of [1, 2]) await line(1, 'start\n');
    for (let seq = 2; seq < 14; seq++) await line(seq, '€'.repeat(2 ** 20));
    await line(14, 'end\n');
    const { seq } = await rig.store.tasks.locate(id);
    let text = '';
    for (let offset: number | undefined = 0; offset !== undefined; ) {
      const { chunks } = await rig.store.logs.read(seq, 1, offset);
      text += chunks.map((chunk) => chunk.text).join('');
      offset = chunks.at(-1)?.endOffset;
    }
    expect(text.replace(/€+/g, '€')).toMatch(/^start\n€\n\[muster: [\d.]+ MiB cut here.*\]\n€end\n$/);
    expect(Buffer.byteLength(text)).toBeLessThanOrEqual(32 * 2 ** 20);
    expect(agent.all('log_ack').at(-1)?.seq).toBe(14);
  });
});
