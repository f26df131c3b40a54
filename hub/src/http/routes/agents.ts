import { z } from 'zod';
import { agentSchema } from '../../../../shared/src/agent.js';
import { pageQuerySchema } from '../../../../shared/src/queries.js';
import { type Api, noContent, pageSchema, type Services } from '../api.js';

const tags = ['fleet'];
const CONTROLS = [
  ['drain', 'drainAgent', 'Give a sidecar no new work'],
  ['resume', 'resumeAgent', 'Give a drained sidecar work again'],
  ['reset-circuits', 'resetCircuits', "Close all of a sidecar's circuits"],
] as const;
const QUEUE_CONTROLS = [
  ['pause', 'Stop assigning tasks; running ones go on', true],
  ['resume', 'Assign tasks again', false],
] as const;

export function agentRoutes(api: Api, { store: { fleet }, logger }: Services): void {
  api.get(
    '/api/agents',
    {
      config: { role: 'read', buildsInTurn: true },
      schema: {
        tags,
        operationId: 'listAgents',
        summary: 'List sidecars, by name',
        querystring: pageQuerySchema,
        response: { 200: pageSchema(agentSchema) },
      },
    },
    async ({ query: { cursor = '', limit } }) => {
      const { agents } = await fleet.overview();
      const rest = agents.filter(({ name }) => name > cursor).sort((one, other) => (one.name < other.name ? -1 : 1));
      return { items: rest.slice(0, limit), next_cursor: (rest[limit] && rest[limit - 1]?.name) ?? null };
    },
  );

  const one = { tags, params: z.object({ name: z.string() }), response: { 200: agentSchema } };
  api.get(
    '/api/agents/:name',
    { config: { role: 'read' }, schema: { ...one, operationId: 'getAgent', summary: 'Get a sidecar' } },
    ({ params }) => fleet.agent(params.name),
  );

  for (const [action, operationId, summary] of CONTROLS) {
    api.post(
      `/api/agents/:name/${action}`,
      { config: { role: 'admin' }, schema: { ...one, operationId, summary } },
      ({ params }) => fleet.control(params.name, action),
    );
  }

  api.delete(
    '/api/agents/:name',
    {
      config: { role: 'admin' },
      schema: {
        ...one,
        operationId: 'removeAgent',
        summary: 'Forget an offline sidecar, and requeue its tasks now',
        response: { 204: noContent },
      },
    },
    async ({ params, caller }, reply) => {
      await fleet.removeAgent(params.name);
      logger.info({ agent: params.name, by: caller.name }, 'a sidecar was removed');
      reply.code(204);
    },
  );

  for (const [action, summary, paused] of QUEUE_CONTROLS) {
    api.post(
      `/api/queue/${action}`,
      {
        config: { role: 'admin' },
        schema: { tags, operationId: `${action}Queue`, summary, response: { 200: z.object({ paused: z.boolean() }) } },
      },
      async () => {
        await fleet.setPaused(paused);
        return { paused };
      },
    );
  }
}
