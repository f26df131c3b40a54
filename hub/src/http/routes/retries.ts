import { invalidRequest } from '../../../../shared/src/problem.js';
import { pageQuerySchema, taskFilterSchema } from '../../../../shared/src/queries.js';
import { retryOutcomeSchema } from '../../../../shared/src/retry.js';
import { taskSchema } from '../../../../shared/src/task.js';
import { numericCursor } from '../../store/db/page.js';
import { mayLand } from '../access.js';
import { type Api, idParams, pageSchema, type Services } from '../api.js';
import { RETRY_DETAILS, RETRY_SEVERAL_DETAILS, retryOptionsIn, retryRequestIn } from '../retry-options.js';
import { SeveralRetries } from '../retry-several.js';
import { loadTaskPage, roomForTask } from '../room-for.js';

const tags = ['tasks'];

export function retryRoutes(api: Api, services: Services): void {
  const { tasks } = services.store;

  api.post(
    '/api/tasks/:id/retry',
    {
      config: { role: 'submit' },
      schema: {
        tags,
        operationId: 'retryTask',
        summary: 'Queue an ended task again, with fresh retries',
        params: idParams,
        details: RETRY_DETAILS,
        response: { 200: taskSchema },
      },
    },
    async ({ params: { id }, body }, { request }) => {
      const { dependents, ...options } = retryOptionsIn(body);
      await roomForTask(services, request, id);
      const task = await tasks.retry(id, { ...options, mayLand: mayLand(request.caller) });
      request.memory.room.neverRefuse();
      if (dependents) await new SeveralRetries(services, request).retryDependentsOf(id);
      return task;
    },
  );

  api.post(
    '/api/tasks/retry',
    {
      config: { role: 'submit' },
      schema: {
        tags,
        operationId: 'retryTasks',
        summary: 'Retry the tasks in task_ids, or those that match the filters and ended without completing',
        querystring: taskFilterSchema,
        details: { ...RETRY_SEVERAL_DETAILS, example: { failure_code: 'timeout', timeout: '2h' } },
        response: { 200: retryOutcomeSchema },
      },
    },
    ({ query, body }, reply) => {
      const request = retryRequestIn(query, body);
      if (!request.taskIds && Object.keys(request.filter).length === 0) {
        throw invalidRequest([{ path: '', message: 'give task_ids or a filter, such as status=failed' }]);
      }
      return new SeveralRetries(services, reply.request).retry(request);
    },
  );

  api.get(
    '/api/tasks/:id/cancelled-dependents',
    {
      config: { role: 'read' },
      schema: {
        tags,
        operationId: 'listCancelledDependents',
        summary: 'List in brief the tasks that were cancelled for a dependency and build on this one, oldest first',
        params: idParams,
        querystring: pageQuerySchema,
        response: { 200: pageSchema(taskSchema) },
      },
    },
    async ({ params, query: { cursor, limit } }, { request }) => {
      const after = numericCursor(cursor, 0);
      const all = await tasks.cancelledDependents([(await tasks.locate(params.id)).seq]);
      const seqs = all.filter((seq) => seq > after);
      const { tasks: items, last } = await loadTaskPage(services, request, seqs.slice(0, limit), true);
      return { items, next_cursor: last === seqs.at(-1) ? null : String(last) };
    },
  );
}
