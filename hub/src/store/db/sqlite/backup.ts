import Sqlite from './driver.js';

/** Copies an SQLite store as of one instant into the empty file `target`, while its hub goes on writing. */
export function writeSnapshot(source: string, target: string): void {
  const database = new Sqlite(source, { readonly: true, fileMustExist: true });
  try {
    database.prepare('VACUUM INTO ?').run(target);
  } finally {
    database.close();
  }
}
