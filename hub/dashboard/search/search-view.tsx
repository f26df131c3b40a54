import type { VNode } from 'preact';
import type { SearchHit, SearchPage } from '../../../shared/client/index.js';
import { searchCaveats } from '../../../shared/client/search.js';
import { shortId } from '../../../shared/client/short-id.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { href, type Params, replaceAddress, taskHref } from '../app/route.js';
import { FilterInput } from '../controls/filter-input.js';
import { Empty, Pending } from '../controls/layout.js';
import { Status, Tag } from '../controls/status.js';
import { Ago } from '../controls/time.js';
import { useQuery } from '../live/query.js';
import { TasksHead } from '../tasks/tasks-head.js';

function Hit({ hit: { id, spec, status, review, created_at, snippet } }: { hit: SearchHit }): VNode {
  return (
    <li>
      <a class="row-link clip" href={taskHref(id)}>
        {taskTitle(spec)}
      </a>
      <p class="snippet">
        <span class="source">{snippet.field}:</span>{' '}
        {snippet.parts.map(({ text, match }) => (match ? <mark>{text}</mark> : text))}
      </p>
      <div class="hit-facts">
        <Status state={status} />
        {review && <Tag tone={review.verdict === 'accepted' ? 'good' : 'bad'}>{review.verdict}</Tag>}
        <code>{shortId(id)}</code>
        <Ago time={created_at} />
      </div>
    </li>
  );
}

function Results({ page, q, cursor }: { page: SearchPage; q: string; cursor: string | undefined }): VNode {
  const caveats = searchCaveats(page).join(' ');
  return (
    <>
      {page.items.length === 0 && <Empty title="No task has all of these words" />}
      <ol class="hits" aria-label="Results">
        {page.items.map((hit) => (
          <Hit key={hit.id} hit={hit} />
        ))}
      </ol>
      {(caveats || cursor || page.next_cursor) && (
        <nav class="pager" aria-label="Pages">
          <span>{caveats}</span>
          <span class="actions">
            {cursor && (
              <a class="button" href={href('/search', { q })}>
                Best
              </a>
            )}
            {page.next_cursor && (
              <a class="button" href={href('/search', { q, cursor: page.next_cursor })}>
                Next
              </a>
            )}
          </span>
        </nav>
      )}
    </>
  );
}

function Search({ q, cursor }: { q: string; cursor: string | undefined }): VNode {
  // Results that moved under the reader would be a nuisance, so only an answer that was incomplete is asked for again.
  const { data, error, stale } = useQuery(
    JSON.stringify([q, cursor]),
    (client) => client.search(q, { cursor }),
    (_hint, page) => page.indexing,
  );
  return (
    <div class={stale ? 'panel stale' : 'panel'}>
      {data ? <Results page={data} q={q} cursor={cursor} /> : <Pending error={error} />}
    </div>
  );
}

export function SearchView({ params: { q = '', cursor } }: { params: Params }): VNode {
  return (
    <>
      <TasksHead q={q} isRanked />
      <div class="filters search-box">
        <FilterInput
          type="search"
          label="Words to find"
          value={q}
          onChange={(words) => replaceAddress(href('/search', { q: words }))}
        />
      </div>
      {/[\p{L}\p{N}]/u.test(q) ? (
        <Search q={q} cursor={cursor} />
      ) : (
        <div class="panel">
          <Empty title="Find earlier work">
            <p>Type words from a task's name, prompt, answer or changed paths, in any order.</p>
          </Empty>
        </div>
      )}
    </>
  );
}
