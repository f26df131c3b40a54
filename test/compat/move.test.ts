/** @module-tag slow */
import { copyFileSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, vi } from 'vitest';
import { applyPatch, createRepository } from '../e2e/fixtures/repository.js';
import { readHistory } from '../formats/history.js';
import { sqliteRows, storeFiles, withSqlite } from '../move/stores.js';
import {
  createDatabase,
  describePostgres,
  describeRelease,
  freePort,
  runCli,
  startHub,
  startReleasedHub,
  startReleasedSidecar,
  startSidecar,
  type TestHub,
  tempDir,
  tempFile,
  until,
} from '../support/index.js';

// Each test starts up to six hubs, and waits for sidecars to find three of them.
vi.setConfig({ testTimeout: 180_000 });

/** These have rows only while a request is under way. */
const PASSING_TABLES = ['reservations'];
const COSTS = `echo '{"usage":{"input_tokens":3,"cost_usd":0.25}}' > $MUSTER_RESULT_FILE`;
const ONCE = { command: `printf 'héllo\\0\\n'; ${COSTS}`, labels: { team: 'a' }, idempotency_key: 'once' };

/** All that the API says of the store, down to each artifact's bytes. */
async function readAll({ client }: TestHub) {
  const history = await readHistory(client, ({ name }) => !name?.startsWith('part'));
  const files: Record<string, string> = {};
  for (const { task, artifacts } of history.tasks) {
    for (const { name } of artifacts) {
      files[`${task.id}/${name}`] = Buffer.from(await (await client.artifact(task.id, name)).arrayBuffer()).toString(
        'hex',
      );
    }
  }
  const idsOf = async (filter: object) => (await client.tasks(filter).all()).map(({ id }) => id);
  return {
    ...history,
    files,
    found: [await idsOf({ label: 'team:a' }), await idsOf({ q: 'héllo' }), await idsOf({ agent: 'old' })],
    deadLetters: (await client.deadLetters().all()).map(({ id }) => id),
    tokens: await client.tokens().all(),
    spentUsd: (await client.budget()).consumed_usd,
  };
}

/** A stopped store, or the files of a killed hub, in a folder of their own. */
function copyOf(dataDir: string) {
  const copy = tempDir();
  for (const name of Object.keys(storeFiles(dataDir))) copyFileSync(join(dataDir, name), join(copy, name));
  return copy;
}

function emptyTables(dataDir: string) {
  const tables = Object.entries(sqliteRows(copyOf(dataDir)));
  return tables.filter(([name, rows]) => rows.length === 0 && !PASSING_TABLES.includes(name)).map(([name]) => name);
}

/** A released hub with every kind of record, and two running tasks on each of a released and a current sidecar. */
async function startBusyRelease() {
  const webhooks = [{ url: `http://127.0.0.1:${await freePort()}/`, secret: 'nobody-listens-to-this-one' }];
  const settings = { admin_token: undefined, sweep_interval: '100ms', expensive_failure_threshold: '1ms', webhooks };
  // A minute's figures get their row when it is over, so the first start is five minutes ago.
  const turnBack = tempFile('clock.cjs', 'const { now } = Date; Date.now = () => now() - 300_000;');
  const hub = await startReleasedHub(settings, { env: { NODE_OPTIONS: `--require ${turnBack}` } });
  const { client } = hub;
  const { token } = await client.createToken({ name: 'old', role: 'agent', agent: 'old' });
  await Promise.all([
    startReleasedSidecar({ url: hub.url, token }, { name: 'old', slots: 3 }),
    startSidecar(hub, { name: 'new', slots: 3, checkpoint_interval: '100ms' }),
  ]);
  const repo = createRepository({ 'work.txt': '' });
  const [once] = await Promise.all([
    hub.run(ONCE),
    hub.run({ command: 'echo no >&2; exit 3', max_retries: 1, retry_backoff: '0s' }),
    hub.run({ command: 'head -c 3000 /dev/urandom > out.bin', artifacts: ['out.bin'], workspace: { repo: repo.path } }),
  ]);
  await hub.stop();
  hub.env.NODE_OPTIONS = undefined;
  await hub.start();

  const cwd = tempDir();
  const held = ['old', 'new'].flatMap((agent) =>
    ['during', 'after'].map((gate) => ({
      name: `${agent}-${gate}`,
      command: `echo begun; until test -e ${gate}; do sleep 0.05; done; echo ended; ${COSTS}; echo ${agent}-${gate} >> runs`,
      cwd,
      requires: [`agent:${agent}`],
      concurrency: { key: `${agent}-${gate}` },
    })),
  );
  const joining = { command: 'true', depends_on: held.map(({ name }) => name) };
  const batch = await client.submitBatch({ name: 'across', idempotency_key: 'across', tasks: [...held, joining] });
  const running = batch.task_ids.slice(0, held.length);
  await client.submit({ runner: 'absent', prompt: 'a\0b\ud800' });
  await client.submit({ command: 'true', delay: '1h' });
  for (const id of running) await until(async () => (await client.logText(id)).includes('begun'));
  await until(async () => (await client.issues().all()).length > 0);
  return { hub, settings: { ...settings, port: hub.port, data_dir: hub.dataDir }, once, batch, running, cwd, repo };
}
type Busy = Awaited<ReturnType<typeof startBusyRelease>>;

async function migrate(dataDir: string) {
  const database_url = await createDatabase();
  const before = storeFiles(dataDir);
  expect(await runCli(['migrate', '--data-dir', dataDir, '--to', database_url])).toMatchObject({ code: 0 });
  expect(storeFiles(dataDir)).toEqual(before);
  return database_url;
}

/** Reads a store on a port that no sidecar knows, so that they add nothing to it. */
async function readAside(settings: object) {
  const hub = await startHub({ ...settings, port: await freePort() });
  const answers = await readAll(hub);
  await hub.stop();
  return answers;
}

/** Half of the running tasks end while no hub is up, and the others once the hub on PostgreSQL is. */
async function carryOn({ settings, once, batch, running, cwd }: Busy, database_url: string, spentUsd: number) {
  const runs = () => (existsSync(join(cwd, 'runs')) ? readFileSync(join(cwd, 'runs'), 'utf8').trim().split('\n') : []);
  tempFile('during', '', cwd);
  await until(() => runs().length === 2);
  const hub = await startHub({ ...settings, database_url });
  const { client } = hub;
  for (const id of [running[0], running[2]]) await hub.untilStatus(id, 'completed');
  tempFile('after', '', cwd);

  expect(await client.waitBatch(batch.id)).toMatchObject({ counts: { completed: 5 } });
  expect(runs().sort()).toEqual(['new-after', 'new-during', 'old-after', 'old-during']);
  for (const id of running) {
    expect(await client.attempts(id).all()).toMatchObject([{ generation: 1, outcome: 'completed' }]);
    await until(async () => (await client.logText(id)) === 'begun\nended\n');
  }
  expect((await client.budget()).consumed_usd).toBe(spentUsd + 4 * 0.25);
  expect((await client.submit(ONCE)).id).toBe(once.id);
  expect(await hub.run({ command: 'exit 3', max_retries: 0 })).toMatchObject({ status: 'dead_letter' });
  return hub;
}

function suite() {
  it('is moved as it is, answers as it did, and its sidecars carry on', async () => {
    const busy = await startBusyRelease();
    const { hub: released, settings } = busy;
    const before = await readAll(released);
    await released.stop();
    expect(emptyTables(released.dataDir)).toEqual([]);

    const database_url = await migrate(released.dataDir);
    expect(await readAside({ ...settings, database_url })).toMatchObject(before);
    await carryOn(busy, database_url, before.spentUsd);
  });

  it('is upgraded, gains the records of this version, and is moved after its hub was killed', async () => {
    const busy = await startBusyRelease();
    const { hub: released, settings, repo, cwd } = busy;
    const asReleased = await readAll(released);
    await released.stop();
    expect(await readAside(settings)).toMatchObject(asReleased);

    const upgraded = await startHub(settings);
    await upgraded.client.review(busy.once.id, { verdict: 'accepted', note: 'fine' });
    await upgraded.client.createToken({ name: 'expiring', role: 'read', expires_in: '90d' });
    const followUp = await upgraded.client.submit({ follow_up_of: busy.once.id, delay: '1h' });
    const steered = await upgraded.client.submit({ runner: 'absent', prompt: 'Rename it.', delay: '1h' });
    await upgraded.client.tell(steered.id, { text: 'Keep the old name too.' });
    await upgraded.client.schedules.create({ name: 'yearly', cron: '@yearly', task: { command: 'true', delay: '1h' } });
    const scheduleRun = await upgraded.client.schedules.run('yearly');
    // Enough for a wide join, and for the sweep to index their ids.
    const parts = Array.from({ length: 500 }, (_, index) => ({ name: `part${index}`, command: 'true', delay: '1h' }));
    const wideJoin = { command: 'true', depends_on: parts.map(({ name }) => name) };
    await upgraded.client.submitBatch({ tasks: [...parts, wideJoin] });
    const command = `echo one >> work.txt; until test -e ${join(cwd, 'after')}; do sleep 0.05; done; echo two >> work.txt`;
    const inRepo = { workspace: { repo: repo.path }, recall: 1 };
    const { id } = await upgraded.client.submit({ command, ...inRepo, requires: ['agent:new'] });
    const workOn = async (hub: TestHub) => (await applyPatch(hub, id, repo)).read('work.txt');
    await until(async () => (await workOn(upgraded)) === 'one\n');
    const isReconciled = async (each: string) =>
      (await upgraded.client.taskEvents(each).all()).at(-1).type === 'reconciled';
    for (const each of busy.running) await until(() => isReconciled(each));
    await until(() => withSqlite(upgraded.dataDir, (store) => store.prepare('SELECT 1 FROM short_ids').get()));
    const before = await readAll(upgraded);
    const { by_model: bought } = (await upgraded.client.dashboard()).outcomes;
    expect(bought).toMatchObject([{ runner: 'shell', accepted: 1, cost_per_accepted_usd: 0.25 }]);
    await upgraded.kill();
    expect(emptyTables(upgraded.dataDir)).toEqual([]);

    const database_url = await migrate(upgraded.dataDir);
    expect(await readAside({ ...settings, database_url })).toEqual(before);
    const hub = await carryOn(busy, database_url, before.spentUsd);
    expect(await hub.client.wait(id)).toMatchObject({ status: 'completed', assignment_generation: 1 });
    expect(await workOn(hub)).toBe('one\ntwo\n');
    expect((await hub.client.dashboard()).outcomes.by_model).toEqual(bought);
    expect(await hub.client.thread(busy.once.id).all()).toMatchObject([{ id: busy.once.id }, { id: followUp.id }]);
    expect(await hub.client.messages(steered.id).all()).toMatchObject([{ text: 'Keep the old name too.' }]);
    expect(await hub.client.schedules.get('yearly')).toMatchObject({ status: 'active', last_runs: [scheduleRun] });
  });
}

describeRelease('a store of the release', () => describePostgres('on its way to PostgreSQL', suite));
