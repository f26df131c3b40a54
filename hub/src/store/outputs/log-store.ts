import { formatBytes, LIMITS } from '../../../../shared/src/limits.js';
import type { LogStream } from '../../../../shared/src/task.js';
import type { AttemptRecord } from '../../core/model.js';
import type { StoreContext } from '../commit/context.js';
import type { LogPage, LogStore } from '../store.js';
import type { LogRow } from './log-append.js';

const CHUNKS_PER_READ = 64;

interface ChunkRow {
  end_offset: number;
  stream: LogStream;
  bytes: Buffer;
}

function withCutMarked(rows: readonly ChunkRow[], generation: number, offset: number): LogPage['chunks'] {
  const chunks: LogPage['chunks'] = [];
  let reached = offset;
  for (const { end_offset, stream, bytes } of rows) {
    const start = end_offset - bytes.length;
    if (start > reached) {
      const text = `\n[muster: ${formatBytes(start - reached)} cut here; a log keeps ${formatBytes(LIMITS.logBytes)}]\n`;
      chunks.push({ generation, stream: 'system', text, endOffset: start });
    }
    chunks.push({ generation, stream, text: bytes.toString(), endOffset: end_offset });
    reached = end_offset;
  }
  return chunks;
}

export function createLogStore({ database: { read } }: StoreContext): LogStore {
  return {
    // The state is read before the chunks, so that a log called whole has no more to come.
    async read(taskSeq, generation, offset) {
      const where = 'WHERE task_seq = ? AND generation = ?';
      const [closed] = await read.all<{ state: string }>(`SELECT state FROM attempts ${where}`, taskSeq, generation);
      const [log] = await read.all<LogRow>(`SELECT * FROM logs ${where}`, taskSeq, generation);
      const rows = await read.all<ChunkRow>(
        `SELECT end_offset, stream, bytes FROM log_chunks ${where} AND end_offset > ? ORDER BY end_offset LIMIT ?`,
        taskSeq,
        generation,
        offset,
        CHUNKS_PER_READ,
      );
      const attempt: AttemptRecord | undefined = closed && JSON.parse(closed.state);
      const closedState = (attempt?.lastLogSeq ?? 0) > Math.max(0, log?.last_seq ?? 0) ? 'trailing' : 'whole';
      return {
        chunks: withCutMarked(rows, generation, offset),
        sizeBytes: log?.size_bytes ?? 0,
        state: attempt?.outcome === undefined ? 'open' : closedState,
      };
    },
  };
}
