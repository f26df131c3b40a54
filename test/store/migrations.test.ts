import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { MIGRATIONS } from '../../hub/src/store/db/migrations.js';
import { openPostgres } from '../../hub/src/store/db/postgres/database.js';
import { openSqlite } from '../../hub/src/store/db/sqlite/database.js';
import Sqlite from '../../hub/src/store/db/sqlite/driver.js';
import { systemClock } from '../../shared/src/clock.js';
import { createLogger } from '../../shared/src/node/logger.js';
import { describeStores, tempDir } from '../support/index.js';

const NEXT = [...MIGRATIONS, () => "ALTER TABLE meta ADD COLUMN added TEXT DEFAULT 'new'"];
const BROKEN = [...NEXT, () => 'NOT SQL'];

describeStores('migrations', (kind) => {
  async function opener() {
    const { database_url } = await kind.settings();
    const file = join(tempDir(), 'muster.db');
    return async (migrations: typeof MIGRATIONS) => {
      const database = database_url
        ? await openPostgres(database_url, systemClock, createLogger('test', 'silent'), migrations)
        : openSqlite(file, systemClock, undefined, migrations);
      const rows = await database.read.all('SELECT * FROM meta');
      await database.close();
      return rows;
    };
  }

  it('applies those that are pending all or nothing, and refuses a newer store', async () => {
    const open = await opener();
    await open(MIGRATIONS);
    await expect(open(BROKEN)).rejects.toThrow(/syntax/);
    expect(await open(MIGRATIONS)).toEqual([{ id: 1, state: '{}' }]);
    expect(await open(NEXT)).toEqual([{ id: 1, state: '{}', added: 'new' }]);
    await expect(open(MIGRATIONS)).rejects.toThrow('written by a newer Muster');
  });
});

it('keeps a copy of an SQLite file before it migrates it, and leaves a newer one untouched', async () => {
  const file = join(tempDir(), 'muster.db');
  await openSqlite(file, systemClock).close();
  await openSqlite(file, systemClock, undefined, NEXT).close();
  const copy = new Sqlite(`${file}.format-${MIGRATIONS.length}.bak`, { readonly: true });
  expect(copy.prepare('SELECT * FROM meta').all()).toEqual([{ id: 1, state: '{}' }]);
  copy.close();
  const before = readFileSync(file);
  expect(() => openSqlite(file, systemClock)).toThrow('newer');
  expect(readFileSync(file).equals(before)).toBe(true);
});
