// A checkpoint's parts are uploaded first, each into a place of its own. Its manifest then takes them in one commit,
// so a reader never sees the patch of one checkpoint beside the bundle of another.
import { type Checkpoint, type CheckpointPart, type Manifest, partsOf } from '../../../../shared/src/checkpoint.js';
import { Refusal } from '../../../../shared/src/problem.js';
import { PATCH_ARTIFACT } from '../../../../shared/src/statuses.js';
import type { AttemptId } from '../../core/model.js';
import { isoTime } from '../../core/views.js';
import { PAST_THE_END } from '../db/page.js';
import type { Sql } from '../db/sql.js';
import { ARTIFACT_COLUMNS, type ArtifactKey, type ArtifactRow, deleteArtifacts } from './artifacts.js';

type Reader = Pick<Sql, 'all'>;

export interface StoredCheckpoint {
  generation: number;
  savedAt: number;
  isLate: boolean;
  manifest: Manifest;
}

const OF_ATTEMPT = 'task_seq = ? AND generation = ?';
const HOLDS_A_PART = 'sha256 IS NOT NULL AND is_part = 1';

/** Where an uploaded part waits for its manifest. The next upload of its kind replaces it. */
export function stagingKey({ taskSeq, generation }: AttemptId, part: CheckpointPart): ArtifactKey {
  return { taskSeq, generation, name: `/staged/${part}`, isPart: true };
}

export function checkpointView({ generation, savedAt, isLate, manifest }: StoredCheckpoint): Checkpoint {
  const { work, session, transcript } = manifest;
  return {
    generation,
    saved_at: isoTime(savedAt),
    late: isLate,
    work,
    has_session: !!session,
    has_transcript: !!transcript,
  };
}

/** Those of the attempts `first` to `last`, in that order, and of each attempt the late one last. */
export async function findCheckpoints(
  sql: Reader,
  taskSeq: number,
  first: number,
  last: number = first,
): Promise<StoredCheckpoint[]> {
  const rows = await sql.all<{ generation: number; is_late: number; saved_at: number; manifest: string }>(
    'SELECT * FROM checkpoints WHERE task_seq = ? AND generation >= ? AND generation <= ? ORDER BY generation, is_late',
    taskSeq,
    first,
    last,
  );
  return rows.map(({ generation, is_late, saved_at, manifest }) => ({
    generation,
    savedAt: saved_at,
    isLate: is_late === 1,
    manifest: JSON.parse(manifest),
  }));
}

/** Of the checkpoint that counts as the attempt's work. A late one does not. */
export async function findManifest(sql: Reader, { taskSeq, generation }: AttemptId): Promise<Manifest | undefined> {
  return (await findCheckpoints(sql, taskSeq, generation)).find(({ isLate }) => !isLate)?.manifest;
}

export async function findPart(sql: Reader, attempt: AttemptId, sha256: string): Promise<ArtifactRow | undefined> {
  const query = `SELECT ${ARTIFACT_COLUMNS} FROM artifacts WHERE ${OF_ATTEMPT} AND sha256 = ? AND ${HOLDS_A_PART}`;
  return (await sql.all<ArtifactRow>(query, attempt.taskSeq, attempt.generation, sha256))[0];
}

/** Keeps the parts that `manifests` name, and makes the patch of the last one the attempt's `changes.patch`. */
async function keepParts(sql: Sql, rows: readonly ArtifactRow[], manifests: readonly Manifest[]): Promise<void> {
  const wanted = new Set(manifests.flatMap((manifest) => [...partsOf(manifest).values()]));
  const patch = manifests.findLast(({ work }) => work)?.work?.patch;
  const unwanted: number[] = [];
  for (const { id, sha256, name } of rows) {
    const place = sha256 === patch ? PATCH_ARTIFACT : `/kept/${sha256}`;
    if (!wanted.delete(sha256)) unwanted.push(id);
    else if (name !== place) await sql.run('UPDATE artifacts SET name = ? WHERE id = ?', place, id);
  }
  if (unwanted.length > 0) await deleteArtifacts(sql, 'id = ANY(?)', unwanted);
}

/** Replaces the attempt's checkpoint, or its late one. If it refuses, it has written nothing. */
export async function storeCheckpoint(
  sql: Sql,
  taskSeq: number,
  checkpoint: StoredCheckpoint,
): Promise<StoredCheckpoint> {
  const { generation, isLate, manifest } = checkpoint;
  const manifestText = JSON.stringify(manifest);
  const stored = await findCheckpoints(sql, taskSeq, generation);
  const newest = stored.at(-1);
  // A repeat, whose first answer was lost, is not late, and leaves alone the parts that wait for the next manifest.
  if (newest && JSON.stringify(newest.manifest) === manifestText) return newest;
  if (newest && newest.manifest.sequence > manifest.sequence) {
    throw new Refusal('conflict', 'the attempt has a newer checkpoint');
  }
  const query = `SELECT ${ARTIFACT_COLUMNS} FROM artifacts WHERE ${OF_ATTEMPT} AND ${HOLDS_A_PART} ORDER BY id`;
  const rows = await sql.all<ArtifactRow>(query, taskSeq, generation);
  for (const [part, sha256] of partsOf(manifest)) {
    const isThere = rows.some((each) => each.sha256 === sha256);
    if (!isThere) throw new Refusal('conflict', `the checkpoint's ${part} has not been uploaded`);
  }
  if (manifest.work) {
    await deleteArtifacts(sql, `${OF_ATTEMPT} AND name = ? AND is_part = 0`, taskSeq, generation, PATCH_ARTIFACT);
  }
  const kept = stored.filter((each) => isLate && !each.isLate);
  await keepParts(sql, rows, [...kept.map((each) => each.manifest), manifest]);
  const place = [taskSeq, generation, isLate ? 1 : 0];
  await sql.run(`DELETE FROM checkpoints WHERE ${OF_ATTEMPT} AND is_late >= ?`, ...place);
  await sql.run(
    'INSERT INTO checkpoints (task_seq, generation, is_late, saved_at, manifest) VALUES (?, ?, ?, ?, ?)',
    ...place,
    checkpoint.savedAt,
    manifestText,
  );
  return checkpoint;
}

/** What people may read of checkpoints. */
export class CheckpointRecords {
  constructor(private readonly sql: Reader) {}

  /** With no generation: of the latest attempt that has one. */
  async latest(taskSeq: number, generation: number | undefined): Promise<StoredCheckpoint | undefined> {
    const query = 'SELECT MAX(generation) AS generation FROM checkpoints WHERE task_seq = ?';
    const chosen = generation ?? (await this.sql.all<{ generation: number | null }>(query, taskSeq))[0]?.generation;
    return chosen ? (await findCheckpoints(this.sql, taskSeq, chosen)).at(-1) : undefined;
  }

  /** With no generation: of the latest attempt that has one. */
  async transcript(taskSeq: number, generation: number | undefined): Promise<ArtifactRow | undefined> {
    const [row] = await this.sql.all<{ generation: number; manifest: string }>(
      `SELECT generation, manifest FROM checkpoints WHERE task_seq = ? AND generation >= ? AND generation <= ?
       AND manifest LIKE '%"transcript":"%' ORDER BY generation DESC, is_late DESC LIMIT 1`,
      ...[taskSeq, generation ?? 0, generation ?? PAST_THE_END],
    );
    const sha256 = row && (JSON.parse(row.manifest) as Manifest).transcript;
    return sha256 ? findPart(this.sql, { taskSeq, generation: row.generation }, sha256) : undefined;
  }

  async part(
    part: 'bundle' | 'own_patch',
    taskSeq: number,
    { generation, manifest }: StoredCheckpoint,
  ): Promise<ArtifactRow | undefined> {
    const sha256 = manifest.work?.[part];
    return sha256 ? findPart(this.sql, { taskSeq, generation }, sha256) : undefined;
  }
}
