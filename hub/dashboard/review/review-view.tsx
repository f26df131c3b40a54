import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { withCellsTogether } from '../../../shared/client/cells.js';
import type { Client, Dashboard, DeadLetterGroup, TaskFilter } from '../../../shared/client/index.js';
import { askingTasks } from '../../../shared/client/questions.js';
import { href, type Route } from '../app/route.js';
import { useKeys } from '../app/shortcuts.js';
import { count, plural } from '../controls/format.js';
import { Empty, PageHead, Pending } from '../controls/layout.js';
import { FoldedOnPhone } from '../controls/phone.js';
import { Tag } from '../controls/status.js';
import { useQuery } from '../live/query.js';
import { TaskFilters } from '../tasks/task-filters.js';
import { filterOf, isFiltered, search } from '../tasks/task-list.js';
import { Causes, loadDeadLetters, RetryMany } from './dead-letters.js';
import { type Listed, waits } from './entries.js';
import { Item, MoveBar } from './item.js';
import { type Reading, useReading } from './reading.js';
import { Rows } from './rows.js';

const DEAD_LETTERS = '/dead-letters';
/** More come as these are dealt with. */
const TASKS_FETCHED = 100;

type Answer = Listed & { groups?: DeadLetterGroup[] };

async function loadList(client: Client, filter: TaskFilter): Promise<Answer> {
  const parts = await search(
    filter,
    (reading) =>
      Promise.all([
        askingTasks(client, { ...reading, with_follow_ups: true }, TASKS_FETCHED),
        client.toReview(reading).all(TASKS_FETCHED),
      ]),
    (found) => found.every(({ length }) => length === 0),
  );
  return { tasks: parts.flatMap(withCellsTogether), isWhole: parts.every(({ length }) => length < TASKS_FETCHED) };
}

function NothingWaits({ route }: { route: Route }): VNode {
  if (route.path === DEAD_LETTERS) {
    return (
      <Empty title="No dead letters">
        <p>
          A task that uses up its retries waits here, under its cause, until you retry it or give it a verdict. Tasks
          that failed in a way that no retry would mend are under{' '}
          <a href={href('/review', { status: 'failed' })}>failed tasks</a>.
        </p>
      </Empty>
    );
  }
  return (
    <Empty title="Nothing to review">
      <p>
        Questions and tasks that need attention wait here, and so do patches and agents' answers that have no verdict.
      </p>
      {isFiltered(filterOf(route.params)) && <a href="#/review">Clear the filters</a>}
    </Empty>
  );
}

/** It outlasts the items, so it can hold the focus from one to the next. */
function Pane({ reading, children }: { reading: Reading; children: ComponentChildren }): VNode {
  const pane = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    if (document.activeElement?.matches('.filters :is(input, select)')) return;
    pane.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [reading.shownId]);
  return (
    <article ref={pane} class="review-item" tabIndex={-1}>
      {children}
    </article>
  );
}

function Reader({ route }: { route: Route }): VNode {
  const isDead = route.path === DEAD_LETTERS;
  const { data, error } = useQuery<Answer>('list', (client) =>
    isDead ? loadDeadLetters(client) : loadList(client, filterOf(route.params)),
  );
  const reading = useReading(route, data, isDead);
  const { entries, shownId } = reading;
  useKeys({ j: { run: () => reading.move(1) }, k: { run: () => reading.move(-1) } });
  if (!entries) return <Pending error={error} />;

  const groups = data?.groups ?? [];
  const waiting = entries.filter(waits).length;
  const total = `${count(waiting)}${data?.isWhole === false ? ' or more' : ''} waiting`;
  const hasRows = entries.length + groups.length > 0;
  const left = isDead ? groups.reduce((sum, group) => sum + group.count, 0) : waiting;
  const end =
    left === 0 ? (
      <NothingWaits route={route} />
    ) : (
      <Empty title="This is the end of the list">
        <p>
          {plural(left, 'task still waits', 'tasks still wait')}.{waiting > 0 && ' Next goes to the first.'}
        </p>
      </Empty>
    );
  if (!hasRows && !shownId) return <div class="panel">{end}</div>;
  return (
    <div class={isDead ? 'review by-cause' : 'review'}>
      {/* A phone folds the list again when a row is chosen. */}
      <FoldedOnPhone key={isDead || shownId} summary={`The list: ${total}`} startsOpen={isDead}>
        <nav class="panel review-list" aria-label="To review">
          <header>
            <h2>{total}</h2>
            {!data && error && <span role="alert">{error}</span>}
            {isDead && left > 0 && <RetryMany label="Retry all" total={left} />}
          </header>
          <div class="review-rows">
            {isDead ? (
              <Causes groups={groups} entries={entries} reading={reading} />
            ) : (
              <Rows entries={entries} reading={reading} />
            )}
          </div>
        </nav>
      </FoldedOnPhone>
      <Pane reading={reading}>
        {shownId ? (
          <Item key={shownId} id={shownId} reading={reading} />
        ) : (
          <>
            <MoveBar reading={reading} />
            <div class="panel">{end}</div>
          </>
        )}
      </Pane>
    </div>
  );
}

export function ReviewView({ route, status }: { route: Route; status: Dashboard }): VNode {
  const isDead = route.path === DEAD_LETTERS;
  const params = { ...route.params, task: undefined };
  const filters = isFiltered(filterOf(params)) ? 'Filters, in use' : 'Filters';
  return (
    <>
      <PageHead title="Review">
        <nav class="segments" aria-label="Part of the list">
          <a href="#/review" aria-current={!isDead}>
            All
          </a>
          <a href={href(DEAD_LETTERS)} aria-current={isDead}>
            Dead letters {status.open_dead_letters > 0 && <Tag tone="bad">{count(status.open_dead_letters)}</Tag>}
          </a>
        </nav>
      </PageHead>
      {!isDead && (
        <FoldedOnPhone summary={filters}>
          <TaskFilters path="/review" params={params} agents={status.agents} />
        </FoldedOnPhone>
      )}
      <Reader key={href(route.path, params)} route={route} />
    </>
  );
}
