import { landInputSchema, pushRecordSchema } from '../../../../shared/src/landing.js';
import { taskSchema } from '../../../../shared/src/task.js';
import { checkOrRefuse } from '../../../../shared/src/validation.js';
import { type Api, idParams, noContent, type Services } from '../api.js';
import { optionalBodyOf } from '../openapi-details.js';
import { roomForTask } from '../room-for.js';
import { attemptParams, ownAttempt } from './attempts.js';

export function landingRoutes(api: Api, services: Services): void {
  const { tasks } = services.store;

  api.post(
    '/api/tasks/:id/land',
    {
      config: { role: 'maintain' },
      schema: {
        tags: ['tasks'],
        operationId: 'landTask',
        summary: "Accept a task's result, and make the task that lands it; a repeat gives 200 and the same landing",
        params: idParams,
        details: { ...optionalBodyOf(landInputSchema), example: { onto: 'main' } },
        response: { 200: taskSchema, 201: taskSchema },
      },
    },
    async ({ params, body, caller }, reply) => {
      const input = checkOrRefuse(landInputSchema, body ?? {});
      await roomForTask(services, reply.request, params.id);
      const { task, created } = await tasks.land(params.id, input, caller.name);
      reply.code(created ? 201 : 200);
      return task;
    },
  );

  api.put(
    '/api/attempts/:task_id/:generation/push',
    {
      config: { role: 'agent' },
      schema: {
        tags: ['sidecars'],
        operationId: 'recordPush',
        details: { requestHeaders: ['Muster-Agent'], example: { push: null } },
        summary: 'Record the commit that a landing is about to push. After a 409 it must not be pushed',
        params: attemptParams,
        body: pushRecordSchema,
        response: { 204: noContent },
      },
    },
    async (request, reply) => {
      await ownAttempt(services, request, request.params);
      await tasks.recordPush(request.params, request.body.push);
      reply.code(204);
    },
  );
}
