// A batch is stored whole or not at all, yet its specs may be too many for one transaction. So it sets its seqs aside,
// and stores its specs and labels under them in steps. Nothing reads those until the last commit adds the tasks.
import { parseSpec } from '../../memory/packed-json.js';
import type { UnitOfWork } from '../commit/unit-of-work.js';
import { type Database, type RowChange, type Sql, StoreUnavailable } from '../db/sql.js';
import { fitting } from '../outputs/sizes.js';
import { purgeLabels } from './purge.js';
import { STEP_WEIGHT } from './submission-load.js';

/** In place of a time. Clearing may have begun, so the submission cannot go on. */
const ABANDONED = 0;
const SPECS_CLEARED_AT_ONCE = 200;

function lapsed(): StoreUnavailable {
  return new StoreUnavailable('a large batch stalled for so long that its first steps were cleared away');
}

/** Resolves to the first of the seqs. */
export async function reserveSeqs(unit: UnitOfWork, total: number): Promise<number> {
  const { meta, now } = unit.change;
  const firstSeq = meta.lastTaskSeq + 1;
  meta.lastTaskSeq += total;
  await unit.sql.run('INSERT INTO reservations (first_seq, total, at) VALUES (?, ?, ?)', firstSeq, total, now);
  unit.markChanged();
  return firstSeq;
}

export function storeAhead(database: Database, firstSeq: number, changes: readonly RowChange[]): Promise<void> {
  return database.write(async (sql) => {
    const renew = 'UPDATE reservations SET at = ? WHERE first_seq = ? AND at <> ?';
    if ((await sql.run(renew, sql.now, firstSeq, ABANDONED)) === 0) throw lapsed();
    await sql.save(changes);
  });
}

/** For the commit that adds the tasks. */
export async function redeemSeqs(sql: Sql, firstSeq: number): Promise<void> {
  const query = 'DELETE FROM reservations WHERE first_seq = ? AND at <> ?';
  if ((await sql.run(query, firstSeq, ABANDONED)) === 0) throw lapsed();
}

/** Removes some of what was stored ahead, and resolves to whether more is left. Once redeemed, nothing is removed. */
export function clearSome(database: Database, firstSeq: number): Promise<boolean> {
  return database.write(async (sql) => {
    const abandon = 'UPDATE reservations SET at = ? WHERE first_seq = ? RETURNING total';
    const [reservation] = await sql.all<{ total: number }>(abandon, ABANDONED, firstSeq);
    if (!reservation) return false;
    const sizes = await sql.all<{ task_seq: number; bytes: number }>(
      'SELECT task_seq, octet_length(spec) AS bytes FROM specs WHERE task_seq >= ? AND task_seq < ? ORDER BY task_seq LIMIT ?',
      firstSeq,
      firstSeq + reservation.total,
      SPECS_CLEARED_AT_ONCE,
    );
    if (sizes.length === 0) {
      await sql.run('DELETE FROM reservations WHERE first_seq = ?', firstSeq);
      return false;
    }
    const { keys } = fitting(
      sizes.map(({ task_seq, bytes }) => [task_seq, bytes] as const),
      STEP_WEIGHT,
    );
    const remove = 'DELETE FROM specs WHERE task_seq = ANY(?) RETURNING task_seq, spec';
    for (const { task_seq, spec } of await sql.all<{ task_seq: number; spec: string }>(remove, keys)) {
      await purgeLabels(sql, task_seq, parseSpec(spec));
    }
    return true;
  });
}
