import { deadLetterGroupSchema } from '../../../../shared/src/operations.js';
import { pageQuerySchema, taskFilterSchema } from '../../../../shared/src/queries.js';
import { retryOutcomeSchema } from '../../../../shared/src/retry.js';
import { numericCursor } from '../../store/db/page.js';
import { type Api, pageSchema, type Services } from '../api.js';
import { filteredRetryIn, RETRY_DETAILS } from '../retry-options.js';
import { SeveralRetries } from '../retry-several.js';

const tags = ['tasks'];

export function deadLetterRoutes(api: Api, services: Services): void {
  api.get(
    '/api/dead-letters',
    {
      config: { role: 'read', buildsInTurn: true },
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
        summary: 'Retry every dead letter that matches the filters and has no verdict',
        querystring: taskFilterSchema,
        details: RETRY_DETAILS,
        response: { 200: retryOutcomeSchema },
      },
    },
    async ({ query, body }, reply) => {
      const { filter, ...request } = filteredRetryIn(query, body);
      if (filter.status?.includes('dead_letter') === false) return { retried: 0 };
      return new SeveralRetries(services, reply.request).retry({
        ...request,
        filter: { ...filter, status: ['dead_letter'] },
      });
    },
  );
}
