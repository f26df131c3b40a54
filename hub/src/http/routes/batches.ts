import { type BatchInput, batchInputSchema, batchReceiptSchema, batchSchema } from '../../../../shared/src/batch.js';
import { LIMITS } from '../../../../shared/src/limits.js';
import { pageQuerySchema, waitQuerySchema } from '../../../../shared/src/queries.js';
import { type Api, idParams, pageSchema, type Services } from '../api.js';
import { RETRY_DETAILS, retryOptionsIn } from '../retry-options.js';
import { atMostTasks, withHeaderKey } from '../submission.js';
import { waitForEnd } from '../wait.js';

const tags = ['batches'];
const EXAMPLE: BatchInput = {
  name: 'greetings',
  tasks: [
    { name: 'first', command: 'echo hello' },
    { name: 'second', command: 'echo goodbye', depends_on: ['first'] },
  ],
};

export function batchRoutes(api: Api, services: Services): void {
  const { batches } = services.store;

  api.post(
    '/api/batches',
    {
      config: { role: 'submit' },
      bodyLimit: LIMITS.batchRequestBytes,
      preValidation: atMostTasks(LIMITS.batchTasks),
      schema: {
        tags,
        operationId: 'submitBatch',
        details: { requestHeaders: ['Idempotency-Key'], example: EXAMPLE },
        summary: 'Submit a batch, all or nothing; a repeated idempotency key gives 200 and the same ids',
        body: batchInputSchema,
        response: { 200: batchReceiptSchema, 201: batchReceiptSchema },
      },
    },
    async (request, reply) => {
      const { created, receipt } = await batches.submit(withHeaderKey(request, request.body), request.caller.name);
      reply.code(created ? 201 : 200);
      return receipt;
    },
  );

  api.get(
    '/api/batches',
    {
      config: { role: 'read' },
      schema: {
        tags,
        operationId: 'listBatches',
        summary: 'List batches, newest first',
        querystring: pageQuerySchema,
        response: { 200: pageSchema(batchSchema) },
      },
    },
    ({ query }) => batches.list(query),
  );

  const one = { tags, params: idParams, response: { 200: batchSchema } };
  api.get(
    '/api/batches/:id',
    {
      config: { role: 'read' },
      schema: {
        ...one,
        operationId: 'getBatch',
        summary: 'Get a batch, or wait for it to end',
        querystring: waitQuerySchema,
      },
    },
    async ({ params: { id }, query: { wait } }, reply) => {
      const batch = await batches.get(id);
      if (wait === undefined || batch.status === 'ended') return batch;
      await waitForEnd(services, reply, wait, 'batch_ended', async () => (await batches.get(id)).status === 'ended');
      return batches.get(id);
    },
  );

  api.post(
    '/api/batches/:id/cancel',
    {
      config: { role: 'submit' },
      schema: { ...one, operationId: 'cancelBatch', summary: 'Cancel all of its tasks that have not ended' },
    },
    ({ params }) => batches.cancel(params.id),
  );

  api.post(
    '/api/batches/:id/retry',
    {
      config: { role: 'submit' },
      schema: {
        ...one,
        operationId: 'retryBatch',
        summary: 'Retry all of its tasks that allow it',
        details: RETRY_DETAILS,
      },
    },
    ({ params, body }) => batches.retry(params.id, retryOptionsIn(body)),
  );
}
