import { formatBytes, LIMITS } from '../../../../shared/src/limits.js';
import type { LogStream } from '../../../../shared/src/task.js';
import type { AttemptRecord } from '../../core/model.js';
import { ANY_ROOM } from '../../memory/room.js';
import type { StoreContext } from '../commit/context.js';
import type { LogPage, LogStore } from '../store.js';
import type { LogRow } from './log-append.js';

const READ = { chunks: 64, bytes: 128 * 1024 };
/** As an event, a control character takes six bytes, first as text and then on its way out. */
const LOG_WEIGHT = 14;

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
    async read(taskSeq, generation, offset, room = ANY_ROOM) {
      const where = 'WHERE task_seq = ? AND generation = ?';
      const [closed] = await read.all<{ state: string }>(`SELECT state FROM attempts ${where}`, taskSeq, generation);
      const [log] = await read.all<LogRow>(`SELECT * FROM logs ${where}`, taskSeq, generation);
      const sizeBytes = log?.size_bytes ?? 0;
      await room.resize(Math.min(Math.max(0, sizeBytes - offset), READ.bytes) * LOG_WEIGHT);
      const following = `FROM log_chunks ${where} AND end_offset > ?`;
      const place = [taskSeq, generation, offset];
      // The bytes count from the first chunk, which may lie beyond a cut.
      const query = `SELECT end_offset, stream, bytes ${following} AND end_offset <= ?
        AND end_offset < (SELECT MIN(end_offset) ${following}) + ? ORDER BY end_offset LIMIT ?`;
      const rows =
        sizeBytes > offset
          ? await read.all<ChunkRow>(query, ...place, sizeBytes, ...place, READ.bytes, READ.chunks)
          : [];
      const attempt: AttemptRecord | undefined = closed && JSON.parse(closed.state);
      const closedState = (attempt?.lastLogSeq ?? 0) > Math.max(0, log?.last_seq ?? 0) ? 'trailing' : 'whole';
      return {
        chunks: withCutMarked(rows, generation, offset),
        sizeBytes,
        state: attempt?.outcome === undefined ? 'open' : closedState,
      };
    },
  };
}
