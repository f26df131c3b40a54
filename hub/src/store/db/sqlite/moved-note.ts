// A move leaves the store's files as they were, so a note beside them says that they are out of date. A hub that
// served them would run tasks again that have since ended on PostgreSQL.
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { UserError } from '../../../../../shared/src/problem.js';

const noteOf = (storeFile: string): string => `${storeFile}.moved`;

export function writeMovedNote(storeFile: string, target: string, at: Date): void {
  const path = noteOf(storeFile);
  writeFileSync(`${path}.new`, `moved to ${target} at ${at.toISOString()}\n`, { flush: true });
  renameSync(`${path}.new`, path);
}

/** "moved to … at …", if the store was. */
export function readMovedNote(storeFile: string): string | undefined {
  const path = noteOf(storeFile);
  return existsSync(path) ? readFileSync(path, 'utf8').trim() || 'moved' : undefined;
}

export function refuseMovedStore(storeFile: string, remedy = 'Set database_url to use that'): void {
  const note = readMovedNote(storeFile);
  if (note === undefined) return;
  throw new UserError(
    `the store ${storeFile} was ${note}. ${remedy}. ` +
      `To go back to SQLite, without all that has happened since, remove ${noteOf(storeFile)}`,
  );
}
