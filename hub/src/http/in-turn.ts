import { setImmediate as nextTurn } from 'node:timers/promises';
import type { RouteHandlerMethod } from 'fastify';
import { hubBusy } from '../memory/share.js';
import { Turns } from '../store/db/turns.js';

const BUILT_AT_ONCE = 4;

/** Some answers have no size until they are built. A route builds only a few of those at a time. */
export function inTurn(handler: RouteHandlerMethod): RouteHandlerMethod {
  const queues = Array.from({ length: BUILT_AT_ONCE }, () => new Turns());
  let asked = 0;
  return function (request, reply): Promise<unknown> {
    return (queues[asked++ % BUILT_AT_ONCE] as Turns).take(async () => {
      // SQLite never makes a request wait, so without this no other would get a turn.
      await nextTurn();
      if (reply.raw.destroyed) throw hubBusy();
      return handler.call(this, request, reply);
    });
  };
}
