import { chmodSync, copyFileSync, cpSync, renameSync, rmSync, statSync, truncateSync, utimesSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it, vi } from 'vitest';
import { backupHub } from '../../hub/src/backup.js';
import { StoreUnavailable } from '../../hub/src/store/db/sql.js';
import { openSqlite } from '../../hub/src/store/db/sqlite/database.js';
import { systemClock } from '../../shared/src/clock.js';
import { DATABASE_FILE } from '../../shared/src/node/paths.js';
import { onCleanup, runProcess, startHub, type TestHub, tempDir, until } from '../support/index.js';
import { post, problemOf } from './api-requests.js';

async function expectUnavailable(hub: TestHub) {
  const refusal = await problemOf(post(hub, '/api/tasks', { command: 'true' }));
  expect(refusal).toMatchObject({ status: 503, code: 'store_unavailable' });
  expect((await hub.fetch('/health')).status).toBe(503);
}

describe('a running hub', () => {
  it('answers 503 while its data folder is gone, says why, and goes on if the same folder comes back', async () => {
    const hub = await startHub({ sweep_interval: '100ms' });
    const { id } = await hub.client.submit({ command: 'true' });
    renameSync(hub.dataDir, `${hub.dataDir}.moved`);
    await expectUnavailable(hub);
    await hub.untilLog(({ error }) => /muster\.db was deleted or replaced; restart the hub/.test(error));

    renameSync(`${hub.dataDir}.moved`, hub.dataDir);
    await until(() => hub.client.health());
    expect(await hub.client.tasks().all()).toMatchObject([{ id }]);
    rmSync(hub.dataDir, { recursive: true });
    await expectUnavailable(hub);
  });

  it('whose WAL is deleted answers 503, and keeps the tasks that only the WAL held', async () => {
    const hub = await startHub();
    const { id } = await hub.client.submit({ command: 'true' });
    rmSync(join(hub.dataDir, `${DATABASE_FILE}-wal`));
    await expectUnavailable(hub);
    await hub.restart();
    expect(await hub.client.tasks().all()).toMatchObject([{ id }]);
  });
});

describe('an open SQLite store', () => {
  async function open(folder = tempDir()) {
    const file = join(folder, DATABASE_FILE);
    const database = openSqlite(file, systemClock);
    onCleanup(() => database.close());
    const add = (cause: string, meanwhile = () => {}) =>
      database.write(async (sql) => {
        await sql.run("INSERT INTO issues VALUES (?, '')", cause);
        meanwhile();
      });
    const causes = async () => (await database.read.all('SELECT cause FROM issues')).map(({ cause }) => cause);
    return { folder, file, database, add, causes };
  }

  /** A store that has had one write before its backup, and one after. */
  async function used() {
    const store = await open();
    const backup = join(tempDir(), 'backup.db');
    await store.add('first');
    await backupHub(store.folder, backup);
    await store.add('second');
    return { ...store, backup };
  }

  const HARMS = [
    ['its file is deleted', ({ file }) => rmSync(file)],
    ['a backup is moved over its file', ({ file, backup }) => renameSync(backup, file)],
    ['a backup is copied into its file', ({ file, backup }) => copyFileSync(backup, file)],
    ['its file is emptied', ({ file }) => truncateSync(file)],
    ['its WAL is emptied', ({ file }) => truncateSync(`${file}-wal`)],
    [
      'its folder gives way to a copy',
      ({ folder }) => {
        const aside = join(tempDir(), 'aside');
        renameSync(folder, aside);
        cpSync(aside, folder, { recursive: true });
      },
    ],
  ];

  it.each(HARMS)('refuses every use once %s', async (_name, harm) => {
    const store = await used();
    harm(store);
    await expect(store.add('third')).rejects.toThrow(StoreUnavailable);
    await expect(store.causes()).rejects.toThrow(/restart the hub/);
  });

  it('notices that its WAL has given way to a copy, in a folder that had long been still', async () => {
    const { file, add } = await used();
    vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 60_000);
    onCleanup(() => vi.restoreAllMocks());
    await add('third');
    const copy = join(tempDir(), 'copy');
    copyFileSync(`${file}-wal`, copy);
    const changedAt = statSync(dirname(file)).ctimeMs;
    // On a file system with coarse times, a change so soon after the last could get the same one.
    await until(() => {
      chmodSync(dirname(file), 0o700);
      return statSync(dirname(file)).ctimeMs !== changedAt;
    });
    renameSync(copy, `${file}-wal`);
    await expect(add('fourth')).rejects.toThrow(/-wal was deleted or replaced/);
  });

  it.each(HARMS)('does not acknowledge a write during which %s', async (_name, harm) => {
    const store = await used();
    await expect(store.add('third', () => harm(store))).rejects.toThrow(StoreUnavailable);
    await expect(store.add('fourth')).rejects.toThrow(StoreUnavailable);
  });

  it('leaves no WAL to spoil a backup that took the place of its file', async () => {
    const { folder, file, backup, database, add } = await used();
    renameSync(backup, file);
    await expect(add('third')).rejects.toThrow(StoreUnavailable);
    await database.close();
    expect(await (await open(folder)).causes()).toEqual(['first']);
  });

  it('goes on when its file is only touched', async () => {
    const { file, add, causes } = await used();
    utimesSync(file, 1, 1);
    await add('third');
    expect(await causes()).toHaveLength(3);
  });

  it('goes on through its own checkpoints, and the writes and checkpoints of another program', async () => {
    const { file, database, add, causes } = await used();
    const outside = [
      "INSERT INTO issues VALUES ('outside', '')",
      'PRAGMA wal_checkpoint(PASSIVE)',
      'PRAGMA wal_checkpoint(TRUNCATE)',
    ];
    for (const [index, statement] of outside.entries()) {
      const script = `import('${process.env.TEST_BUILD_DIR}/hub/src/store/db/sqlite/driver.js')
        .then(({ default: open }) => open(process.argv[1]).exec(process.argv[2]).close())`;
      const ran = await runProcess([process.execPath, '-e', script, file, statement]);
      expect(ran).toMatchObject({ code: 0 });
      await add(`after ${index}`);
    }
    await database.write((sql) => sql.run("INSERT INTO issues VALUES ('large', ?)", 'x'.repeat(20_000_000)));
    await add('last');
    expect(await causes()).toHaveLength(8);
  });
});
