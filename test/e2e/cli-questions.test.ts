/** @module-tag slow */
import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { describeRelease, freePort, startHub, startReleasedHub, tempDir, tempFile, until } from '../support/index.js';
import { ASKING, commandFor, startWithAsker } from './cli-questions-rig.js';
import { onTerminal, terminal } from './fixtures/terminal.js';
import { overHttp } from './mcp-rig.js';

const keptText = (stderr: string) => readFileSync(/your text is kept in (.*)/.exec(stderr)[1], 'utf8');

describe('muster tell', () => {
  it('answers from standard input, changes nothing when repeated, and keeps a text that is refused', async () => {
    const { hub, ask } = await startWithAsker();
    const id = await ask();
    const tell = (input: string, ...flags: string[]) =>
      hub.cli(['tell', id.slice(-8), '-', ...flags], { input, env: { TMPDIR: tempDir() } });
    const first = await tell('The new\none', '--question', '1', '--json');
    expect(JSON.parse(first.stdout)).toMatchObject({ id: 2, kind: 'answer', question_id: 1, text: 'The new\none' });
    expect((await hub.client.wait(id)).result.output).toBe('told: The new\none\n');
    expect((await tell('The new\none', '--question', '1')).stdout).toMatch(/^answered .* before; delivered\n$/);

    const refusals: [string, string[], number, RegExp][] = [
      ['The \x1b old', ['--question', '1'], 1, /has answered question 1 .* already/],
      ['Also this', [], 1, /came too late.*muster follow-up/],
      ['Yes', ['--question', '7'], 1, /has no question 7/],
      ['x'.repeat(20_000), [], 2, /the text: is past the limit of 16 KiB/],
      ['Anyone?', ['--hub', `http://127.0.0.1:${await freePort()}`], 1, /cannot reach the hub/],
    ];
    for (const [text, flags, code, cause] of refusals) {
      const refused = await tell(text, ...flags);
      expect(refused).toMatchObject({ code, stdout: '', stderr: expect.stringMatching(cause) });
      expect(keptText(refused.stderr)).toBe(text);
    }
    expect(await hub.client.messages(id).all()).toHaveLength(2);
  });

  it('says what still holds the task back once it has its answer', async () => {
    const { hub, ask } = await startWithAsker();
    const id = await ask();
    await hub.client.pauseQueue();
    expect(await hub.cli(['tell', id, 'The new one'])).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('waiting (paused)'),
    });
  });

  it('gives no answer to a later step by mistake, and an MCP wait for that step shows the question', async () => {
    const { hub, ask } = await startWithAsker();
    const id = await ask({ name: 'routes' });
    const second = await hub.client.submit({ follow_up_of: id, prompt: 'More.' });
    const third = await hub.client.submit({ follow_up_of: second.id, prompt: 'More.' });
    for (const given of ['routes', 'last']) {
      const refused = await hub.cli(['tell', given, 'The new one']);
      expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining(`Give ${id.slice(-8)} to answer it`) });
    }
    expect((await hub.cli(['tell', third.id.slice(-8), 'Be brief'])).stdout).toMatch(/^steered/);
    const mcp = await overHttp(hub);
    const waited = await mcp.call('wait_for_task', { id: third.id });
    expect(waited).toMatchObject({ id, question_id: 1, next: expect.stringContaining('tell_task') });
    await expect(mcp.call('list_tasks', { search: '日'.repeat(2_000) })).rejects.toThrow('500');
    const longest = '日'.repeat(500);
    await expect(mcp.call('list_tasks', { search: longest, cursor: longest })).rejects.toThrow('cursor');
  });

  it('steers a task that runs, and show says what was delivered and what came too late', async () => {
    const { hub } = await startWithAsker();
    const { id } = await hub.client.submit({ ...ASKING, input: 'wait' });
    await hub.untilStatus(id, 'running');
    const steered = await hub.cli(['tell', id, '--file', tempFile('note', 'Stop there')]);
    expect(steered.stdout).toBe(`steered ${id.slice(-8)}; its run is stopped and resumed with this\n`);
    await hub.client.wait(id);
    expect((await hub.cli(['show', id])).stdout).toMatch(
      /Messages\n {2}Message from \w+, .*, delivered\n {4}Stop there\n/,
    );

    const later = await hub.client.submit({ ...ASKING, delay: '1d' });
    expect((await hub.cli(['tell', 'last', 'Hurry'])).stdout).toContain('its next run gets this');
    expect((await hub.cli(['show', 'last'])).stdout).toContain('not delivered yet');
    await hub.client.cancel(later.id);
    expect((await hub.cli(['show', 'last'])).stdout).toContain('came too late');
    const { dialogue } = JSON.parse((await hub.cli(['show', 'last', '--json'])).stdout);
    expect(dialogue).toMatchObject([{ kind: 'steer', text: 'Hurry', delivery: 'too_late' }]);
  });

  it('names what is wrong with its words', async () => {
    const hub = await startHub();
    const mistakes: [string[], string][] = [
      [[], 'give either a text'],
      [['yes', '--file', 'x'], 'give either a text'],
      [['two', 'words'], 'put the text in quotes'],
      [[' '], 'the text: must not be empty'],
      [['yes', '--question', '0'], 'a whole number'],
    ];
    for (const [words, cause] of mistakes) {
      expect(await hub.cli(['tell', 'last', ...words])).toMatchObject({
        code: 2,
        stderr: expect.stringContaining(cause),
      });
    }
  });
});

describe('a question that waits', () => {
  it('is in each view with the command that answers it, ahead of newer troubles', async () => {
    const { hub, untilAsked } = await startWithAsker();
    const failing = Array.from({ length: 11 }, () => ({ command: 'false', max_retries: 0 }));
    const batch = await hub.client.submitBatch({ name: 'friday', tasks: [ASKING, ...failing] });
    const [id, ...others] = batch.task_ids;
    await untilAsked(id);
    for (const other of others) await hub.client.wait(other);

    const views = ['ls', 'ls --attention', 'status', 'show --batch friday', `show ${id}`, `logs ${id}`, 'review'];
    for (const view of [...views, 'review --batch friday', 'review --json']) {
      const { code, stdout, stderr } = await hub.cli(view.split(' '));
      expect(code, view).toBe(0);
      expect(stdout + stderr, view).toContain('or the new one?');
      expect(stdout + stderr, view).toContain(commandFor(id));
      for (const control of '\x1b\x07\r') expect(stdout + stderr, view).not.toContain(control);
    }
    expect((await hub.cli(['show', id])).stdout).toMatch(/\n {2}1 .* asked question 1 /);
    // A script gives each of these a verdict.
    expect(JSON.parse((await hub.cli(['review', '--json'])).stdout)).toHaveLength(11);
    expect((await hub.cli(['review', '--runner', 'shell'])).stderr).not.toContain('muster tell');
    const alone = await hub.cli(['review', '--runner', 'asker']);
    expect(alone).toMatchObject({ stdout: '', stderr: expect.not.stringContaining('nothing awaits') });
    for (const args of [
      ['review', id, '--accept'],
      ['retry', id],
    ]) {
      expect(await hub.cli(args)).toMatchObject({ code: 1, stderr: expect.stringContaining('queued') });
    }
  });

  it('is printed once by each command that waits, also for a task further on or a dependency', async () => {
    const { hub } = await startWithAsker();
    await hub.client.pauseQueue();
    const batch = await hub.client.submitBatch({ tasks: [ASKING] });
    const [id] = batch.task_ids;
    const dependent = await hub.client.submit({ command: 'true', depends_on: [id] });
    const unrelated = await hub.client.submit({ command: 'true', delay: '1d' });
    const waits = [
      `wait ${id}`,
      `logs -f ${id}`,
      `wait --batch ${batch.id}`,
      `wait ${dependent.id}`,
      `wait ${unrelated.id} ${id}`,
    ];
    const started = waits.map((words) => hub.startCli(words.split(' ')));
    await until(() => started[1].stderr.includes('paused'));
    await hub.client.resumeQueue();
    await until(() => started.every(({ stderr }) => stderr.includes(commandFor(id))));

    await hub.client.tell(id, { text: 'The new one' });
    await hub.client.cancel(unrelated.id);
    const ends = await Promise.all(started.map(({ exited }) => exited));
    expect(ends.map(({ code }) => code)).toEqual([0, 0, 0, 0, 1]);
    for (const { stderr } of started) expect(stderr.match(/waits for an answer:/g)).toHaveLength(1);
  });

  it.skipIf(!terminal)('is told of on the screen of a review, and offered no verdict', async () => {
    const { hub, ask } = await startWithAsker();
    const id = await ask();
    await hub.run({ command: 'false', max_retries: 0 });
    const review = onTerminal(hub, ['review']);
    await review.shows(/^1 of 1 .*Also, 1 task waits for an answer/s);
    review.type('q');
    await review.exited;
    expect(review.screen()).toContain(commandFor(id));

    const named = onTerminal(hub, ['review', id]);
    await named.exited;
    expect(named.screen()).toContain(commandFor(id));
  });
});

describeRelease('with a hub of the first release', () => {
  it('tell and --wait-for-answer say that it is too old, and the views find no question', async () => {
    const hub = await startReleasedHub();
    const { id } = await hub.client.submit({ runner: 'agent', prompt: 'Do it' });
    const told = await hub.cli(['tell', id, '-'], { input: 'Hello', env: { TMPDIR: tempDir() } });
    expect(told).toMatchObject({ code: 1, stderr: expect.stringContaining('too old for questions and messages') });
    expect(keptText(told.stderr)).toBe('Hello');
    const submitted = await hub.cli(['submit', '--wait-for-answer', '1h', '--', 'true']);
    expect(submitted).toMatchObject({ code: 1, stderr: expect.stringContaining('too old for "wait_for_answer"') });
    for (const view of [['ls'], ['status'], ['show', id], ['logs', id]]) {
      const { code, stdout, stderr } = await hub.cli(view);
      expect(code).toBe(0);
      expect(stdout + stderr).not.toMatch(/question/i);
    }
  });
});
