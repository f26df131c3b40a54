import type { FastifyReply } from 'fastify';
import { Refusal } from '../../../shared/src/problem.js';
import type { Caller, Tokens } from '../tokens/tokens.js';

const MOST_HELD = 20_000;

/** The requests that stay open, waits and streams. Each ends with its client, its token or the hub. */
export class HeldRequests {
  private readonly open = new Map<AbortController, Caller>();
  private ended = false;

  constructor(private readonly tokens: Tokens) {
    tokens.onChange(() => {
      for (const [controller, caller] of this.open) {
        const refusal = tokens.refusalOf(caller);
        if (refusal) controller.abort(refusal);
      }
    });
  }

  get stopping(): boolean {
    return this.ended;
  }

  /** The signal's reason is a `Refusal` if the token was revoked or has expired. */
  hold(reply: FastifyReply): AbortController {
    this.tokens.assertValid(reply.request.caller);
    if (this.open.size >= MOST_HELD) {
      throw new Refusal('too_many_requests', `this hub is past the limit of ${MOST_HELD} open waits and streams`);
    }
    const controller = new AbortController();
    if (this.ended || reply.raw.destroyed) {
      controller.abort();
      return controller;
    }
    this.open.set(controller, reply.request.caller);
    reply.raw.once('close', () => {
      this.open.delete(controller);
      controller.abort();
    });
    return controller;
  }

  endAll(): void {
    this.ended = true;
    for (const controller of this.open.keys()) controller.abort();
  }
}
