// A request that is refused must cost the hub no more than its headers, however large a body it announces.
import type { IncomingMessage, OutgoingHttpHeaders, Server } from 'node:http';
import type { FastifyReply } from 'fastify';

/** How long a refused client may go on sending before it is cut off. */
const LINGER_MS = 30_000;

/** Node would answer `Expect: 100-continue` at once. This puts that off until a route begins to read the body. */
export function inviteBodiesOnDemand(server: Server): void {
  server.on('checkContinue', (request, response) => {
    const read = request._read;
    request._read = (size: number): void => {
      request._read = read;
      if (!response.headersSent) response.writeContinue();
      request._read(size);
    };
    server.emit('request', request, response);
  });
}

export function hasUnreadBody({ complete, destroyed, headers }: IncomingMessage): boolean {
  return !complete && !destroyed && (Number(headers['content-length']) > 0 || 'transfer-encoding' in headers);
}

/**
 * Sends the whole answer now, and drops the rest of the body as it comes. The answer is ended only after that, since
 * its end may close the connection, and a client that is still sending would get a broken pipe in place of it.
 */
export function answerEarly(reply: FastifyReply, answer: Buffer): void {
  const headers = { ...reply.getHeaders(), 'content-length': answer.length } as OutgoingHttpHeaders;
  const response = reply.hijack().raw;
  reply.request.memory?.share?.release();
  response.writeHead(reply.statusCode, headers).write(answer);
  const cutOff = setTimeout(() => response.destroy(), LINGER_MS).unref();
  response.once('close', () => clearTimeout(cutOff));
  reply.request.raw.once('end', () => response.end()).resume();
}
