import type { FastifyRequest } from 'fastify';
import { z } from 'zod';
import { type BatchInput, batchInputSchema, batchReceiptSchema, batchSchema } from '../../../../shared/src/batch.js';
import { errorsUnder } from '../../../../shared/src/batch-plan.js';
import { type BatchTask, batchTaskSchema } from '../../../../shared/src/batch-task.js';
import { LIMITS } from '../../../../shared/src/limits.js';
import { type FieldError, invalidRequest, MOST_ERRORS, Refusal } from '../../../../shared/src/problem.js';
import { pageQuerySchema, taskFilterSchema, waitQuerySchema } from '../../../../shared/src/queries.js';
import { check } from '../../../../shared/src/validation.js';
import { packTask } from '../../memory/packed-json.js';
import { TASK_WEIGHT } from '../../store/queue/submission-load.js';
import { type Api, idParams, pageSchema, type Services } from '../api.js';
import { notAnObject } from '../json-body.js';
import { filteredRetryIn, RETRY_DETAILS } from '../retry-options.js';
import { SeveralRetries } from '../retry-several.js';
import { roomFor } from '../room-for.js';
import { atMostTasks, submitterOf, withHeaderKey } from '../submission.js';
import { checkEachTask } from '../task-list.js';
import { waitForEnd } from '../wait.js';

const tags = ['batches'];
const EXAMPLE: BatchInput = {
  name: 'greetings',
  tasks: [
    { name: 'first', command: 'echo hello' },
    { name: 'second', command: 'echo goodbye', depends_on: ['first'] },
  ],
};

/** Checking stops once so much work has gone into tasks that are refused. */
const WORK_ON_FAULTS = 32 * 1024 * 1024;
const outlineSchema = batchInputSchema.extend({ tasks: z.array(z.unknown()).min(1) });

/** What `batchInputSchema` would make of the body. Throws a `Refusal`. */
async function checkBatch({ clock }: Services, request: FastifyRequest): Promise<BatchInput> {
  const { body } = request;
  if (body === undefined || body === null) throw notAnObject();
  const outline = check(outlineSchema, body);
  const errors: FieldError[] = outline.errors ?? [];
  const given = (body as { tasks?: unknown }).tasks;
  const tasks: BatchTask[] = [];
  let wasted = 0;
  await checkEachTask(request, clock, batchTaskSchema, Array.isArray(given) ? given : [], (checked, index, work) => {
    if (!(checked instanceof Refusal)) tasks.push(checked);
    else errors.push(...errorsUnder(`tasks[${index}]`, checked.errors ?? [{ path: '', message: checked.message }]));
    if (checked instanceof Refusal) wasted += work;
    return errors.length < MOST_ERRORS && wasted < WORK_ON_FAULTS;
  });
  if (!outline.value || errors.length > 0) throw invalidRequest(errors);
  // Each task's spec repeats them.
  if (outline.value.defaults) packTask(outline.value.defaults);
  return { ...outline.value, tasks };
}

export function batchRoutes(api: Api, services: Services): void {
  const { batches } = services.store;

  api.post(
    '/api/batches',
    {
      config: { role: 'submit', mostTasks: LIMITS.batchTasks },
      // `checkBatch` does it in steps.
      validatorCompiler: () => () => true,
      bodyLimit: LIMITS.batchRequestBytes,
      preValidation: atMostTasks,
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
      const input = withHeaderKey(request, await checkBatch(services, request));
      const { created, receipt } = await batches.submit(input, submitterOf(request));
      reply.code(created ? 201 : 200);
      return receipt;
    },
  );

  api.get(
    '/api/batches',
    {
      config: { role: 'read', buildsInTurn: true },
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
      let batch = await batches.get(id);
      if (wait !== undefined && batch.status !== 'ended') {
        await waitForEnd(services, reply, wait, 'batch_ended', async () => (await batches.get(id)).status === 'ended');
        batch = await batches.get(id);
      }
      return { ...batch, outcomes: await services.records.outcomes.ofBatch(batch) };
    },
  );

  api.post(
    '/api/batches/:id/cancel',
    {
      config: { role: 'submit' },
      schema: { ...one, operationId: 'cancelBatch', summary: 'Cancel all of its tasks that have not ended' },
    },
    async ({ params: { id } }, { request }) => {
      const { total } = await batches.get(id);
      await roomFor(request, 2 * (await services.sizes.ofBatch(id, total)) + total * TASK_WEIGHT);
      return batches.cancel(id);
    },
  );

  api.post(
    '/api/batches/:id/retry',
    {
      config: { role: 'submit' },
      schema: {
        ...one,
        operationId: 'retryBatch',
        summary: 'Retry its tasks that ended without completing: all, or those that match the filters',
        querystring: taskFilterSchema,
        details: RETRY_DETAILS,
        response: { 200: batchSchema },
      },
    },
    async ({ params: { id }, query, body }, reply) => {
      const request = filteredRetryIn(query, body);
      await batches.get(id);
      if ((request.filter.batch_id ?? id) !== id) {
        throw invalidRequest([{ path: 'batch_id', message: 'names another batch' }]);
      }
      const filter = { ...request.filter, batch_id: id };
      const outcome = await new SeveralRetries(services, reply.request).retry({ ...request, filter });
      return { ...(await batches.get(id)), ...outcome };
    },
  );
}
