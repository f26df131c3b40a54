import type { VNode } from 'preact';
import { useEffect, useReducer, useRef } from 'preact/hooks';
import type { Dashboard } from '../../../shared/client/index.js';
import { shortId } from '../../../shared/client/short-id.js';
import { AgentsView } from '../agents/agents-view.js';
import { DialogHost } from '../controls/dialog.js';
import { ignoreRepeatedPresses } from '../controls/double-press.js';
import { Empty, Pending } from '../controls/layout.js';
import { Ago, setHubTime } from '../controls/time.js';
import { Toast } from '../controls/toast.js';
import { OutdatedContext, type Query, useQuery } from '../live/query.js';
import { windowOf } from '../overview/activity.js';
import { thingsNeedingYou } from '../overview/concerns.js';
import { OverviewView } from '../overview/overview-view.js';
import { ReviewView } from '../review/review-view.js';
import { SchedulesView } from '../schedules/schedules-view.js';
import { SearchView } from '../search/search-view.js';
import { TaskView } from '../task/task-view.js';
import { SubmitView } from '../tasks/submit-view.js';
import { TasksView } from '../tasks/tasks-view.js';
import { keepFocus } from './focus.js';
import { usePlace } from './place.js';
import { type Route, useRoute } from './route.js';
import { listenForShortcuts } from './shortcuts.js';
import { TITLES, TopBar } from './top-bar.js';

/** For the views that show no chart. */
const CHEAPEST_WINDOW = '1m';

function View({ route, status }: { route: Route; status: Query<Dashboard> }): VNode {
  const { path, params } = route;
  const taskId = /^\/tasks\/([\w-]+)$/.exec(path)?.[1];
  if (taskId) return <TaskView key={taskId} id={taskId} params={params} />;
  if (!status.data) return <Pending error={status.error} />;
  switch (path) {
    case '/':
      return <OverviewView status={status.data} window={windowOf(route)} stale={status.stale} />;
    case '/tasks':
      return <TasksView status={status.data} params={params} />;
    case '/search':
      return <SearchView params={params} />;
    case '/submit':
      return <SubmitView agents={status.data.agents} params={params} />;
    case '/review':
    case '/dead-letters':
      return <ReviewView route={route} status={status.data} />;
    case '/schedules':
      return <SchedulesView params={params} />;
    case '/agents':
      return <AgentsView status={status.data} params={params} />;
    default:
      return (
        <Empty title="There is no such page">
          <a href="#/">Go to the overview</a>
        </Empty>
      );
  }
}

export function Shell(): VNode {
  const route = useRoute();
  const { path } = route;
  const main = useRef<HTMLElement>(null);
  const window = path === '/' ? windowOf(route) : CHEAPEST_WINDOW;
  const status = useQuery(window, async (client) => {
    const dashboard = await client.dashboard({ window });
    setHubTime(dashboard.now);
    return dashboard;
  });
  const lost = status.error !== undefined;
  const [outdated, countOutdated] = useReducer((total: number, change: 1 | -1) => total + change, 0);
  const issues = status.data && thingsNeedingYou(status.data);

  useEffect(listenForShortcuts, []);
  useEffect(ignoreRepeatedPresses, []);
  useEffect(keepFocus, []);
  useEffect(() => {
    const prefix = lost ? '(offline) ' : issues ? `(${issues}) ` : '';
    document.title = `${prefix}${TITLES[path] ?? `Task ${shortId(path)}`} · Muster`;
  }, [path, lost, issues]);
  usePlace(main, route);

  return (
    <>
      {lost && (
        <div class="lost" role="alert" title={status.error}>
          <strong>Lost the hub.</strong> Trying again.{' '}
          {status.data && (
            <span aria-live="off">
              This page was last updated <Ago time={status.data.now} />.
            </span>
          )}
        </div>
      )}
      {!lost && outdated > 0 && (
        <div class="lost" role="alert">
          <strong>Part of this page is out of date.</strong> Trying again.
        </div>
      )}
      <TopBar path={path} status={status.data} lost={lost} />
      <main ref={main} tabIndex={-1}>
        <OutdatedContext.Provider value={countOutdated}>
          <View route={route} status={status} />
        </OutdatedContext.Provider>
      </main>
      <DialogHost />
      <Toast answeredAt={status.data?.now} />
    </>
  );
}
