import type { VNode } from 'preact';
import { useRef } from 'preact/hooks';
import type { Client, Dashboard, Page, Task, TaskFilter } from '../../../shared/client/index.js';
import { href, type Params } from '../app/route.js';
import { count, plural } from '../controls/format.js';
import { Empty, PageHead, Pending } from '../controls/layout.js';
import { useQuery } from '../live/query.js';
import { BatchSummary } from './batch-summary.js';
import { SubmitLink } from './submit-view.js';
import { asIdFilter, filterOf, TaskFilters } from './task-filters.js';
import { TaskTable } from './task-table.js';

async function loadPage(client: Client, filter: TaskFilter, cursor: string | undefined): Promise<Page<Task>> {
  const load = (by: TaskFilter): Promise<Page<Task>> => client.tasks({ ...by, brief: true }).page({ cursor });
  const idFilter = asIdFilter(filter);
  const byId = idFilter && (await load(idFilter));
  return byId?.items.length ? byId : load(filter);
}

function NoTasks({ filtered }: { filtered: boolean }): VNode {
  return filtered ? (
    <Empty title="No task matches">
      <a href="#/tasks">Clear the filters</a>
    </Empty>
  ) : (
    <Empty title="No tasks yet">
      <p>
        Try <code>muster run -- echo hello</code> in a terminal. It shows up here at once.
      </p>
    </Empty>
  );
}

export function TasksView({ status, params }: { status: Dashboard; params: Params }): VNode {
  const { cursor } = params;
  const filter = filterOf(params);
  const filtered = Object.values(filter).some(Boolean);
  const query = useQuery(JSON.stringify([filter, cursor]), (client) => loadPage(client, filter, cursor));
  const { data: page, stale } = query;
  // The hub pages one way only, so the way back is the way that the user came.
  const cursorBefore = useRef(new Map<string, string | undefined>()).current;
  const pageAt = (at: string | undefined): string => href('/tasks', { ...params, cursor: at });
  const older = page?.next_cursor;
  const total = Object.values(status.counts).reduce((sum, each) => sum + each, 0);

  return (
    <>
      <PageHead title="Tasks">
        <SubmitLink />
      </PageHead>
      <TaskFilters params={params} agents={status.agents} />
      {params.batch_id && <BatchSummary key={params.batch_id} id={params.batch_id} />}
      <div class={stale ? 'panel stale' : 'panel'}>
        {!page && <Pending error={query.error} />}
        {page?.items.length === 0 && <NoTasks filtered={filtered || !!cursor} />}
        {page && page.items.length > 0 && <TaskTable tasks={page.items} />}
        {page && (page.items.length > 0 || older) && (
          <nav class="pager" aria-label="Pages">
            <span>
              {filtered
                ? `${count(page.items.length)} shown · `
                : `${count(page.items.length)} of ${plural(total, 'task')}`}
              {filtered && <a href="#/tasks">Clear the filters</a>}
            </span>
            <span class="actions">
              {cursor && (
                <a class="button" href={pageAt(cursorBefore.get(cursor))}>
                  {cursorBefore.has(cursor) ? 'Newer' : 'Newest'}
                </a>
              )}
              {older && !stale && (
                <a class="button" href={pageAt(older)} onClick={() => cursorBefore.set(older, cursor)}>
                  Older
                </a>
              )}
            </span>
          </nav>
        )}
      </div>
    </>
  );
}
