import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Dashboard, Task, TaskFilter } from '../../../shared/client/index.js';
import { href, type Params } from '../app/route.js';
import { count, plural } from '../controls/format.js';
import { Empty, Pending } from '../controls/layout.js';
import { useQuery } from '../live/query.js';
import { useSession } from '../live/session.js';
import { isRetriable } from '../task/retry-task.js';
import { BatchSummary } from './batch-summary.js';
import { RetryBar } from './retry-bar.js';
import { TaskFilters } from './task-filters.js';
import { filterOf, isFiltered, isNarrowed, loadTaskList, type TaskList } from './task-list.js';
import { TaskTable } from './task-table.js';
import { TasksHead } from './tasks-head.js';

const PAGES_REMEMBERED = 1_000;
/** The hub pages one way only, so the way back is the way that the user came. By the address of the later page. */
const newerPages = new Map<string, string>();

function NoTasks({ filter, cursor }: { filter: TaskFilter; cursor: string | undefined }): VNode {
  if (!isFiltered(filter) && !cursor) {
    return (
      <Empty title="No tasks yet">
        <p>
          Try <code>muster run -- echo hello</code> in a terminal. It shows up here at once.
        </p>
      </Empty>
    );
  }
  const isInbox = filter.attention && !cursor && !isFiltered({ ...filter, attention: undefined });
  return (
    <Empty title={isInbox ? 'No task needs attention' : 'No task matches'}>
      <a href="#/tasks">Clear the filters</a>
      {filter.q && <a href={href('/search', { q: filter.q })}>Look in answers and changed paths too</a>}
    </Empty>
  );
}

function PageLinks({ params, older }: { params: Params; older: string | null }): VNode {
  const pageAt = (cursor: string | undefined): string => href('/tasks', { ...params, cursor });
  const here = pageAt(params.cursor);
  const rememberWayBack = (cursor: string): void => {
    if (newerPages.size >= PAGES_REMEMBERED) newerPages.clear();
    newerPages.set(pageAt(cursor), here);
  };
  return (
    <span class="actions">
      {params.cursor && (
        <a class="button" href={newerPages.get(here) ?? pageAt(undefined)}>
          {newerPages.has(here) ? 'Newer' : 'Newest'}
        </a>
      )}
      {older && (
        <a class="button" href={pageAt(older)} onClick={() => rememberWayBack(older)}>
          Older
        </a>
      )}
    </span>
  );
}

/** `stale` rows answer an earlier filter, so they offer no retry. */
function Rows({ list, isPaged, stale }: { list: TaskList; isPaged: boolean; stale: boolean }): VNode {
  const { filter, leading, rest } = list;
  const [ticked, setTicked] = useState<Task[]>([]);
  const onPage = new Map([...leading, ...rest].map((task) => [task.id, task]));
  const retriable = [...onPage.values()].filter(isRetriable);
  // A tick outlasts a turn of the page.
  const selected = ticked.flatMap((task) => onPage.get(task.id) ?? (isPaged ? task : [])).filter(isRetriable);
  const set = (tasks: Task[], isTicked: boolean): void => {
    const others = selected.filter(({ id }) => !tasks.some((task) => task.id === id));
    setTicked(isTicked ? [...others, ...tasks] : others);
  };
  const ids = new Set(selected.map(({ id }) => id));
  const selection = useSession().may('submit') && retriable.length + ids.size > 0 ? { ids, set } : undefined;
  return (
    <div inert={stale}>
      {selection && (
        <RetryBar
          retriable={retriable}
          selected={selected}
          filter={filter}
          isPaged={isPaged}
          isNarrowed={isNarrowed(filter)}
          onDone={() => setTicked([])}
        />
      )}
      {leading.length > 0 && (
        <section aria-label="Need attention">
          <h2 class="list-group">
            <a href={href('/tasks', { batch_id: filter.batch_id, attention: 'true' })}>These need attention</a>
          </h2>
          <TaskTable tasks={leading} alongside={rest} selection={selection} inThreads />
          {rest.length > 0 && <h2 class="list-group">The rest</h2>}
        </section>
      )}
      {rest.length > 0 && (
        <TaskTable tasks={rest} alongside={leading} selection={selection} inThreads={filter.batch_id !== undefined} />
      )}
    </div>
  );
}

export function TasksView({ status, params }: { status: Dashboard; params: Params }): VNode {
  const { cursor } = params;
  const filter = filterOf(params);
  const key = JSON.stringify([filter, cursor]);
  const { data: list, error, stale } = useQuery(key, (client) => loadTaskList(client, filter, cursor));
  const shown = list ? list.leading.length + list.rest.length : 0;
  const total = Object.values(status.counts).reduce((sum, each) => sum + each, 0);

  return (
    <>
      <TasksHead q={params.q} isRanked={false} />
      <TaskFilters path="/tasks" params={params} agents={status.agents} />
      {params.batch_id && <BatchSummary key={params.batch_id} id={params.batch_id} isFiltered={isNarrowed(filter)} />}
      <div class={stale ? 'panel stale' : 'panel'}>
        {!list && <Pending error={error} />}
        {list && shown === 0 && <NoTasks filter={filter} cursor={cursor} />}
        {list && shown > 0 && (
          <Rows key={JSON.stringify(list.filter)} list={list} isPaged={!!(cursor || list.nextCursor)} stale={stale} />
        )}
        {list && (shown > 0 || cursor || list.nextCursor) && (
          <nav class="pager" aria-label="Pages">
            {isFiltered(filter) ? (
              <span>
                {count(shown)} shown · <a href="#/tasks">Clear the filters</a>
              </span>
            ) : (
              <span>{`${count(shown)} of ${plural(total, 'task')}`}</span>
            )}
            <PageLinks params={params} older={stale ? null : list.nextCursor} />
          </nav>
        )}
      </div>
    </>
  );
}
