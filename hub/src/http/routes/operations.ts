import { z } from 'zod';
import { parseDuration } from '../../../../shared/src/duration.js';
import { VERSION } from '../../../../shared/src/node/version.js';
import { budgetSchema, dashboardSchema, issueSchema } from '../../../../shared/src/operations.js';
import { invalidRequest } from '../../../../shared/src/problem.js';
import { dashboardQuerySchema, pageQuerySchema } from '../../../../shared/src/queries.js';
import { numericCursor } from '../../store/db/page.js';
import { StoreUnavailable } from '../../store/db/sql.js';
import { Turns } from '../../store/db/turns.js';
import { LONGEST_WINDOW_MS } from '../../telemetry/activity.js';
import { summarize } from '../../telemetry/summary.js';
import { within } from '../../within.js';
import { type Api, media, pageSchema, type Services } from '../api.js';

/** A store that hangs is as unreachable as one that refuses. */
const PING_TIMEOUT_MS = 3_000;
const tags = ['operations'];

function ping({ store, clock }: Services): Promise<void> {
  return within(clock, PING_TIMEOUT_MS, store.ping(), () => Promise.reject(new StoreUnavailable('it did not answer')));
}

export function operationRoutes(api: Api, services: Services): void {
  const { store, records } = services;
  const config = { role: 'read', buildsInTurn: true } as const;

  api.get(
    '/api/dashboard',
    {
      config,
      schema: {
        tags,
        operationId: 'getDashboard',
        summary: 'Get all that a status screen shows',
        querystring: dashboardQuerySchema,
        response: { 200: dashboardSchema },
      },
    },
    ({ query }) => {
      const windowMs = parseDuration(query.window);
      if (windowMs > LONGEST_WINDOW_MS) throw invalidRequest([{ path: 'window', message: 'is past the limit of 30d' }]);
      return summarize(store, records, windowMs);
    },
  );

  api.get(
    '/api/monitor/issues',
    {
      config,
      schema: {
        tags,
        operationId: 'listIssues',
        summary: "List the monitor's open issues",
        querystring: pageQuerySchema,
        response: { 200: pageSchema(issueSchema) },
      },
    },
    async ({ query: { cursor, limit } }) => {
      const start = numericCursor(cursor, 0);
      const { issues } = await store.fleet.overview();
      const end = start + limit;
      return { items: issues.slice(start, end), next_cursor: end < issues.length ? String(end) : null };
    },
  );

  api.get(
    '/api/budget',
    {
      config,
      schema: { tags, operationId: 'getBudget', summary: "Get this month's spend", response: { 200: budgetSchema } },
    },
    async () => (await store.fleet.overview()).budget,
  );

  // A large fleet's metrics take many times the memory of its dashboard.
  const scrapes = new Turns();
  api.get(
    '/metrics',
    {
      config,
      schema: {
        tags,
        operationId: 'getMetrics',
        summary: 'Get metrics for Prometheus',
        response: { 200: media('text/plain') },
      },
    },
    async (_request, reply) => {
      // A hub that nobody scrapes never loads the library.
      const { renderMetrics } = await import('../../telemetry/metrics.js');
      const text = await scrapes.take(async () =>
        renderMetrics(await store.fleet.overview(), (await records.search.longestReady())?.since),
      );
      reply.type('text/plain; version=0.0.4; charset=utf-8');
      return text;
    },
  );

  api.get(
    '/health',
    {
      config: { role: 'none' },
      exposeHeadRoute: true,
      schema: {
        tags,
        operationId: 'getHealth',
        summary: 'Check the hub; 503 while its store is unreachable',
        response: { 200: z.object({ status: z.literal('ok'), version: z.string() }) },
      },
    },
    async () => {
      await ping(services);
      return { status: 'ok' as const, version: VERSION };
    },
  );
}
