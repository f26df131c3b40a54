/** @module-tag slow */
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { describe, expect, it, vi } from 'vitest';
import { DATABASE_FILE } from '../../shared/src/node/paths.js';
import {
  describePostgres,
  describeStores,
  runCli,
  sql,
  startHub,
  startPostgres,
  startSidecar,
  type TestHub,
  tempDir,
  until,
  untilGone,
} from '../support/index.js';
import { onPath } from '../support/tools.js';
import { eventsOf, FIRST_RUN, heldWork, on, QUICK, startWork, untilJournaled } from './recovery-rig.js';

// Each test starts several processes in turn, which a busy machine makes slow.
vi.setConfig({ testTimeout: 180_000 });

/** Returns the settings of a hub that starts from the store as it is now. */
async function backUp(hub: TestHub) {
  const url = hub.settings.database_url as string | undefined;
  if (!url) {
    const data_dir = tempDir();
    const backup = await runCli(['backup', join(data_dir, DATABASE_FILE), '--data-dir', hub.dataDir]);
    expect(backup).toMatchObject({ code: 0 });
    return { data_dir };
  }
  const name = new URL(url).pathname.slice(1);
  await hub.stop();
  await sql(new URL('/postgres', url).href, `CREATE DATABASE ${name}_copy TEMPLATE ${name}`);
  await hub.start();
  return { database_url: `${url}_copy` };
}

describeStores('a hub', (store) => {
  it('that is restored from a backup takes no result for the wrong task, and has work for every sidecar', {
    tags: ['slow'],
  }, async () => {
    const hub = await startHub({ ...QUICK, ...(await store.settings()) });
    const [first, second] = [{ name: 'first' }, { name: 'second' }];
    const older = heldWork(on(first));
    const quick = await hub.client.submit({ command: 'printf quick', ...on(second) });
    const { id } = await hub.client.submit(older.task);
    const backup = await backUp(hub);

    const [, sidecar] = await Promise.all([startSidecar(hub, first), startSidecar(hub, second)]);
    const olderPid = await older.started();
    await hub.client.wait(quick.id);
    const [running, finished] = [await startWork(hub, on(first)), await startWork(hub, on(second))];
    await hub.kill();
    await finished.finish();
    await untilJournaled(sidecar, finished.id);
    await hub.start(backup);

    // These take the places in the store that the lost tasks had.
    const fresh = await Promise.all([first, second].map((each) => hub.run({ command: 'printf new', ...on(each) })));
    expect(fresh).toMatchObject(Array(2).fill({ status: 'completed', result: { output: 'new' } }));
    await Promise.all([untilGone(olderPid), untilGone(running.pid)]);
    older.release();
    const rerun = await hub.client.wait(id);
    expect(rerun).toMatchObject({ retry_count: 0, result: { output: `run ${rerun.assignment_generation}\n` } });
    expect(await hub.client.wait(quick.id)).toMatchObject({ retry_count: 0, result: { output: 'quick' } });
    for (const lost of [running, finished])
      await expect(hub.client.task(lost.id)).rejects.toMatchObject({ status: 404 });
    await until(async () => (await hub.client.agents().all()).every((agent) => agent.running === 0));
  });

  it('keeps NUL, broken UTF-8 and lone surrogates from sticking a task', async () => {
    const hub = await startHub(await store.settings());
    await startSidecar(hub);
    const failed = await hub.run({ command: String.raw`printf 'a\0b\377' >&2; exit 1`, max_retries: 0 });
    expect(failed).toMatchObject({
      status: 'dead_letter',
      failure: { message: expect.stringContaining('a\0b\uFFFD') },
    });
    expect(await hub.client.logText(failed.id)).toContain('a\0b\uFFFD');
    expect(await hub.client.deadLetters().all()).toMatchObject([{ count: 1 }]);

    for (const text of [String.raw`\u0000`, 'a\0b', 'a\uD800b']) {
      const fields = { prompt: text, name: text, type: text, input: { [text]: text }, labels: { [text]: text } };
      const task = { command: 'cat', ...fields, idempotency_key: text, concurrency: { key: text } };
      const ended = await hub.run(task);
      const printed = Buffer.from(text).toString();
      expect(ended).toMatchObject({ status: 'completed', spec: fields, result: { output: printed } });
      expect(await hub.client.logText(ended.id)).toBe(printed);
      expect((await hub.client.submit(task)).id).toBe(ended.id);
      if (printed !== text) continue;
      for (const filter of [{ label: `${text}:${text}` }, { q: text }]) {
        expect((await hub.client.tasks(filter).all()).map((each) => each.id)).toEqual([ended.id]);
      }
    }
  });
});

/** One task ends and one runs on while the store is away. */
async function expectToOutlast(hub: TestHub, fault: { begin(): unknown; end(): unknown }) {
  const sidecar = await startSidecar(hub);
  const [ending, running] = [await startWork(hub), await startWork(hub)];
  const queued = await hub.client.submit({ command: 'true' });
  await fault.begin();

  const refused = await hub.fetch('/api/tasks', { method: 'POST', body: '{"command":"true"}' });
  expect([refused.status, await refused.json()]).toMatchObject([503, { code: 'store_unavailable' }]);
  expect((await hub.fetch('/health')).status).toBe(503);
  await ending.finish();
  await untilJournaled(sidecar, ending.id);
  await hub.untilLog('the store is unavailable');

  await fault.end();
  await until(() => hub.client.health());
  running.release();
  for (const work of [ending, running]) {
    expect(await hub.client.wait(work.id)).toMatchObject(FIRST_RUN);
    expect(await eventsOf(hub, work.id, 'requeued')).toEqual([]);
    expect(work.executions()).toEqual([1]);
  }
  expect(await hub.client.wait(queued.id)).toMatchObject({ status: 'completed' });
  expect(await hub.client.tasks().all()).toHaveLength(3);
}

describe.skipIf(!onPath('prlimit'))('a hub that cannot write to its disk', () => {
  it('answers 503, loses nothing, and recovers by itself', async () => {
    const hub = await startHub(QUICK);
    const limit = (bytes: string) => execFileSync('prlimit', [`--pid=${hub.pid}`, `--fsize=${bytes}:`]);
    await expectToOutlast(hub, { begin: () => limit('0'), end: () => limit('unlimited') });
  });
});

describePostgres('a hub whose database has crashed', () => {
  it('answers 503, loses nothing, and recovers by itself', async () => {
    const postgres = await startPostgres();
    const hub = await startHub({ ...QUICK, database_url: await postgres.createDatabase() });
    await expectToOutlast(hub, { begin: () => postgres.stop('crash'), end: () => postgres.start() });
  });
});
