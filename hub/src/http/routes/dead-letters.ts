import { z } from 'zod';
import { retryRefusalsSchema } from '../../../../shared/src/batch.js';
import { deadLetterGroupSchema } from '../../../../shared/src/operations.js';
import { invalidRequest } from '../../../../shared/src/problem.js';
import { pageQuerySchema, type TaskFilter, taskFilterSchema } from '../../../../shared/src/queries.js';
import { type RetryOptions, retryOptionsSchema } from '../../../../shared/src/task-spec.js';
import { checkOrRefuse, strictObject } from '../../../../shared/src/validation.js';
import { numericCursor, PAST_THE_END } from '../../store/db/page.js';
import { REFUSALS_SHOWN } from '../../store/queue/retry-tasks.js';
import type { Retried } from '../../store/store.js';
import { type Caller, revoked } from '../../tokens/tokens.js';
import { type Api, pageSchema, type Services } from '../api.js';
import { RETRY_DETAILS } from '../retry-options.js';

const RETRIES_AT_ONCE = 500;
const tags = ['tasks'];
const bodySchema = strictObject({ ...taskFilterSchema.shape, ...retryOptionsSchema.shape });

/** To pass over a filter would retry more than was meant, and that costs money. */
function filterOf(query: TaskFilter, inBody: TaskFilter): TaskFilter {
  const twice = Object.keys(inBody).find((name) => name in query);
  if (twice) throw invalidRequest([{ path: twice, message: 'is given in both the query and the body' }]);
  const filter = { ...inBody, ...query };
  if (filter.q === '') throw invalidRequest([{ path: 'q', message: 'is empty; leave it out to match every task' }]);
  return filter;
}

/** Walks down once, so that a task which fails again meanwhile is not retried twice. */
async function retryAll(
  { store, records, tokens }: Services,
  caller: Caller,
  filter: TaskFilter,
  options: RetryOptions,
): Promise<Retried> {
  const all: Retried = { retried: 0, refusals: [] };
  if (filter.status && !filter.status.includes('dead_letter')) return all;
  for (let before: number | undefined = PAST_THE_END; before !== undefined; ) {
    const seqs: number[] = await records.search.find({ ...filter, status: ['dead_letter'] }, before, RETRIES_AT_ONCE);
    if (!tokens.isValid(caller)) throw revoked();
    if (seqs.length === 0) break;
    const some = await store.tasks.retryDeadLetters(seqs.toReversed(), options);
    all.retried += some.retried;
    all.refusals = [...all.refusals, ...some.refusals].slice(0, REFUSALS_SHOWN);
    before = seqs[RETRIES_AT_ONCE - 1];
  }
  return all;
}

/** A body holds options for the retry, and may hold filters. */
function splitBody(body: unknown): [TaskFilter, RetryOptions] {
  const entries = Object.entries(checkOrRefuse(bodySchema, body ?? {}));
  const isOption = ([name]: [string, unknown]): boolean => name in retryOptionsSchema.shape;
  return [
    Object.fromEntries(entries.filter((entry) => !isOption(entry))),
    Object.fromEntries(entries.filter(isOption)),
  ];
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
        details: RETRY_DETAILS,
        response: { 200: z.object({ retried: z.int(), refusals: retryRefusalsSchema }) },
      },
    },
    async ({ query, body, caller }) => {
      const [inBody, options] = splitBody(body);
      const { retried, refusals } = await retryAll(services, caller, filterOf(query, inBody), options);
      return { retried, ...(refusals.length > 0 && { refusals }) };
    },
  );
}
