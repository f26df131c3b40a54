import { maxHeaderSize } from 'node:http';
import type { Socket } from 'node:net';
import type { FastifyError, FastifyReply, FastifyRequest } from 'fastify';
import { formatBytes } from '../../../shared/src/limits.js';
import type { Logger } from '../../../shared/src/node/logger.js';
import { invalidRequest, Refusal } from '../../../shared/src/problem.js';
import { StoreUnavailable } from '../store/db/sql.js';
import { answerEarly, hasUnreadBody } from './unread-body.js';

export const PROBLEM_TYPE = 'application/problem+json';

/** Nothing for an error that is the hub's own fault. */
export function refusalOf(error: unknown, request: FastifyRequest): Refusal | undefined {
  if (error instanceof Refusal) return error;
  if (error instanceof StoreUnavailable) {
    return new Refusal('store_unavailable', 'the hub cannot use its store just now; try again, or see its log for why');
  }
  const { code, statusCode = 500, message } = error as FastifyError;
  if (statusCode === 403 || statusCode === 404) return new Refusal('not_found', 'there is no such file');
  const cutShort = code === 'ECONNRESET' && request.raw.destroyed;
  return statusCode < 500 || cutShort ? invalidRequest([{ path: '', message }]) : undefined;
}

export function logFault(logger: Logger, error: unknown, request: FastifyRequest): void {
  logger.error({ err: error, method: request.method, route: request.routeOptions.url }, 'a request failed');
}

export function sendProblem(logger: Logger, error: unknown, request: FastifyRequest, reply: FastifyReply): void {
  const refusal = refusalOf(error, request);
  if (!refusal) logFault(logger, error, request);
  const problem = (refusal ?? new Refusal('internal_error', 'the hub failed; its log has the cause')).toProblem();
  if (problem.status === 401) reply.header('www-authenticate', 'Bearer');
  if (problem.status === 503) reply.header('retry-after', 1);
  // To close on a client that is still sending would give it a broken pipe in place of this answer.
  if (problem.status === 413 || problem.status === 503) reply.removeHeader('connection');
  reply.code(problem.status).type(PROBLEM_TYPE);
  // As bytes, so that no charset is added to the type.
  const body = Buffer.from(JSON.stringify(problem));
  if (hasUnreadBody(request.raw)) answerEarly(reply, body);
  else reply.send(body);
}

/** Answers what Node could not read as a request, so there is no reply to send it with. */
export function refuseUnreadable(error: Error & { code?: string }, socket: Socket): void {
  const refusal =
    error.code === 'HPE_HEADER_OVERFLOW'
      ? new Refusal('too_large', `the address and headers are past the limit of ${formatBytes(maxHeaderSize)}`)
      : invalidRequest([{ path: '', message: `the request could not be read: ${error.message}` }]);
  const problem = refusal.toProblem();
  const body = JSON.stringify(problem);
  const headers = `content-type: ${PROBLEM_TYPE}\r\ncontent-length: ${Buffer.byteLength(body)}\r\nconnection: close`;
  if (socket.writable) socket.write(`HTTP/1.1 ${problem.status} ${problem.title}\r\n${headers}\r\n\r\n${body}`);
  socket.destroy();
}
