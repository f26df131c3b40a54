import { z } from 'zod';
import { frictionEventSchema, frictionInputSchema, runtimeEventSchema } from '../../../../shared/src/operations.js';
import { type TelemetryQuery, telemetryQuerySchema } from '../../../../shared/src/queries.js';
import type { Page } from '../../../../shared/src/task.js';
import { strictObject } from '../../../../shared/src/validation.js';
import { type Api, pageSchema, type Services } from '../api.js';
import { accepts, sendStream } from '../stream.js';

const JSON_LINES = 'application/x-ndjson';
const LINES_AT_ONCE = 200;
/** About what an event with the longest notes takes. */
const LINE_BYTES = 8 * 1024;
const LIST_IDS = { runtime: 'listRuntimeEvents', friction: 'listFrictionEvents' };
const tags = ['operations'];

const { limit: limitSchema } = telemetryQuerySchema.shape;
const querystring = strictObject({
  ...telemetryQuerySchema.shape,
  limit: limitSchema.unwrap().optional().describe('50 for a page; JSON Lines has every match unless this is given'),
});

function listRoute(
  api: Api,
  services: Services,
  kind: keyof typeof LIST_IDS,
  eventSchema: z.ZodType,
  list: (query: TelemetryQuery) => Promise<Page<unknown>>,
): void {
  const content = { 'application/json': { schema: pageSchema(eventSchema) }, [JSON_LINES]: { schema: z.string() } };
  api.get(
    `/api/${kind}/events`,
    {
      config: { role: 'read' },
      schema: {
        tags,
        operationId: LIST_IDS[kind],
        summary: `List ${kind} events, newest first`,
        querystring,
        response: { 200: { content } },
      },
    },
    async (request, reply) => {
      const { query } = request;
      if (!accepts(request, JSON_LINES)) {
        const limit = query.limit ?? limitSchema.def.defaultValue;
        await request.memory.room.resize(limit * LINE_BYTES);
        return list({ ...query, limit });
      }
      const heldBytes = (query.limit ?? LINES_AT_ONCE) * LINE_BYTES;
      await request.memory.forStream().resize(heldBytes);
      let page = await list({ ...query, limit: query.limit ?? LINES_AT_ONCE });
      await sendStream(
        services,
        reply,
        { 'content-type': JSON_LINES },
        async ({ write }) => {
          for (;;) {
            await write(page.items.map((event) => `${JSON.stringify(event)}\n`).join(''));
            if (page.next_cursor === null || query.limit !== undefined) return;
            page = await list({ ...query, limit: LINES_AT_ONCE, cursor: page.next_cursor });
          }
        },
        heldBytes,
      );
      return reply;
    },
  );
}

export function telemetryRoutes(api: Api, services: Services): void {
  const { telemetry } = services.records;
  listRoute(api, services, 'runtime', runtimeEventSchema, (query) => telemetry.runtimeEvents(query));
  listRoute(api, services, 'friction', frictionEventSchema, (query) => telemetry.frictionEvents(query));

  api.post(
    '/api/friction/events',
    {
      config: { role: 'submit' },
      schema: {
        tags,
        operationId: 'reportFriction',
        details: { example: { stage: 'review', block_type: 'flaky_test', notes: 'passed on the second run' } },
        summary: "Add another tool's friction event",
        body: frictionInputSchema,
        response: { 201: frictionEventSchema },
      },
    },
    async ({ body }, reply) => {
      const event = await telemetry.addFriction(body);
      reply.code(201);
      return event;
    },
  );
}
