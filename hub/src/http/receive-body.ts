import type { FastifyRequest } from 'fastify';
import { formatBytes } from '../../../shared/src/limits.js';
import { Refusal } from '../../../shared/src/problem.js';
import { hubBusy } from '../memory/share.js';

const NOTHING = Buffer.alloc(0);

export function sentTooSlowly(): Refusal {
  return hubBusy('the body came too slowly while other requests waited for the memory that it held');
}

/** Reads a whole body, taking room as it arrives. While there is none, the client is made to wait. */
export function receiveBody({ raw, headers, routeOptions, memory }: FastifyRequest): Promise<Buffer> {
  const { bodyLimit } = routeOptions;
  const tooLarge = (): Refusal =>
    new Refusal('too_large', `the request is past the limit of ${formatBytes(bodyLimit)}`);
  const mostBytes = Number(headers['content-length'] ?? bodyLimit);
  if (mostBytes > bodyLimit) return Promise.reject(tooLarge());
  const { room } = memory;
  return new Promise((resolve, reject) => {
    // One buffer, since a list of pieces of a byte each would take a hundred times their size.
    let body: Buffer = NOTHING;
    let length = 0;
    let roomMade: Promise<void> | undefined;

    function stop(): void {
      raw.off('data', take).off('end', finish).off('error', fail);
      room.peerDone();
    }
    function fail(error: unknown): void {
      stop();
      body = NOTHING;
      room.release();
      reject(error);
    }
    function finish(): void {
      stop();
      const whole = body.subarray(0, length);
      body = NOTHING;
      resolve(roomMade ? roomMade.then(() => whole) : whole);
    }
    function take(piece: Buffer): void {
      const start = length;
      length += piece.length;
      if (length > mostBytes) {
        fail(tooLarge());
        return;
      }
      if (start === 0) body = piece;
      else {
        if (length > body.length) {
          const larger = Buffer.allocUnsafe(Math.min(4 * length, mostBytes));
          body.copy(larger, 0, 0, start);
          body = larger;
        }
        piece.copy(body, start);
      }
      room.peerMoved(piece.length);
      if (room.tryResize(length)) return;
      raw.pause();
      roomMade = room.resize(length);
      roomMade.then(() => raw.resume(), fail);
    }

    room.awaitPeer(() => fail(sentTooSlowly()));
    raw.on('data', take).on('end', finish).on('error', fail);
  });
}
