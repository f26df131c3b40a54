import { searchPageSchema, searchQuerySchema } from '../../../../shared/src/search-page.js';
import { numericCursor } from '../../store/db/page.js';
import type { Api, Services } from '../api.js';
import { loadTaskPage } from '../room-for.js';

export function searchRoutes(api: Api, services: Services): void {
  const { search } = services.records.fullText;

  api.get(
    '/api/search',
    {
      config: { role: 'read' },
      schema: {
        tags: ['tasks'],
        operationId: 'searchTasks',
        summary: 'Find tasks by the words of their names, prompts, answers and changed paths; best first, and in brief',
        querystring: searchQuerySchema,
        response: { 200: searchPageSchema },
      },
    },
    async ({ query: { q, repo, limit, cursor } }, { request }) => {
      const start = numericCursor(cursor, 0);
      const { ranked, words, indexing, capped } = await search.find(q, repo);
      const page = ranked.slice(start, start + limit);
      const hits = await search.describe(page, words, request.memory.room);
      const seqs = page.map(({ seq }) => seq);
      const { tasks, last } = await loadTaskPage(services, request, seqs, true);
      const end = start + seqs.indexOf(last as number) + 1;
      return {
        items: tasks.flatMap((task) => {
          const hit = hits.get(task.id);
          return hit ? { ...task, ...hit } : [];
        }),
        next_cursor: end < ranked.length ? String(end) : null,
        indexing,
        capped,
      };
    },
  );
}
