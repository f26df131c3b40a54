import { invalidRequest } from '../../../../shared/src/problem.js';
import { type Api, media, type Services } from '../api.js';
import { ANY_CHANGE } from '../changes.js';
import { EVENT_STREAM, sendStream, serverEvent } from '../stream.js';

function parseEventId(header: string | string[] | undefined): number | undefined {
  if (!header) return undefined;
  if (/^\d{1,15}$/.test(String(header))) return Number(header);
  throw invalidRequest([{ path: 'Last-Event-ID', message: 'must be the id of an event' }]);
}

export function eventRoutes(api: Api, services: Services): void {
  const { records, changes } = services;

  api.get(
    '/api/events',
    {
      config: { role: 'read' },
      schema: {
        tags: ['operations'],
        operationId: 'followEvents',
        details: { requestHeaders: ['Last-Event-ID'] },
        summary: 'Follow every change, from now or from Last-Event-ID',
        response: { 200: media(EVENT_STREAM) },
      },
    },
    async ({ headers }, reply) => {
      const given = parseEventId(headers['last-event-id']);
      const newest = await records.events.lastId();
      // After a restore from a backup, a reader may be ahead of the store.
      let seen = Math.min(given ?? newest, newest);
      await sendStream(services, reply, { 'content-type': EVENT_STREAM }, async ({ signal, room, write }) => {
        // An id with no event: a stream that is cut before its first can still resume with no gap.
        if (seen !== given) await write(`id: ${seen}\n\n`);
        await changes.until(ANY_CHANGE, signal, async () => {
          for (let more = true; more; ) {
            const { events, reached, hasMore } = await records.events.after(seen, room);
            if (reached > seen) await write(events.map((event) => serverEvent({ id: event.id }, event)).join(''));
            seen = reached;
            more = hasMore;
          }
          return false;
        });
      });
    },
  );
}
