import { once } from 'node:events';
import type { OutgoingHttpHeaders } from 'node:http';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { every } from '../../../shared/src/clock.js';
import type { Services } from './api.js';
import { logFault, refusalOf } from './problems.js';

export const EVENT_STREAM = 'text/event-stream';
const KEEP_ALIVE_MS = 5_000;
/** A reader that takes nothing for this long is dropped. */
const STALLED_MS = 10 * 60_000;

export interface Stream {
  /** Aborts when the reader has gone, its token is revoked, or the hub stops. */
  signal: AbortSignal;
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

/** Answers 200 with what `produce` writes. An answer that is cut short has no proper end, so its reader can tell. */
export async function sendStream(
  { held, clock, logger }: Services,
  reply: FastifyReply,
  headers: OutgoingHttpHeaders,
  produce: (stream: Stream) => Promise<void>,
): Promise<void> {
  const { signal } = held.hold(reply);
  const response = reply.hijack().raw;
  const isEvents = headers['content-type'] === EVENT_STREAM;
  response.writeHead(200, {
    'cache-control': 'no-store, no-transform',
    'x-content-type-options': 'nosniff',
    'x-accel-buffering': 'no',
    ...headers,
  });
  response.flushHeaders();

  const comment = (): void => void (response.writableNeedDrain || response.write(':\n\n'));
  if (isEvents) comment();
  const keepAlive = isEvents ? every(clock, KEEP_ALIVE_MS, comment) : undefined;

  async function write(data: string | Buffer): Promise<void> {
    signal.throwIfAborted();
    if (!response.write(data)) {
      const stalled = clock.after(STALLED_MS, () => response.destroy());
      await once(response, 'drain', { signal }).finally(() => stalled.cancel());
    }
    // Neither SQLite nor a quick reader makes it wait, and other requests need their turn.
    await nextTurn();
  }

  let whole = false;
  try {
    await produce({ signal, write });
    whole = !signal.aborted;
  } catch (error) {
    if (!signal.aborted && !refusalOf(error, reply.request)) logFault(logger, error, reply.request);
  }
  keepAlive?.cancel();
  // A stream of events may end anywhere: its reader resumes it.
  if (whole || (isEvents && !response.writableNeedDrain)) response.end();
  else response.destroy();
}
