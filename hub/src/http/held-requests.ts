import type { FastifyReply } from 'fastify';
import { Refusal } from '../../../shared/src/problem.js';
import { type Caller, revoked, type Tokens } from '../tokens/tokens.js';

const MOST_HELD = 20_000;

/** The requests that stay open, waits and streams. Each ends with its client, its token or the hub. */
export class HeldRequests {
  private readonly open = new Map<AbortController, Caller>();
  private ended = false;

  constructor(private readonly tokens: Tokens) {
    tokens.onChange(() => {
      for (const [controller, caller] of this.open) {
        if (!tokens.isValid(caller)) controller.abort(revoked());
      }
    });
  }

  get stopping(): boolean {
    return this.ended;
  }

  /** The signal's reason is a `Refusal` if the token was revoked. */
  hold(reply: FastifyReply): AbortController {
    if (!this.tokens.isValid(reply.request.caller)) throw revoked();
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
