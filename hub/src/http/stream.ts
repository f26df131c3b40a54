import { once } from 'node:events';
import type { OutgoingHttpHeaders } from 'node:http';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { every } from '../../../shared/src/clock.js';
import type { Room } from '../memory/room.js';
import type { Services } from './api.js';
import { logFault, refusalOf } from './problems.js';

export const EVENT_STREAM = 'text/event-stream';
const KEEP_ALIVE_MS = 5_000;
/** A reader that takes nothing for this long is dropped. */
export const STALLED_MS = 10 * 60_000;
/** Large pieces leave in slices, which shows that they are being read. */
export const SLICE_BYTES = 64 * 1024;

export interface Stream {
  /** Aborts when the reader has gone, its token is revoked or expires, or the hub stops. */
  signal: AbortSignal;
  /** For the next piece, before it is read. `write` gives it back. */
  room: Room;
  /** Resolves when the reader is ready for more, so that a slow one costs no memory. Rejects once `signal` aborts. */
  write(data: string | Buffer): Promise<void>;
}

export function accepts(request: FastifyRequest, type: string): boolean {
  return request.headers.accept?.toLowerCase().includes(type) ?? false;
}

export function serverEvent(fields: { event?: string; id?: string | number }, data: unknown): string {
  const head = Object.entries(fields).map(([name, value]) => `${name}: ${value}\n`);
  return `${head.join('')}data: ${JSON.stringify(data)}\n\n`;
}

/**
 * Answers 200 with what `produce` writes. An answer that is cut short has no proper end, so its reader can tell.
 * `heldBytes` is room that it keeps throughout.
 */
export async function sendStream(
  { held, clock, logger }: Services,
  reply: FastifyReply,
  headers: OutgoingHttpHeaders,
  produce: (stream: Stream) => Promise<void>,
  heldBytes = 0,
): Promise<void> {
  const room = reply.request.memory.forStream();
  await room.resize(heldBytes);
  // Once it has begun, a refusal would only cut it short.
  room.neverRefuse();
  const { signal } = held.hold(reply);
  signal.addEventListener('abort', () => room.close());
  const response = reply.hijack().raw;
  const isEvents = headers['content-type'] === EVENT_STREAM;
  response.writeHead(200, {
    'cache-control': 'no-store, no-transform',
    'x-content-type-options': 'nosniff',
    'x-accel-buffering': 'no',
    ...headers,
  });
  response.flushHeaders();

  // A comment between two slices would land inside an event.
  let isWriting = false;
  const comment = (): void => void (isWriting || response.writableNeedDrain || response.write(':\n\n'));
  if (isEvents) comment();
  const keepAlive = isEvents ? every(clock, KEEP_ALIVE_MS, comment) : undefined;

  const drop = (): void => void reply.request.raw.socket.destroy();

  async function write(data: string | Buffer): Promise<void> {
    const bytes = typeof data === 'string' ? Buffer.from(data) : data;
    signal.throwIfAborted();
    isWriting = true;
    for (let start = 0; start < bytes.length; start += SLICE_BYTES) {
      if (response.write(bytes.subarray(start, start + SLICE_BYTES))) continue;
      const stalled = clock.after(STALLED_MS, drop);
      room.awaitPeer(drop);
      await once(response, 'drain', { signal }).finally(() => stalled.cancel());
      room.peerDone();
    }
    isWriting = false;
    room.record(heldBytes);
    // Neither SQLite nor a quick reader makes it wait, and other requests need their turn.
    await nextTurn();
  }

  let whole = false;
  try {
    await produce({ signal, room, write });
    whole = !signal.aborted;
  } catch (error) {
    if (!signal.aborted && !refusalOf(error, reply.request)) logFault(logger, error, reply.request);
  }
  keepAlive?.cancel();
  // A stream of events may end anywhere: its reader resumes it.
  if (whole || (isEvents && !isWriting && !response.writableNeedDrain)) response.end();
  else response.destroy();
}
