// What the proxy and the gateway have in common as HTTP servers.
import type { IncomingHttpHeaders, ServerResponse } from 'node:http';

/** Ends a request with this status. Any other error is a 502. */
export class Rejection extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export const statusOf = (error: unknown): number => (error instanceof Rejection ? error.status : 502);

/** A failure to reach several addresses has no message of its own. */
export function reasonOf(error: unknown): string {
  const { message, code } = error as NodeJS.ErrnoException;
  return message || code || 'the connection failed';
}

const HOP_BY_HOP = /^(?:connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|expect|host)$/;

/** The headers that are meant for the other end, less those that match `dropped`. */
export function endToEnd(headers: IncomingHttpHeaders, dropped?: RegExp): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !HOP_BY_HOP.test(name) && !dropped?.test(name)));
}

/** In the shape of an error that all three providers' clients read. */
export function answerWith(response: ServerResponse, error: unknown): void {
  if (response.headersSent) return void response.destroy();
  const code = statusOf(error);
  response.writeHead(code, { 'content-type': 'application/json', connection: 'close' });
  response.end(`${JSON.stringify({ error: { code, message: reasonOf(error) } })}\n`);
}
