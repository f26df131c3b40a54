import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { MIGRATIONS } from '../../hub/src/store/db/migrations.js';
import type { HubEvent } from '../../shared/client/index.js';
import type { LogLine } from '../support/daemon.js';
import {
  createDatabase,
  describePostgres,
  sql,
  startHub,
  startSidecar,
  type TestHub,
  type TestSidecar,
  tempDir,
  tempFile,
  until,
  untilGone,
} from '../support/index.js';
import { FIRST_RUN, heldWork, linesOf, on, startWork } from './recovery-rig.js';

const FLAKY = `echo $MUSTER_TASK_ID >> runs
  [ -e mended ] || exit 1
  until [ -e go ] || [ ! -e runs ]; do sleep 0.1; done; echo primary`;

describePostgres('three hubs on one database', () => {
  let database_url: string;
  let [front, back, third]: TestHub[] = [];
  let sidecar: TestSidecar;
  beforeAll(async () => {
    database_url = await createDatabase();
    // A circuit stays open for as long as the hub of its agent says.
    const resets = ['300ms', '1h', '1h'];
    [front, back, third] = await Promise.all(resets.map((circuit_reset) => startHub({ database_url, circuit_reset })));
    sidecar = await startSidecar(back);
  });

  it('migrate it once when they start together', async () => {
    expect(await sql(database_url, 'SELECT version FROM store_format')).toHaveLength(MIGRATIONS.length);
    expect(await sql(database_url, 'SELECT state FROM meta')).toHaveLength(1);
    for (const hub of [front, back, third]) expect(hub.logs.filter((line) => line.level >= 40)).toEqual([]);
  });

  it('show a task through one that neither took it nor runs it: its live log, its events, its end', async () => {
    const seen: HubEvent[] = [];
    let isConnected = false;
    const watching = (async () => {
      for await (const event of third.client.events({ onConnect: () => (isConnected = true) })) {
        if (event.task_id) seen.push(event);
        if (event.type === 'completed') return;
      }
    })();
    await until(() => isConnected);

    const work = heldWork();
    const { id } = await front.client.submit(work.task);
    const waited = third.fetch(`/api/tasks/${id}?wait=50s`);
    const log = third.client.logs(id, { follow: true });
    expect((await log.next()).value).toMatchObject({ text: 'run 1\n' });
    work.release();

    expect(await (await waited).json()).toMatchObject({ ...FIRST_RUN, agent: sidecar.name });
    expect(await log.next()).toMatchObject({ done: true });
    await watching;
    expect(seen).toEqual(await front.client.taskEvents(id).all());
  });

  it('carry a cancel to the process, and a retry back to it', async () => {
    const work = await startWork(front);
    expect(await third.client.cancel(work.id)).toMatchObject({ status: 'cancelled' });
    await untilGone(work.pid);
    work.release();
    await front.client.retry(work.id);
    expect(await third.client.wait(work.id)).toMatchObject({ status: 'completed', result: { output: 'run 2\n' } });
  });

  it('make one task of an idempotency key that reaches them all at once', async () => {
    const task = { command: 'true', idempotency_key: 'once' };
    const receipts = await Promise.all([front, back, third].map((hub) => hub.client.submit(task)));
    expect(new Set(receipts.map(({ id }) => id)).size).toBe(1);
  });

  it('honour a pause, and a token that another made and revoked', async () => {
    await front.client.pauseQueue();
    const { id, waiting } = await back.client.submit({ command: 'true' });
    expect(waiting).toMatchObject({ reason: 'paused' });
    await third.client.resumeQueue();
    expect(await front.client.wait(id)).toMatchObject({ status: 'completed' });

    const made = await front.client.createToken({ name: 'reader', role: 'read' });
    const ask = async () =>
      (await back.fetch('/api/whoami', { headers: { authorization: `Bearer ${made.token}` } })).status;
    expect(await ask()).toBe(200);
    await third.client.revokeToken(made.id);
    await until(async () => (await ask()) === 401);
  });

  /** An agent of `hub` whose runner `flaky` has failed twice, and has been mended since. */
  async function openCircuit(hub: TestHub) {
    const cwd = tempDir();
    const runners = { flaky: { command: FLAKY, cwd }, steady: { command: 'echo fallback' } };
    const agent = await startSidecar(hub, { runners, slots: 8 });
    const task = { runner: 'flaky', ...on(agent) };
    await Promise.all([front, back].map((each) => each.run({ ...task, max_retries: 0 })));
    tempFile('mended', '', cwd);
    const isChange = (line: LogLine) => line.msg === 'circuit changed' && line.agent === agent.name;
    return {
      task,
      release: () => tempFile('go', '', cwd),
      runs: () => linesOf(join(cwd, 'runs')).length,
      untilLogged: (state: string) =>
        until(() => [front, back, third].some((each) => each.logs.some((l) => isChange(l) && l.state === state))),
    };
  }

  it('skip a runner after two failures, with no process started, and use the fallback', async () => {
    const { task, runs, untilLogged } = await openCircuit(back);
    await untilLogged('open');
    const ended = await Promise.all([front, back, third].map((hub) => hub.run({ ...task, fallback: 'steady' })));
    expect(ended).toMatchObject(Array(3).fill({ status: 'completed', runner: 'steady', assignment_generation: 1 }));
    expect(runs()).toBe(2);
  });

  it('admit exactly one trial after the reset, however many tasks wait', async () => {
    const { task, runs, release, untilLogged } = await openCircuit(front);
    await third.client.pauseQueue();
    const waiting = await Promise.all(Array.from({ length: 8 }, (_, n) => (n % 2 ? front : back).client.submit(task)));
    await untilLogged('half_open');
    await third.client.resumeQueue();

    await until(() => runs() > 2);
    // Each of these is a chance to hand out a second trial.
    for (const hub of [front, back]) {
      expect(await hub.run({ ...task, fallback: 'steady' })).toMatchObject({ runner: 'steady' });
    }
    const during = await Promise.all(waiting.map(({ id }) => third.client.task(id)));
    expect(during.filter((each) => each.waiting?.reason === 'circuit_open')).toHaveLength(waiting.length - 1);
    expect(runs()).toBe(3);

    release();
    for (const { id } of waiting) expect((await third.client.wait(id)).result?.output).toBe('primary\n');
    await untilLogged('closed');
  });
});
