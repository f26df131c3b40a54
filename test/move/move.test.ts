/** @module-tag slow */
import { once } from 'node:events';
import { closeSync, openSync, readdirSync, rmSync, writeFileSync, writeSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { pino } from 'pino';
import { describe, expect, it } from 'vitest';
import { MIGRATIONS } from '../../hub/src/store/db/migrations.js';
import { openPostgres } from '../../hub/src/store/db/postgres/database.js';
import type { MoveProgress } from '../../hub/src/store/move/move-store.js';
import { systemClock } from '../../shared/src/clock.js';
import {
  createDatabase,
  describePostgres,
  freePort,
  onCleanup,
  runCli,
  sql,
  startCli,
  startHub,
  startSidecar,
  tempDir,
  until,
} from '../support/index.js';
import {
  move,
  postgresRows,
  postgresTables,
  releasedStore,
  sqliteRows,
  storeFiles,
  storeIn,
  upgrade,
  withSqlite,
} from './stores.js';

/** The cut link is tried after every statement with MOVE_STRIDE=1. */
const STRIDE = Number(process.env.MOVE_STRIDE ?? 23);

const manyChunks = (count: number, bytes: number) => `
  WITH RECURSIVE parts(part) AS (SELECT 1 UNION ALL SELECT part + 1 FROM parts WHERE part < ${count})
  INSERT INTO artifact_chunks SELECT 99, part, randomblob(${bytes}) FROM parts;`;

async function openAsHub(url: string, migrations = MIGRATIONS) {
  await (await openPostgres(url, systemClock, pino({ level: 'silent' }), migrations)).close();
}

/** Leads to `url`, and shows `onPacket` what a client sends. If that says so, the packet arrives but gets no answer. */
async function tap(url: string, onPacket: (packet: Buffer) => 'cut' | undefined) {
  const address = new URL(url);
  const port = Number(address.port);
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ port, host: '127.0.0.1', noDelay: true });
    far.on('error', () => near.destroy()).pipe(near);
    near.on('error', () => {}).on('close', () => far.unpipe().resume().end());
    near.on('data', (packet) => {
      const verdict = onPacket(packet);
      far.write(packet);
      if (verdict === 'cut') near.destroy();
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onCleanup(() => server.close());
  address.port = String(server.address().port);
  return address.href;
}

const untilNoMoveIsConnected = (url: string) =>
  until(async () => (await sql(url, "SELECT FROM pg_stat_activity WHERE application_name = 'muster'")).length === 0);

function suite() {
  it('gives the rows that an upgrade in place would, and leaves a store of format 1 as it was', async () => {
    const [dataDir, url] = [releasedStore(), await createDatabase()];
    const before = storeFiles(dataDir);
    expect(await move(dataDir, url)).toMatchObject({ rows: { tasks: 5 }, warnings: [] });
    expect(storeFiles(dataDir)).toEqual(before);
    expect(readdirSync(dataDir)).toEqual(['muster.db', 'muster.db.moved']);
    expect(await postgresRows(url)).toEqual(sqliteRows(await upgrade(releasedStore())));
  });

  it('keeps odd values, across batches, and never gives out the number of a deleted row', async () => {
    const dataDir = await upgrade(
      releasedStore(`${manyChunks(4_100, 3)}
        INSERT INTO artifact_chunks VALUES (98, 0, x''), (98, 1, randomblob(2000000));
        INSERT INTO waste VALUES ('', -1, 4611686018427387904, 0, 0.1 + 0.2), ('é,😀\\''', 0, 0, 0, 5e-324), ('a', 0, 0, 0, 2);
        INSERT INTO runtime_events VALUES (700, 0, NULL, ''), (701, 0, '', ''); DELETE FROM runtime_events WHERE id = 701;
        INSERT INTO outbox VALUES (40, '', '', 0, 0, 0, ''); DELETE FROM outbox;`),
    );
    const url = await createDatabase();
    const steps: MoveProgress[] = [];
    await move(dataDir, url, (progress) => steps.push(progress));
    const expected = sqliteRows(dataDir);
    expect(await postgresRows(url)).toEqual(expected);
    const rows = Object.values(expected).flat().length;
    expect(steps.at(-1)).toMatchObject({ step: 'checking', rows, totalRows: rows });
    const next = (table: string) => `nextval(pg_get_serial_sequence('${table}', 'id'))::int AS ${table}`;
    expect(await sql(url, `SELECT ${['runtime_events', 'outbox', 'artifacts'].map(next)}`)).toEqual([
      { runtime_events: 702, outbox: 41, artifacts: 2 },
    ]);
  });

  it('says what it could not take as it was', async () => {
    const dataDir = releasedStore("CREATE TABLE _replicator (id); UPDATE tokens SET name = 'a' || char(0) || 'b'");
    const url = await createDatabase();
    expect((await move(dataDir, url)).warnings).toEqual([
      expect.stringMatching(/_replicator is not Muster's/),
      expect.stringMatching(/tokens.name has U\+FFFD/),
    ]);
    expect(await sql(url, 'SELECT name FROM tokens')).toEqual([{ name: 'a\uFFFDb' }]);
  });

  it.each([
    ['text', 'reader', 'tokens'],
    ['bytes', 'héllo', 'log_chunks'],
  ])('keeps nothing if %s changed on the way', async (_kind, word, table) => {
    const dataDir = releasedStore("UPDATE specs SET search = '', spec = ''; UPDATE attempts SET result = NULL");
    const url = await createDatabase();
    const faulty = await tap(url, (packet) => {
      if (packet.includes(word)) packet.write('X', packet.indexOf(word));
    });
    await expect(move(dataDir, faulty)).rejects.toThrow(`the copy of the table ${table} differs`);
    expect(await postgresTables(url)).toEqual(['unfinished_move']);
  });

  describe('that is interrupted', () => {
    it('by a lost link, at any point, leaves all or nothing, and can be run again', async () => {
      const expected = sqliteRows(await upgrade(releasedStore()));
      let [sent, cutAt] = [0, 0];
      let commit = 0;
      const counter = await tap(await createDatabase(), (packet) => {
        sent++;
        if (packet.includes('COMMIT\0')) commit = sent;
      });
      await move(releasedStore(), counter);

      const [dataDir, url] = [releasedStore(), await createDatabase()];
      await untilNoMoveIsConnected(url);
      const faulty = await tap(url, () => (++sent === cutAt ? 'cut' : undefined));
      for (cutAt = 1; cutAt < commit; cutAt = Math.min(cutAt + STRIDE, Math.max(commit - 1, cutAt + 1))) {
        await sql(url, 'DROP TABLE IF EXISTS unfinished_move');
        sent = 0;
        await expect(move(dataDir, faulty)).rejects.toThrow(/Connection terminated|ECONNRESET/);
        await untilNoMoveIsConnected(url);
        expect([[], ['unfinished_move']]).toContainEqual(await postgresTables(url));
      }
      await expect(openAsHub(url)).rejects.toThrow(/a move into this PostgreSQL database has not finished/);

      let commits = 0;
      const losesTheAnswer = await tap(url, (packet) =>
        packet.includes('COMMIT\0') && ++commits === 2 ? 'cut' : undefined,
      );
      await expect(move(dataDir, losesTheAnswer)).rejects.toThrow(/stopped: .* run this again/);
      expect((await move(dataDir, url)).rows).toBeUndefined();
      expect(await postgresRows(url)).toEqual(expected);
    });

    it('by SIGKILL keeps hubs off both stores while it runs, and off the target until it has run again', async () => {
      const [dataDir, url] = [releasedStore(manyChunks(20, 500_000)), await createDatabase()];
      let sentBytes = 0;
      const freezing = await tap(url, ({ length }) => {
        sentBytes += length;
        if (sentBytes > 1_500_000) first.signal('SIGSTOP');
      });
      const first = startCli(['migrate', '--data-dir', dataDir, '--to', freezing]);
      await until(() => sentBytes > 1_500_000);
      const onSource = await runCli(['hub', '--port', '0', '--data-dir', dataDir]);
      expect(onSource).toMatchObject({ code: 1, stderr: expect.stringContaining('If muster migrate is running') });
      await expect(openAsHub(url)).rejects.toThrow(/has not finished/);
      await expect(move(dataDir, url)).rejects.toThrow(/another muster migrate, is using the folder/);

      await first.stop('SIGKILL');
      await expect(openAsHub(url)).rejects.toThrow(/has not finished/);
      expect((await move(dataDir, url)).rows.artifact_chunks).toBe(21);
      await openAsHub(url);
    });

    it('can be given up, as the hub says', async () => {
      const url = await createDatabase();
      await expect(move(releasedStore('DROP TABLE labels'), url)).rejects.toThrow(/damaged \(it has no table labels/);
      const refusal = await openAsHub(url).catch(({ message }) => message);
      await sql(url, /run: (.*)$/.exec(refusal)[1]);
      await openAsHub(url);
    });
  });

  it('lets one of two stores into a database, when both are moved at once', async () => {
    const url = await createDatabase();
    const stores = [releasedStore(), releasedStore(`UPDATE meta SET state = '{"revision":1}'`)];
    const results = await Promise.allSettled(stores.map((dataDir) => move(dataDir, url)));
    expect(results.flatMap(({ reason }) => reason?.message ?? [])).toEqual([expect.stringMatching(/another store/)]);
  });

  it('takes what a killed hub left in its WAL, says what comes next, and does no harm when repeated', async () => {
    const hub = await startHub({ admin_token: undefined });
    const { dataDir } = hub;
    const { id } = await hub.client.submit({ command: 'true' });
    const url = (await createDatabase()).replace('muster@', 'muster:s3cret@');
    const migrate = (...flags: string[]) =>
      runCli(['migrate', ...flags], { env: { MUSTER_DATA_DIR: dataDir, MUSTER_DATABASE_URL: url } });
    await expect(move(dataDir, url)).rejects.toThrow(/a hub, .* is using the folder .* stop it/);
    await hub.kill();
    const before = storeFiles(dataDir);
    expect(Object.keys(before)).toEqual(['muster.db', 'muster.db-wal']);

    const moved = await migrate();
    expect(moved).toMatchObject({ code: 0, stderr: expect.stringMatching(/looking for damage/) });
    expect(moved.stdout).toMatch(/Tasks: 1\..*set database_url.*admin-token/s);
    hub.launch();
    await hub.exited;
    expect(hub.process.stderr).toMatch(/was moved to the PostgreSQL database test_\w+ on .* Set database_url/);
    expect((await runCli(['backup', 'copy.db', '--data-dir', dataDir])).stderr).toMatch(/was moved .* pg_dump/);
    expect(moved.stdout + moved.stderr + hub.process.stderr).not.toContain('s3cret');

    await hub.start({ database_url: url });
    await hub.client.cancel(id);
    expect(await migrate()).toMatchObject({ code: 0, stdout: expect.stringContaining('was already moved') });
    expect(JSON.parse((await migrate('--json')).stdout)).toMatchObject({ already_moved: true, rows: null });
    expect((await hub.client.task(id)).status).toBe('cancelled');
    expect(storeFiles(dataDir)).toEqual(before);

    await hub.stop();
    rmSync(`${storeIn(dataDir)}.moved`);
    expect((await migrate()).stdout).toContain('was already moved');
    // The repeated run has put the note back.
    rmSync(`${storeIn(dataDir)}.moved`);
    await hub.start({ database_url: undefined });
    expect((await hub.client.task(id)).status).toBe('queued');
    await hub.stop();
    await expect(move(dataDir, url)).rejects.toThrow(/a hub has run on it since/);
  });

  it('is asked for by a hub whose empty database would make sidecars abort their tasks', async () => {
    const [hub, database_url] = [await startHub(), await createDatabase()];
    const sidecar = await startSidecar(hub);
    const cwd = tempDir();
    const { id } = await hub.client.submit({ command: 'until [ -e go ]; do sleep 0.1; done', cwd });
    await until(async () => (await hub.client.task(id)).status === 'running');
    await hub.stop();
    await expect(hub.start({ database_url })).rejects.toThrow();
    expect(hub.process.stderr).toMatch(/has running ones \(1\).* run muster migrate first/);

    await move(hub.dataDir, database_url);
    await expect(hub.start({ database_url: await createDatabase() })).rejects.toThrow();
    expect(hub.process.stderr).toMatch(/It was moved to .* check database_url/);
    await hub.start({ database_url });
    writeFileSync(join(cwd, 'go'), '');
    expect(await hub.client.wait(id)).toMatchObject({ status: 'completed', assignment_generation: 1 });
    await sidecar.stop();
  });

  it('is only suggested by a hub whose folder has a store at rest, or one that cannot be read', async () => {
    const hub = await startHub();
    await hub.client.submit({ command: 'true' });
    await hub.restart({ database_url: await createDatabase() });
    expect(hub.process.stdout + hub.process.stderr).toContain('run muster migrate first');
    writeFileSync(storeIn(hub.dataDir), 'text '.repeat(99));
    await hub.restart();
    expect(hub.process.stdout + hub.process.stderr).toContain('could not look for running tasks');
  });

  it('names a schema that is missing', async () => {
    const url = `${await createDatabase()}?options=-csearch_path%3Dabsent`;
    await expect(move(releasedStore(), url)).rejects.toThrow(/no schema in the search_path exists/);
  });

  describe('into a database that a hub has tried', () => {
    it('is refused while that hub runs, and goes ahead once it has stopped', async () => {
      const [dataDir, database_url] = [releasedStore(), await createDatabase()];
      const hub = await startHub({ database_url });
      await expect(move(dataDir, database_url)).rejects.toThrow(/a hub is running on .* stop it/);
      await hub.stop();
      expect((await move(dataDir, database_url)).rows.tasks).toBe(5);
    });

    it('waits out the lease of a hub that may only have lost its link', async () => {
      const url = await createDatabase();
      await openAsHub(url, MIGRATIONS.slice(0, 1));
      const lease = (renewedAt: number) =>
        sql(url, 'UPDATE meta SET state = $1', [JSON.stringify({ hubs: [{ renewedAt, leaseMs: 600_000 }] })]);
      await untilNoMoveIsConnected(url);
      await lease(Date.now());
      await expect(move(releasedStore(), url)).rejects.toThrow(/killed just now; .* again in \d+s/);
      await lease(0);
      await move(releasedStore(), url);
    });
  });

  it.each([
    ['tasks', `UPDATE meta SET state = '{"lastTaskSeq":1}'`, /has tasks of its own.*name an empty database/],
    ['tokens', "INSERT INTO tokens VALUES ('', '', '', '', '', 0)", /has tokens of its own/],
    ['other tables', 'CREATE TABLE orders ()', /not Muster's \(orders\); give Muster an empty database/],
    ['tables that only have our names', 'DROP TABLE store_format', /not Muster's \(activity, /],
    ['a newer format', 'INSERT INTO store_format VALUES (99)', /newer Muster/],
  ])('refuses a target with %s, and leaves it as it was', async (_what, statement, refusal) => {
    const url = await createDatabase();
    await openAsHub(url);
    await sql(url, statement);
    const before = await postgresTables(url);
    await expect(move(releasedStore(), url)).rejects.toThrow(refusal);
    expect(await postgresTables(url)).toEqual(before);
  });

  it('names the right that its role lacks, and then works in a schema of its own', async () => {
    const owner = await createDatabase();
    await sql(owner, `CREATE ROLE mover LOGIN; ALTER ROLE mover SET statement_timeout = '5s'; CREATE TABLE orders ()`);
    await sql(owner, 'REVOKE ALL ON SCHEMA public FROM PUBLIC');
    const [dataDir, url] = [releasedStore(), owner.replace('muster@', 'mover@')];
    const refusal = await move(dataDir, url).catch(({ message }) => message);
    await sql(owner, /of its own: (.*)\)$/.exec(refusal)[1]);
    await move(dataDir, url);
    await openAsHub(url);
  });

  it('holds the link to what sslmode asks for', async () => {
    await expect(move(releasedStore(), `${await createDatabase()}?sslmode=require`)).rejects.toThrow(/turn TLS on/);
  });

  it('refuses a store with a broken page before it touches the target', async () => {
    const [dataDir, url] = [releasedStore(), await createDatabase()];
    const query = "SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size WHERE name = 'tasks'";
    const offset = withSqlite(dataDir, (connection) => connection.prepare(query).pluck().get() as number);
    const descriptor = openSync(storeIn(dataDir), 'r+');
    writeSync(descriptor, Buffer.alloc(64, 0xff), 0, 64, offset);
    closeSync(descriptor);
    await expect(move(dataDir, url)).rejects.toThrow(/is damaged \(.+\); restore a backup/);
    expect(await postgresTables(url)).toEqual([]);
  });

  it.each([
    ["UPDATE tasks SET priority = 'high'", /tasks.priority holds a value that is no integer/],
    ['ALTER TABLE tokens ADD note TEXT', /its table tokens has the columns .*note/],
  ])('refuses a store after %s', async (statement, refusal) => {
    await expect(move(releasedStore(statement), await createDatabase())).rejects.toThrow(refusal);
  });
}

describePostgres('a move to PostgreSQL', suite);

describe('a move that cannot begin', () => {
  const nowhere = async (login = 'muster') => `postgres://${login}@127.0.0.1:${await freePort()}/muster`;
  const storeOf = (content: string) => {
    const dataDir = tempDir();
    writeFileSync(storeIn(dataDir), content);
    return dataDir;
  };

  it.each([
    ['no store', () => tempDir(), /no SQLite store at .*--data-dir/],
    ['an empty file', () => storeOf(''), /no SQLite store/],
    ['another kind of file', () => storeOf('text '.repeat(99)), /damaged \(file is not a database\)/],
    ['a newer format', () => releasedStore('PRAGMA user_version = 99'), /newer Muster \(format 99/],
  ])('names %s', async (_what, prepare, refusal) => {
    const dataDir = prepare();
    const before = readdirSync(dataDir);
    await expect(move(dataDir, await nowhere())).rejects.toThrow(refusal);
    expect(readdirSync(dataDir)).toEqual(before);
  });

  it('names a store that was given in place of its folder', async () => {
    await expect(move(storeIn(releasedStore()), await nowhere())).rejects.toThrow(/name the hub's folder/);
  });

  it.each([
    ['muster:s3cret', /cannot connect to PostgreSQL: connect ECONNREFUSED/],
    ['localhost:1/s3cret', /not a valid URL.*%2F/],
    ['localhost:s3cret#', /not a valid URL/],
    ['localhost:1?s3cret', /not a valid URL/],
    ['muster:s3cret%ff', /not a valid URL/],
  ])('shows no password of %s', async (login, refusal) => {
    const fault = await move(releasedStore(), await nowhere(login)).catch((error) => error);
    expect(fault.message).toMatch(refusal);
    expect(fault.stack).not.toContain('s3cret');
  });

  it.each([[[]], [['--to', 'mysql://muster:s3cret@127.0.0.1/muster']]])(
    'asks for an address after %j',
    async (flags) => {
      const { code, stderr } = await runCli(['migrate', ...flags]);
      expect([code, stderr]).toEqual([2, expect.stringMatching(/^muster: name the database .* in --config\n$/)]);
    },
  );
});
