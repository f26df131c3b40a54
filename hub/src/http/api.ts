import type { IncomingMessage, ServerResponse } from 'node:http';
import type { FastifyBaseLogger, FastifyInstance, RawServerDefault } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import type { Clock } from '../../../shared/src/clock.js';
import type { Logger } from '../../../shared/src/node/logger.js';
import type { Role } from '../../../shared/src/roles.js';
import type { Gateway } from '../gateway/gateway.js';
import type { MemoryBudget } from '../memory/budget.js';
import type { SizeRecords } from '../store/outputs/sizes.js';
import type { Records } from '../store/records.js';
import type { Store } from '../store/store.js';
import type { Caller, Tokens } from '../tokens/tokens.js';
import type { Changes } from './changes.js';
import type { HeldRequests } from './held-requests.js';
import type { OperationDetails } from './openapi-details.js';
import type { RequestMemory } from './request-memory.js';

/** The least role that a route needs. `any` is every valid token, and `none` needs no token. */
export type Access = Role | 'any' | 'none';

declare module 'fastify' {
  interface FastifyContextConfig {
    /** A route that names none is for admins. */
    role?: Access;
    /** The body has a list of at most this many `tasks`, which the route reads with `checkEachTask`. */
    mostTasks?: number;
    /** Its answer may be large, and has no size until it is built. */
    buildsInTurn?: boolean;
  }
  interface FastifySchema {
    /** For the OpenAPI document only. */
    details?: OperationDetails;
  }
  interface FastifyRequest {
    caller: Caller;
    memory: RequestMemory;
  }
}

export type Api = FastifyInstance<
  RawServerDefault,
  IncomingMessage,
  ServerResponse,
  FastifyBaseLogger,
  ZodTypeProvider
>;

/** What the routes stand on. */
export interface Services {
  store: Store;
  records: Records;
  sizes: SizeRecords;
  budget: MemoryBudget;
  tokens: Tokens;
  gateway: Gateway;
  changes: Changes;
  held: HeldRequests;
  clock: Clock;
  logger: Logger;
}

export const idParams = z.object({ id: z.string() });
export const noContent = z.undefined().describe('No Content');

export function pageSchema<Item extends z.ZodType>(
  item: Item,
): z.ZodObject<{ items: z.ZodArray<Item>; next_cursor: z.ZodNullable<z.ZodString> }> {
  return z.object({ items: z.array(item), next_cursor: z.string().nullable() });
}

/** Documents an answer that is not JSON. */
export function media(...types: string[]): { content: Record<string, { schema: z.ZodString }> } {
  return { content: Object.fromEntries(types.map((type) => [type, { schema: z.string() }])) };
}
