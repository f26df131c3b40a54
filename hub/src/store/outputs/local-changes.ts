// The bundles that users send for `local_changes`. They are stored as artifacts of no task, and found by their hash.
import { randomUUID } from 'node:crypto';
import type { Artifact } from '../../../../shared/src/task.js';
import type { Database, Sql } from '../db/sql.js';
import { ARTIFACT_COLUMNS, ArtifactRecords, type ArtifactRow, deleteArtifacts, NO_TASK } from './artifacts.js';

/** With a bundle's hash, it is the key in `labels` of the tasks that name the bundle. No label's own key begins so. */
export const LOCAL_CHANGES_PREFIX = 'local:';
const IS_BUNDLE = `task_seq = ${NO_TASK} AND sha256 IS NOT NULL`;
const IS_UNUSED = `(SELECT 1 FROM labels WHERE label = '${LOCAL_CHANGES_PREFIX}' || sha256 LIMIT 1) IS NULL`;

export async function findLocalChanges(sql: Pick<Sql, 'all'>, sha256: string): Promise<ArtifactRow | undefined> {
  const query = `SELECT ${ARTIFACT_COLUMNS} FROM artifacts WHERE ${IS_BUNDLE} AND sha256 = ? ORDER BY id LIMIT 1`;
  return (await sql.all<ArtifactRow>(query, sha256))[0];
}

export class LocalChangeRecords {
  constructor(private readonly database: Database) {}

  async save(declaredBytes: number, content: AsyncIterable<Buffer>): Promise<Artifact> {
    const name = randomUUID();
    const key = { taskSeq: NO_TASK, generation: 0, name };
    const saved = await new ArtifactRecords(this.database).save(key, declaredBytes, content);
    // An earlier copy stays, since a sidecar may be reading it.
    await this.database.write(async (sql) => {
      const same = `${IS_BUNDLE} AND sha256 = ?`;
      const renew = `UPDATE artifacts SET created_at = ? WHERE ${same} AND name <> ?`;
      if ((await sql.run(renew, sql.now, saved.sha256, name)) === 0) return;
      await deleteArtifacts(sql, `${same} AND name = ?`, saved.sha256, name);
    });
    return saved;
  }

  /** Removes one that was sent before `cutoff`, and that no task names. Resolves to whether it found any. */
  async trim(cutoff: number): Promise<boolean> {
    const isSpare = `${IS_BUNDLE} AND created_at < ? AND ${IS_UNUSED}`;
    const [row] = await this.database.read.all<{ id: number }>(
      `SELECT id FROM artifacts WHERE ${isSpare} LIMIT 1`,
      cutoff,
    );
    if (row) await this.database.write((sql) => deleteArtifacts(sql, `id = ? AND ${isSpare}`, row.id, cutoff));
    return row !== undefined;
  }
}
