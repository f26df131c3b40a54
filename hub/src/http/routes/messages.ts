import { allMessagesSchema, messageInputSchema, taskMessageSchema } from '../../../../shared/src/dialogue.js';
import { pageQuerySchema } from '../../../../shared/src/queries.js';
import { numericCursor } from '../../store/db/page.js';
import { type Api, idParams, pageSchema, type Services } from '../api.js';
import { roomForMessages } from '../room-for.js';
import { attemptParams, ownAttempt } from './attempts.js';

export function messageRoutes(api: Api, services: Services): void {
  const { tasks } = services.store;

  api.post(
    '/api/tasks/:id/messages',
    {
      config: { role: 'submit' },
      schema: {
        tags: ['tasks'],
        operationId: 'tellTask',
        summary: "Answer a task's question, or else steer its agent; a repeated answer gives 200 and the same message",
        params: idParams,
        body: messageInputSchema,
        details: { example: { text: 'Keep the old route, and add the new one beside it' } },
        response: { 200: taskMessageSchema, 201: taskMessageSchema },
      },
    },
    async ({ params, body, caller }, reply) => {
      if (body.question_id) await roomForMessages(services, reply.request, params.id);
      const { message, created } = await tasks.tell(params.id, body, caller.name);
      reply.code(created ? 201 : 200);
      return message;
    },
  );

  api.get(
    '/api/tasks/:id/messages',
    {
      config: { role: 'read' },
      schema: {
        tags: ['tasks'],
        operationId: 'listMessages',
        summary: "List what a task's agent has asked and been told, oldest first",
        params: idParams,
        querystring: pageQuerySchema,
        response: { 200: pageSchema(taskMessageSchema) },
      },
    },
    async ({ params, query: { limit, cursor } }, { request }) => {
      const after = numericCursor(cursor, 0);
      await roomForMessages(services, request, params.id);
      const rest = (await tasks.messages(params.id)).filter(({ id }) => id > after);
      const items = rest.slice(0, limit);
      return { items, next_cursor: rest.length > limit ? String(items.at(-1)?.id) : null };
    },
  );

  api.get(
    '/api/attempts/:task_id/:generation/messages',
    {
      config: { role: 'agent' },
      schema: {
        tags: ['sidecars'],
        operationId: 'getAttemptMessages',
        details: { requestHeaders: ['Muster-Agent'] },
        summary: "Get all messages of an attempt's task, oldest first",
        params: attemptParams,
        response: { 200: allMessagesSchema },
      },
    },
    async (request) => {
      await ownAttempt(services, request, request.params);
      await roomForMessages(services, request, request.params.task_id);
      return { items: await tasks.messages(request.params.task_id) };
    },
  );
}
