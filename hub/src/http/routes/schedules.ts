import type { FastifyRequest } from 'fastify';
import { z } from 'zod';
import { pageQuerySchema } from '../../../../shared/src/queries.js';
import {
  type ScheduleInput,
  scheduleChangeSchema,
  scheduleInputSchema,
  scheduleRunSchema,
  scheduleSchema,
  scheduleSummarySchema,
} from '../../../../shared/src/schedule.js';
import type { Actor } from '../../store/queue/schedules/contract.js';
import { type Api, noContent, pageSchema, type Services } from '../api.js';

const tags = ['schedules'];
const params = z.object({ schedule: z.string().describe('Its name or its id') });
const EXAMPLE: ScheduleInput = {
  name: 'nightly',
  cron: '30 2 * * *',
  timezone: 'Europe/Berlin',
  task: { command: 'echo hello' },
};

function actorOf({ caller: { name, role, hash, isFromSettings }, memory }: FastifyRequest): Actor {
  return { name, role, tokenHash: isFromSettings ? null : hash, room: memory.room };
}

export function scheduleRoutes(api: Api, { store: { schedules }, logger }: Services): void {
  const reading = { role: 'read', buildsInTurn: true } as const;
  const config = { role: 'submit' } as const;
  const one = { tags, params, response: { 200: scheduleSchema } };
  const log = ({ caller }: FastifyRequest, schedule: string, deed: string): void =>
    logger.info({ schedule, by: caller.name }, `a schedule was ${deed}`);

  api.post(
    '/api/schedules',
    {
      config,
      schema: {
        tags,
        operationId: 'createSchedule',
        details: { example: EXAMPLE },
        summary: 'Submit a task or a batch at each time of a cron text, as this token',
        body: scheduleInputSchema,
        response: { 201: scheduleSchema },
      },
    },
    async (request, reply) => {
      const created = await schedules.create(request.body, actorOf(request));
      log(request, created.name, 'made');
      reply.code(201);
      return created;
    },
  );

  api.get(
    '/api/schedules',
    {
      config: reading,
      schema: {
        tags,
        operationId: 'listSchedules',
        summary: 'List schedules, newest first, with their next times and last runs',
        querystring: pageQuerySchema,
        response: { 200: pageSchema(scheduleSummarySchema) },
      },
    },
    ({ query }) => schedules.list(query),
  );

  api.get(
    '/api/schedules/:schedule',
    {
      config: reading,
      schema: { ...one, operationId: 'getSchedule', summary: 'Get a schedule, with its task or batch' },
    },
    ({ params }) => schedules.get(params.schedule),
  );

  api.patch(
    '/api/schedules/:schedule',
    {
      config,
      schema: {
        ...one,
        operationId: 'changeSchedule',
        details: { example: { cron: '0 6 * * MON-FRI' } },
        summary: 'Change a schedule, and become its owner; a variable that is [hidden] keeps its value',
        body: scheduleChangeSchema,
      },
    },
    async (request) => {
      const changed = await schedules.change(request.params.schedule, request.body, actorOf(request));
      log(request, changed.name, 'changed');
      return changed;
    },
  );

  for (const [action, summary] of [
    ['pause', 'Pause a schedule; the times that pass are not made up'],
    ['resume', 'Resume a schedule, and become its owner if its token is no longer good'],
  ] as const) {
    api.post(
      `/api/schedules/:schedule/${action}`,
      { config, schema: { ...one, operationId: `${action}Schedule`, summary } },
      async (request) => {
        const schedule = await schedules[action](request.params.schedule, actorOf(request));
        log(request, schedule.name, `${action}d`);
        return schedule;
      },
    );
  }

  api.post(
    '/api/schedules/:schedule/run',
    {
      config,
      schema: {
        ...one,
        operationId: 'runSchedule',
        summary: 'Run a schedule now, as this token; 409 while its last run is unfinished, unless runs may overlap',
        response: { 201: scheduleRunSchema },
      },
    },
    async (request, reply) => {
      const run = await schedules.runNow(request.params.schedule, actorOf(request));
      reply.code(201);
      return run;
    },
  );

  api.get(
    '/api/schedules/:schedule/runs',
    {
      config: reading,
      schema: {
        ...one,
        operationId: 'listScheduleRuns',
        summary: "List a schedule's latest runs, newest first",
        querystring: pageQuerySchema,
        response: { 200: pageSchema(scheduleRunSchema) },
      },
    },
    ({ params, query }) => schedules.runs(params.schedule, query),
  );

  api.delete(
    '/api/schedules/:schedule',
    {
      config,
      schema: {
        ...one,
        operationId: 'removeSchedule',
        summary: 'Remove a schedule; the tasks that it has submitted go on',
        response: { 204: noContent },
      },
    },
    async (request, reply) => {
      await schedules.remove(request.params.schedule, actorOf(request));
      log(request, request.params.schedule, 'removed');
      reply.code(204);
    },
  );
}
