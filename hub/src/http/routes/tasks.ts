import type { FastifyRequest } from 'fastify';
import {
  type PageQuery,
  pageQuerySchema,
  type TaskFilter,
  taskListQuerySchema,
  waitQuerySchema,
} from '../../../../shared/src/queries.js';
import { isEnded } from '../../../../shared/src/statuses.js';
import {
  type Attempt,
  attemptSchema,
  eventSchema,
  type Page,
  type Task,
  taskSchema,
} from '../../../../shared/src/task.js';
import { numericCursor, PAST_THE_END } from '../../store/db/page.js';
import { taskReport } from '../../telemetry/report.js';
import { type Api, idParams, media, pageSchema, type Services } from '../api.js';
import { loadTaskPage, roomForAttempts, roomForMessages, roomForTask } from '../room-for.js';
import { waitForEnd } from '../wait.js';

const tags = ['tasks'];

/** A task may have moved on since the search. */
function stillMatches(task: Task, { status, attention }: TaskFilter): boolean {
  const needsPerson = task.attention.length > 0;
  return (status?.includes(task.status) ?? true) && (attention ?? needsPerson) === needsPerson;
}

export function taskRoutes(api: Api, services: Services): void {
  const { store, records, tokens } = services;
  const config = { role: 'read' } as const;

  async function attemptPage(
    request: FastifyRequest,
    id: string,
    page: PageQuery,
    heldBytes: number,
  ): Promise<Page<Attempt>> {
    const asked = { id, after: numericCursor(page.cursor, 0), limit: page.limit };
    return store.tasks.attempts(id, { ...page, limit: await roomForAttempts(services, request, asked, heldBytes) });
  }

  api.get(
    '/api/tasks',
    {
      config,
      schema: {
        tags,
        operationId: 'listTasks',
        summary: 'List tasks, newest first',
        querystring: taskListQuerySchema,
        response: { 200: pageSchema(taskSchema) },
      },
    },
    async ({ query, caller }, reply) => {
      const { limit, cursor, brief = false, ...filter } = query;
      const before = numericCursor(cursor, PAST_THE_END);
      const isAbandoned = (): boolean => reply.raw.destroyed || !tokens.isValid(caller);
      const seqs = await records.search.find(filter, before, limit + 1, isAbandoned);
      tokens.assertValid(caller);
      const { tasks, last } = await loadTaskPage(services, reply.request, seqs.slice(0, limit), brief);
      const items = tasks.filter((task) => stillMatches(task, filter));
      return { items, next_cursor: last === seqs.at(-1) ? null : String(last) };
    },
  );

  api.get(
    '/api/tasks/:id',
    {
      config,
      schema: {
        tags,
        operationId: 'getTask',
        summary: 'Get a task, or wait for it to end',
        params: idParams,
        querystring: waitQuerySchema,
        response: { 200: taskSchema },
      },
    },
    async ({ params: { id }, query: { wait } }, reply) => {
      const hasEnded = async (): Promise<boolean> => isEnded((await store.tasks.locate(id)).status);
      if (wait !== undefined && !(await hasEnded())) await waitForEnd(services, reply, wait, id, hasEnded);
      await roomForTask(services, reply.request, id);
      return store.tasks.get(id);
    },
  );

  const history = { tags, params: idParams, querystring: pageQuerySchema };
  api.get(
    '/api/tasks/:id/attempts',
    {
      config,
      schema: {
        ...history,
        operationId: 'listAttempts',
        summary: "List a task's attempts, oldest first",
        response: { 200: pageSchema(attemptSchema) },
      },
    },
    ({ params, query }, { request }) => attemptPage(request, params.id, query, 0),
  );

  api.get(
    '/api/tasks/:id/events',
    {
      config: { role: 'read', buildsInTurn: true },
      schema: {
        ...history,
        operationId: 'listTaskEvents',
        summary: "List a task's events, oldest first",
        response: { 200: pageSchema(eventSchema) },
      },
    },
    async ({ params, query }) => records.events.ofTask((await store.tasks.locate(params.id)).seq, query),
  );

  api.get(
    '/api/tasks/:id/report',
    {
      config,
      schema: {
        tags,
        operationId: 'getTaskReport',
        summary: "Get a task's report",
        params: idParams,
        response: { 200: media('text/markdown') },
      },
    },
    async ({ params }, reply) => {
      const { request } = reply;
      await roomForTask(services, request, params.id);
      await roomForMessages(services, request, params.id);
      // The text of the task is in the report again.
      const heldBytes = 2 * request.memory.room.bytes;
      const report = await taskReport(store, services.records.fullText.recalls, params.id, (page) =>
        attemptPage(request, params.id, page, heldBytes),
      );
      reply.type('text/markdown; charset=utf-8');
      return report;
    },
  );

  api.post(
    '/api/tasks/:id/cancel',
    {
      config: { role: 'submit' },
      schema: {
        tags,
        params: idParams,
        operationId: 'cancelTask',
        summary: 'Cancel a task that has not ended',
        response: { 200: taskSchema },
      },
    },
    async ({ params }, { request }) => {
      await roomForTask(services, request, params.id);
      return store.tasks.cancel(params.id);
    },
  );
}
