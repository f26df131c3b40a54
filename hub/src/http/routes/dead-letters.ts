import { z } from 'zod';
import { deadLetterGroupSchema } from '../../../../shared/src/operations.js';
import { invalidRequest } from '../../../../shared/src/problem.js';
import { pageQuerySchema, type TaskFilter, taskFilterSchema } from '../../../../shared/src/queries.js';
import { checkOrRefuse } from '../../../../shared/src/validation.js';
import { numericCursor, PAST_THE_END } from '../../store/db/page.js';
import { type Caller, revoked } from '../../tokens/tokens.js';
import { type Api, pageSchema, type Services } from '../api.js';

const RETRIES_AT_ONCE = 500;
const tags = ['tasks'];

/** To pass over a filter would retry more than was meant, and that costs money. */
function filterOf(query: TaskFilter, body: unknown): TaskFilter {
  const inBody = checkOrRefuse(taskFilterSchema, body ?? {});
  const twice = Object.keys(inBody).find((name) => name in query);
  if (twice) throw invalidRequest([{ path: twice, message: 'is given in both the query and the body' }]);
  const filter = { ...inBody, ...query };
  if (filter.q === '') throw invalidRequest([{ path: 'q', message: 'is empty; leave it out to match every task' }]);
  return filter;
}

/** Walks down once, so that a task which fails again meanwhile is not retried twice. */
async function retryAll({ store, records, tokens }: Services, caller: Caller, filter: TaskFilter): Promise<number> {
  if (filter.status && !filter.status.includes('dead_letter')) return 0;
  let retried = 0;
  for (let before: number | undefined = PAST_THE_END; before !== undefined; ) {
    const seqs: number[] = await records.search.find({ ...filter, status: ['dead_letter'] }, before, RETRIES_AT_ONCE);
    if (!tokens.isValid(caller)) throw revoked();
    if (seqs.length > 0) retried += await store.tasks.retryDeadLetters(seqs.toReversed());
    before = seqs[RETRIES_AT_ONCE - 1];
  }
  return retried;
}

export function deadLetterRoutes(api: Api, services: Services): void {
  api.get(
    '/api/dead-letters',
    {
      config: { role: 'read' },
      schema: {
        tags,
        operationId: 'listDeadLetters',
        summary: 'Count the dead letters by cause, the commonest first',
        querystring: pageQuerySchema,
        response: { 200: pageSchema(deadLetterGroupSchema) },
      },
    },
    async ({ query: { cursor, limit } }) => {
      const offset = numericCursor(cursor, 0);
      const groups = await services.records.search.deadLetterGroups(offset, limit + 1);
      return { items: groups.slice(0, limit), next_cursor: groups.length > limit ? String(offset + limit) : null };
    },
  );

  api.post(
    '/api/dead-letters/retry',
    {
      config: { role: 'submit' },
      schema: {
        tags,
        operationId: 'retryDeadLetters',
        summary: 'Retry every dead letter that matches the filters',
        querystring: taskFilterSchema,
        response: { 200: z.object({ retried: z.int() }) },
      },
    },
    async ({ query, body, caller }) => ({ retried: await retryAll(services, caller, filterOf(query, body)) }),
  );
}
