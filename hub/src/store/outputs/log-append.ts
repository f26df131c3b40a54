import { LIMITS } from '../../../../shared/src/limits.js';
import type { SidecarMessage } from '../../../../shared/src/messages.js';
import type { LogStream } from '../../../../shared/src/task.js';
import type { AgentRecord, AttemptRecord } from '../../core/model.js';
import type { FindAttempt } from '../../core/reconciliation.js';
import type { UnitOfWork } from '../commit/unit-of-work.js';
import type { SqlValue } from '../db/sql.js';
import { TABLES } from '../db/tables.js';

const CHUNK_BYTES = 64 * 1024;
const HEAD_BYTES = LIMITS.logBytes / 2;
/** Short of half, so that the chunk at its edge and the mark of the cut fit in the limit too. */
const TAIL_BYTES = LIMITS.logBytes / 2 - 2 * CHUNK_BYTES;

type Line = SidecarMessage<'task_log'>;

export interface LogRow {
  task_seq: number;
  generation: number;
  last_seq: number;
  size_bytes: number;
}

/** Pieces of at most `CHUNK_BYTES` that split no character. */
function* pieces(bytes: Buffer): Generator<Buffer> {
  for (let start = 0; start < bytes.length; ) {
    let end = Math.min(start + CHUNK_BYTES, bytes.length);
    while (((bytes[end] ?? 0) & 0xc0) === 0x80) end--;
    yield bytes.subarray(start, end);
    start = end;
  }
}

/** Advances `log` past the lines that are new to it, and returns their rows. */
function extend(log: LogRow, lines: readonly Line[]): SqlValue[][] {
  const runs: { stream: LogStream; text: string }[] = [];
  for (const { seq, stream, text } of lines) {
    if (seq <= log.last_seq) continue;
    log.last_seq = seq;
    const last = runs.at(-1);
    if (last?.stream === stream) last.text += text;
    else runs.push({ stream, text });
  }
  const rows: SqlValue[][] = [];
  for (const { stream, text } of runs) {
    for (const piece of pieces(Buffer.from(text))) {
      log.size_bytes += piece.length;
      rows.push([log.task_seq, log.generation, log.size_bytes, stream, piece]);
    }
  }
  return rows;
}

/** Stores each line once and acknowledges all, those of unknown attempts too, so that none is resent for ever. */
export async function appendLogs(
  unit: UnitOfWork,
  agent: AgentRecord,
  lines: readonly Line[],
  find: FindAttempt,
): Promise<void> {
  const { sql, change } = unit;
  const acknowledge = ({ task_id, generation, seq }: Line): void =>
    change.send(agent, { type: 'log_ack', task_id, generation, seq });
  const byAttempt = new Map<AttemptRecord, Line[]>();
  for (const line of lines) {
    const attempt = find(line.task_id, line.generation);
    if (!attempt) acknowledge(line);
    else if (byAttempt.has(attempt)) byAttempt.get(attempt)?.push(line);
    else byAttempt.set(attempt, [line]);
  }
  if (byAttempt.size === 0) return;
  const seqs = [...byAttempt.keys()].map((attempt) => attempt.taskSeq);
  const stored = await sql.all<LogRow>('SELECT * FROM logs WHERE task_seq = ANY(?)', seqs);
  const logs: LogRow[] = [];
  const chunks = [...byAttempt].flatMap(([{ taskSeq, generation }, own]) => {
    const known = stored.find((row) => row.task_seq === taskSeq && row.generation === generation);
    const log = known ?? { task_seq: taskSeq, generation, last_seq: -1, size_bytes: 0 };
    const rows = extend(log, own);
    logs.push(log);
    acknowledge({ ...(own[0] as Line), seq: log.last_seq });
    return rows;
  });
  const heads = logs.map((log) => [log.task_seq, log.generation, log.last_seq, log.size_bytes]);
  await sql.save([
    { action: 'upsert', table: TABLES.logs, rows: heads },
    { action: 'insert', table: TABLES.logChunks, rows: chunks },
  ]);
  for (const { task_seq, generation, size_bytes } of logs) {
    if (size_bytes <= LIMITS.logBytes) continue;
    const cut = 'DELETE FROM log_chunks WHERE task_seq = ? AND generation = ? AND end_offset > ? AND end_offset <= ?';
    await sql.run(cut, task_seq, generation, HEAD_BYTES, size_bytes - TAIL_BYTES);
  }
  unit.markChanged();
}
