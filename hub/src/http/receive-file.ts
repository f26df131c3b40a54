import type { IncomingMessage } from 'node:http';
import type { FastifyRequest } from 'fastify';
import { Refusal } from '../../../shared/src/problem.js';
import type { Share } from '../memory/share.js';
import { CHUNK_BYTES } from '../store/outputs/artifacts.js';
import type { Tokens } from '../tokens/tokens.js';
import type { Api } from './api.js';
import { sentTooSlowly } from './receive-body.js';

/** For a scope whose routes read their bodies with `receiveFile`. */
export function leaveBodiesUnread(api: Api): void {
  api.removeAllContentTypeParsers();
  api.addContentTypeParser('*', (_request, _payload, done) => done(null));
}

/** A sender that stalls while others wait for its room is cut off. A sidecar then sends the file again. */
async function* piecesOf(body: IncomingMessage, room: Share): AsyncGenerator<Buffer> {
  const cutOff = (): void => void body.destroy(sentTooSlowly());
  room.awaitPeer(cutOff);
  try {
    for await (const piece of body.iterator({ destroyOnReturn: false })) {
      room.peerMoved(piece.length);
      yield piece;
    }
  } finally {
    room.peerDone();
  }
}

/** Hands the body to `save` as it arrives. The upload is cut off once a change of tokens makes `isAllowed` false. */
export async function receiveFile<Saved>(
  tokens: Tokens,
  { raw, headers, memory, caller }: FastifyRequest,
  isAllowed: () => boolean,
  save: (declaredBytes: number, content: AsyncIterable<Buffer>) => Promise<Saved>,
): Promise<Saved> {
  const stopWatching = tokens.onChange(() => {
    if (!isAllowed()) raw.destroy();
  });
  try {
    const declaredBytes = Number(headers['content-length'] ?? 0);
    const room = memory.forStream();
    await room.resize(Math.min(declaredBytes || CHUNK_BYTES, CHUNK_BYTES));
    return await save(declaredBytes, piecesOf(raw, room));
  } catch (error) {
    if (isAllowed()) throw error;
    throw tokens.refusalOf(caller) ?? new Refusal('unauthorized', 'the token may no longer act as this sidecar');
  } finally {
    stopWatching();
    // After a refusal the rest is read and dropped, so that the sender gets to see the answer.
    raw.resume();
  }
}
