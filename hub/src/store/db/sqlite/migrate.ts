import { rmSync } from 'node:fs';
import type Sqlite from 'better-sqlite3';
import type { Logger } from '../../../../../shared/src/node/logger.js';
import { type Dialect, type Migration, pendingMigrations } from '../migrations.js';
import { refuseMovedStore } from './moved-note.js';
import { TERM_INDEX } from './term-index.js';

const DIALECT: Dialect = {
  integer: 'INTEGER',
  blob: 'BLOB',
  // Without AUTOINCREMENT the number of a deleted last row would be used again.
  serialKey: 'INTEGER PRIMARY KEY AUTOINCREMENT',
  clustered: 'WITHOUT ROWID',
  termIndex: TERM_INDEX,
};

/** Brings the file up to date, after keeping a copy of it as it was. A newer or moved file is refused before any write. */
export function migrate(connection: Sqlite.Database, migrations: readonly Migration[], logger?: Logger): void {
  if (!connection.memory) refuseMovedStore(connection.name);
  const version = connection.pragma('user_version', { simple: true }) as number;
  const pending = pendingMigrations(version, migrations, connection.name);
  if (pending.length === 0) return;
  if (version > 0) {
    const copy = `${connection.name}.format-${version}.bak`;
    logger?.info({ from: version, to: migrations.length, copy }, 'upgrading the store');
    rmSync(copy, { force: true });
    connection.prepare('VACUUM INTO ?').run(copy);
  }
  connection.transaction(() => {
    for (const migration of pending) connection.exec(migration(DIALECT));
    connection.pragma(`user_version = ${migrations.length}`);
  })();
}
