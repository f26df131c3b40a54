import { createHash } from 'node:crypto';
import { formatBytes, LIMITS } from '../../../../shared/src/limits.js';
import { Refusal } from '../../../../shared/src/problem.js';
import type { PageQuery } from '../../../../shared/src/queries.js';
import { PATCH_ARTIFACT } from '../../../../shared/src/statuses.js';
import type { Artifact, Page } from '../../../../shared/src/task.js';
import { numericCursor, PAST_THE_END, pageOf } from '../db/page.js';
import type { Database, Sql, SqlParam } from '../db/sql.js';

export interface ArtifactKey {
  taskSeq: number;
  generation: number;
  name: string;
  /** It is a part of a checkpoint, whose name no artifact can have. */
  isPart?: boolean;
}

export interface ArtifactRow extends Omit<Artifact, 'created_at'> {
  id: number;
  created_at: number;
}

/** In place of a task's seq, for a user's local changes. */
export const NO_TASK = 0;
/** Each is a write of its own, so that an upload never holds up the queue. */
export const CHUNK_BYTES = 1024 * 1024;
export const ARTIFACT_COLUMNS = 'id, name, generation, size_bytes, sha256, created_at';
/** Of a checkpoint's parts, only the patch is shown as an artifact. */
const IS_LISTED = `sha256 IS NOT NULL AND (is_part = 0 OR name = '${PATCH_ARTIFACT}')`;

function viewOf({ name, generation, size_bytes, sha256, created_at }: ArtifactRow): Artifact {
  return { name, generation, size_bytes, sha256, created_at: new Date(created_at).toISOString() };
}

async function* inChunks(source: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let chunk = Buffer.allocUnsafe(CHUNK_BYTES);
  let filled = 0;
  for await (const piece of source) {
    for (let taken = 0; taken < piece.length; ) {
      const copied = piece.copy(chunk, filled, taken);
      taken += copied;
      filled += copied;
      if (filled < CHUNK_BYTES) continue;
      yield chunk;
      chunk = Buffer.allocUnsafe(CHUNK_BYTES);
      filled = 0;
    }
  }
  if (filled > 0) yield chunk.subarray(0, filled);
}

/** Removes the artifacts that `condition` picks, with their bytes. */
export async function deleteArtifacts(sql: Sql, condition: string, ...params: SqlParam[]): Promise<void> {
  const rows = await sql.all<{ id: number }>(`DELETE FROM artifacts WHERE ${condition} RETURNING id`, ...params);
  const ids = rows.map(({ id }) => id);
  if (ids.length > 0) await sql.run('DELETE FROM artifact_chunks WHERE artifact_id = ANY(?)', ids);
}

/** An artifact of the same name is about to be replaced, so it takes no room. */
async function checkRoom(sql: Sql, { taskSeq, generation, name, isPart }: ArtifactKey, bytes: number): Promise<void> {
  if (taskSeq === NO_TASK) {
    if (bytes <= LIMITS.localChangesBytes) return;
    throw new Refusal('too_large', `local changes are past the limit of ${formatBytes(LIMITS.localChangesBytes)}`);
  }
  if (isPart) {
    if (bytes <= LIMITS.checkpointPartBytes) return;
    throw new Refusal(
      'too_large',
      `a checkpoint's part is past the limit of ${formatBytes(LIMITS.checkpointPartBytes)}`,
    );
  }
  const [others] = await sql.all<{ names: number; bytes: number | null }>(
    `SELECT COUNT(DISTINCT name) AS names, SUM(size_bytes) AS bytes FROM artifacts
     WHERE task_seq = ? AND generation = ? AND name <> ? AND is_part = 0`,
    taskSeq,
    generation,
    name,
  );
  if (Number(others?.bytes) + bytes > LIMITS.artifactBytes) {
    throw new Refusal('too_large', `an attempt's artifacts are past the limit of ${formatBytes(LIMITS.artifactBytes)}`);
  }
  if (Number(others?.names) >= LIMITS.artifactsPerAttempt) {
    throw new Refusal('too_large', `an attempt's artifacts are past the limit of ${LIMITS.artifactsPerAttempt} files`);
  }
}

/** To replace a checkpoint's patch would leave its manifest naming a part that is gone. */
async function checkNameIsFree(sql: Sql, { taskSeq, generation, name }: ArtifactKey): Promise<void> {
  if (name !== PATCH_ARTIFACT) return;
  const query = 'SELECT id FROM artifacts WHERE task_seq = ? AND generation = ? AND name = ? AND is_part = 1';
  if ((await sql.all(query, taskSeq, generation, name)).length === 0) return;
  throw new Refusal('conflict', `${PATCH_ARTIFACT} is the patch of the attempt's checkpoint; use another name`);
}

function superseded({ name }: ArtifactKey): Refusal {
  return new Refusal('conflict', `a newer upload of ${JSON.stringify(name)} took the place of this one`);
}

/** An upload has no `sha256` until it is whole, and no reader sees it before then. */
export class ArtifactRecords {
  constructor(private readonly database: Database) {}

  /** Replaces the artifact of that name, once all of the new one is stored. */
  async save(key: ArtifactKey, declaredBytes: number, content: AsyncIterable<Buffer>): Promise<Artifact> {
    const id = await this.begin(key, declaredBytes);
    try {
      const hash = createHash('sha256');
      let part = 0;
      for await (const chunk of inChunks(content)) {
        hash.update(chunk);
        await this.append(key, id, part++, chunk);
      }
      return await this.finish(key, id, hash.digest('hex'));
    } catch (error) {
      // If the store is away this fails too, and retention removes the remains.
      await this.database.write((sql) => deleteArtifacts(sql, 'id = ? AND sha256 IS NULL', id)).catch(() => {});
      throw error;
    }
  }

  /** Newest first. With no generation: those of the latest attempt that has any. */
  async list(taskSeq: number, generation: number | undefined, { cursor, limit }: PageQuery): Promise<Page<Artifact>> {
    const rows = await this.database.read.all<ArtifactRow>(
      `SELECT ${ARTIFACT_COLUMNS} FROM artifacts WHERE task_seq = ? AND ${IS_LISTED} AND id < ? AND generation =
         COALESCE(?, (SELECT MAX(generation) FROM artifacts WHERE task_seq = ? AND ${IS_LISTED}))
       ORDER BY id DESC LIMIT ?`,
      taskSeq,
      numericCursor(cursor, PAST_THE_END),
      generation ?? null,
      taskSeq,
      limit + 1,
    );
    return pageOf(rows, limit, viewOf);
  }

  /** With no generation: from the latest attempt that has one of that name. */
  async find(taskSeq: number, generation: number | undefined, name: string): Promise<ArtifactRow | undefined> {
    const [row] = await this.database.read.all<ArtifactRow>(
      `SELECT ${ARTIFACT_COLUMNS} FROM artifacts WHERE task_seq = ? AND generation = COALESCE(?, generation) AND name = ?
       AND ${IS_LISTED} ORDER BY generation DESC LIMIT 1`,
      taskSeq,
      generation ?? null,
      name,
    );
    return row;
  }

  async *read({ id, name, size_bytes }: ArtifactRow): AsyncGenerator<Buffer> {
    for (let part = 0; part * CHUNK_BYTES < size_bytes; part++) {
      const [row] = await this.database.read.all<{ bytes: Buffer }>(
        'SELECT bytes FROM artifact_chunks WHERE artifact_id = ? AND part = ?',
        id,
        part,
      );
      if (!row) throw new Refusal('not_found', `${JSON.stringify(name)} was replaced or removed while it was read`);
      yield row.bytes;
    }
  }

  private begin(key: ArtifactKey, declaredBytes: number): Promise<number> {
    const place = [key.taskSeq, key.generation, key.name];
    return this.database.write(async (sql) => {
      await checkRoom(sql, key, declaredBytes);
      await deleteArtifacts(sql, 'task_seq = ? AND generation = ? AND name = ? AND sha256 IS NULL', ...place);
      const owners = await sql.all('SELECT seq FROM tasks WHERE seq = ?', key.taskSeq);
      if (owners.length === 0 && key.taskSeq !== NO_TASK) throw new Refusal('not_found', 'the task has been removed');
      const [row] = await sql.all<{ id: number }>(
        `INSERT INTO artifacts (task_seq, generation, name, is_part, size_bytes, created_at)
         VALUES (?, ?, ?, ?, 0, ?) RETURNING id`,
        ...place,
        key.isPart ? 1 : 0,
        sql.now,
      );
      return (row as { id: number }).id;
    });
  }

  private append(key: ArtifactKey, id: number, part: number, chunk: Buffer): Promise<void> {
    const size = part * CHUNK_BYTES + chunk.length;
    return this.database.write(async (sql) => {
      await checkRoom(sql, key, size);
      if ((await sql.run('UPDATE artifacts SET size_bytes = ? WHERE id = ?', size, id)) === 0) throw superseded(key);
      await sql.run('INSERT INTO artifact_chunks (artifact_id, part, bytes) VALUES (?, ?, ?)', id, part, chunk);
    });
  }

  private finish(key: ArtifactKey, id: number, sha256: string): Promise<Artifact> {
    const place = [key.taskSeq, key.generation, key.name];
    return this.database.write(async (sql) => {
      await checkNameIsFree(sql, key);
      const [row] = await sql.all<ArtifactRow>(
        `UPDATE artifacts SET sha256 = ? WHERE id = ? RETURNING ${ARTIFACT_COLUMNS}`,
        sha256,
        id,
      );
      if (!row) throw superseded(key);
      await deleteArtifacts(sql, 'task_seq = ? AND generation = ? AND name = ? AND id <> ?', ...place, id);
      return viewOf(row);
    });
  }
}
