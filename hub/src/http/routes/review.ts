import { reviewInputSchema } from '../../../../shared/src/attention.js';
import { reviewQuerySchema, threadQuerySchema } from '../../../../shared/src/queries.js';
import { isEnded } from '../../../../shared/src/statuses.js';
import { taskSchema } from '../../../../shared/src/task.js';
import { numericCursor } from '../../store/db/page.js';
import { type ReviewPlace, TOP_OF_LIST } from '../../store/queue/review-list.js';
import { type Api, idParams, pageSchema, type Services } from '../api.js';
import { loadTaskPage, roomForTask } from '../room-for.js';

const tags = ['tasks'];
const WORK_PART = 'w';

function cursorOf({ needsAttention, seq }: ReviewPlace): string {
  return `${needsAttention ? '' : WORK_PART}${seq}`;
}

function placeOf(cursor: string | undefined): ReviewPlace {
  if (cursor === undefined) return TOP_OF_LIST;
  const needsAttention = !cursor.startsWith(WORK_PART);
  return { needsAttention, seq: numericCursor(needsAttention ? cursor : cursor.slice(WORK_PART.length), 0) };
}

export function reviewRoutes(api: Api, services: Services): void {
  const { store, records, tokens } = services;

  api.get(
    '/api/review',
    {
      config: { role: 'read' },
      schema: {
        tags,
        operationId: 'listTasksToReview',
        summary: 'List in brief what needs attention, then the work that has no verdict; a thread by its last step',
        querystring: reviewQuerySchema,
        response: { 200: pageSchema(taskSchema) },
      },
    },
    async ({ query, caller }, reply) => {
      const { limit, cursor, ...filter } = query;
      const isAbandoned = (): boolean => reply.raw.destroyed || !tokens.isValid(caller);
      const places = await records.toReview.find(filter, placeOf(cursor), limit + 1, isAbandoned);
      tokens.assertValid(caller);
      const seqs = places.slice(0, limit).map(({ seq }) => seq);
      const { tasks, last } = await loadTaskPage(services, reply.request, seqs, true);
      const end = places.find(({ seq }) => seq === last);
      return {
        // A task may have moved on since the search.
        items: tasks.filter(({ status, review }) => isEnded(status) && !review),
        next_cursor: end && end !== places.at(-1) ? cursorOf(end) : null,
      };
    },
  );

  api.get(
    '/api/tasks/:id/thread',
    {
      config: { role: 'read' },
      schema: {
        tags,
        operationId: 'listThread',
        summary: 'List the tasks that lead to a task, the task, and all that follow it, oldest first',
        params: idParams,
        querystring: threadQuerySchema,
        response: { 200: pageSchema(taskSchema) },
      },
    },
    async ({ params, query: { limit, cursor, brief = false } }, { request }) => {
      const after = numericCursor(cursor, 0);
      const { seq } = await store.tasks.locate(params.id);
      const seqs = (await records.search.thread(seq)).filter((each) => each > after);
      const { tasks, last } = await loadTaskPage(services, request, seqs.slice(0, limit), brief);
      return { items: tasks, next_cursor: last === seqs.at(-1) ? null : String(last) };
    },
  );

  api.post(
    '/api/tasks/:id/review',
    {
      config: { role: 'maintain' },
      schema: {
        tags,
        params: idParams,
        operationId: 'reviewTask',
        summary: "Accept or reject an ended task's result, which clears its attention",
        body: reviewInputSchema,
        details: { example: { verdict: 'accepted', note: 'The test that it removed was obsolete' } },
        response: { 200: taskSchema },
      },
    },
    async ({ params, body, caller }, { request }) => {
      await roomForTask(services, request, params.id);
      return store.tasks.review(params.id, body, caller.name);
    },
  );
}
