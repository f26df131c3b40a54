// An answer holds its share of the memory budget until its reader has taken it.
import { Readable } from 'node:stream';
import type { FastifyReply, onSendHookHandler } from 'fastify';
import { FREE_BYTES, hubBusy, type Share } from '../memory/share.js';
import { SLICE_BYTES, STALLED_MS } from './stream.js';

/** A smaller answer is written in one go, which is quicker. */
const WHOLE_BYTES = 1024 * 1024;

function awaitReader({ raw, request }: FastifyReply, share: Share): void {
  const drop = (): void => void request.raw.socket.destroy();
  share.awaitPeer(drop);
  raw.setTimeout(STALLED_MS, drop);
}

async function* inSlices(pieces: AsyncIterable<Buffer> | Iterable<Buffer>, share: Share): AsyncGenerator<Buffer> {
  for await (const piece of pieces) {
    for (let start = 0; start < piece.length; start += SLICE_BYTES) {
      const slice = piece.subarray(start, start + SLICE_BYTES);
      yield slice;
      share.peerMoved(slice.length);
    }
  }
}

/** A body that asks for each piece only when the reader has taken the one before. */
export function pacedBody(reply: FastifyReply, pieces: AsyncIterable<Buffer> | Iterable<Buffer>): Readable {
  const { room } = reply.request.memory;
  awaitReader(reply, room);
  return Readable.from(inSlices(pieces, room), { objectMode: false });
}

export const holdUntilRead: onSendHookHandler = (request, reply, payload, done) => {
  if (typeof payload !== 'string' && !Buffer.isBuffer(payload)) return done(null, payload);
  if (payload.length <= FREE_BYTES) {
    request.body = undefined;
    request.memory?.share?.record(0);
    return done(null, payload);
  }
  const bytes = typeof payload === 'string' ? Buffer.from(payload) : payload;
  const { room } = request.memory;
  request.body = undefined;
  // What has changed something is never refused. It took its room before it did.
  if (request.method !== 'GET') room.record(bytes.length);
  else if (!room.tryResize(bytes.length)) return done(hubBusy());
  if (bytes.length <= WHOLE_BYTES) {
    awaitReader(reply, room);
    return done(null, bytes);
  }
  reply.header('content-length', bytes.length);
  done(null, pacedBody(reply, [bytes]));
};
