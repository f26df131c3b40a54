import type { FastifyRequest } from 'fastify';
import type { z } from 'zod';
import { invalidRequest } from '../../../../shared/src/problem.js';
import { logQuerySchema } from '../../../../shared/src/queries.js';
import { PAST_THE_END } from '../../store/db/page.js';
import type { LogPage, Store } from '../../store/store.js';
import { type Api, idParams, media, type Services } from '../api.js';
import { ANY_CHANGE } from '../changes.js';
import { locateAttempt } from '../locate-attempt.js';
import { type LogExtent, type LogPosition, LogReader } from '../log-reader.js';
import { accepts, EVENT_STREAM, sendStream, serverEvent } from '../stream.js';

type LogQuery = z.infer<typeof logQuerySchema>;

function resumedAt({ headers }: FastifyRequest, pinned: number | undefined): LogPosition | undefined {
  const header = headers['last-event-id'];
  if (!header) return undefined;
  const [, generation, offset] = /^([1-9]\d{0,8}):(\d{1,15})$/.exec(String(header))?.map(Number) ?? [];
  if (generation !== undefined && offset !== undefined && generation === (pinned ?? generation)) {
    return { generation, offset };
  }
  throw invalidRequest([
    { path: 'Last-Event-ID', message: 'must be the id of an event of this log, such as "1:4096"' },
  ]);
}

async function startOf(store: Store, request: FastifyRequest, id: string, query: LogQuery): Promise<LogPosition> {
  const { seq, latest } = await locateAttempt(store, id, query.generation);
  const resumed = resumedAt(request, query.generation);
  if (resumed) return resumed;
  const generation = query.generation ?? Math.max(latest, 1);
  if (query.tail_bytes === undefined || latest === 0) return { generation, offset: 0 };
  const { sizeBytes } = await store.logs.read(seq, generation, PAST_THE_END);
  return { generation, offset: Math.max(0, sizeBytes - query.tail_bytes) };
}

function extentOf({ follow, generation }: LogQuery): LogExtent {
  if (!follow) return 'stored';
  return generation === undefined ? 'task' : 'attempt';
}

function asEvent({ endOffset, ...chunk }: LogPage['chunks'][number]): string {
  return serverEvent({ event: 'log', id: `${chunk.generation}:${endOffset}` }, chunk);
}

export function logRoutes(api: Api, services: Services): void {
  const { store, changes, clock } = services;

  api.get(
    '/api/tasks/:id/logs',
    {
      config: { role: 'read' },
      schema: {
        tags: ['tasks'],
        operationId: 'getTaskLogs',
        details: { requestHeaders: ['Last-Event-ID'] },
        summary: "Read or follow a task's log",
        params: idParams,
        querystring: logQuerySchema,
        response: { 200: media('text/plain', EVENT_STREAM) },
      },
    },
    async (request, reply) => {
      const { params, query } = request;
      const start = await startOf(store, request, params.id, query);
      const reader = new LogReader(store, clock, params.id, start, extentOf(query));
      const asEvents = accepts(request, EVENT_STREAM);
      const headers = { 'content-type': asEvents ? EVENT_STREAM : 'text/plain; charset=utf-8' };
      await sendStream(services, reply, headers, async ({ signal, room, write }) => {
        const advance = (): Promise<boolean> =>
          reader.advance(room, (chunks) => write(chunks.map(asEvents ? asEvent : ({ text }) => text).join('')));
        await (query.follow ? changes.until(ANY_CHANGE, signal, advance) : advance());
        if (asEvents) await write(serverEvent({ event: 'end' }, { status: reader.status }));
      });
    },
  );
}
