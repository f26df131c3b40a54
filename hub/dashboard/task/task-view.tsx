import type { VNode } from 'preact';
import { type Artifact, type Attempt, type Client, isEnded, type Task } from '../../../shared/client/index.js';
import { PATCH_ARTIFACT } from '../../../shared/src/statuses.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { type Params, taskHref } from '../app/route.js';
import { count, words } from '../controls/format.js';
import { Empty, PageHead, Pending } from '../controls/layout.js';
import { Mark, Tag } from '../controls/status.js';
import { mayConcern } from '../live/feed.js';
import { useQuery } from '../live/query.js';
import { LogView } from '../log/log-view.js';
import { ArtifactsTab } from './artifacts-tab.js';
import { EventsTab } from './events-tab.js';
import { PatchTab } from './patch-tab.js';
import { ChecksTab, RequestTab, ResultTab } from './result-tabs.js';
import { TaskActions } from './task-actions.js';
import { TaskNotices, TaskSummary } from './task-summary.js';
import { Timeline } from './timeline.js';

const TABS = ['log', 'result', 'checks', 'patch', 'artifacts', 'events', 'request'] as const;
type Tab = (typeof TABS)[number];

interface Details {
  task: Task;
  attempts: Attempt[];
  /** The one that the address names, else the latest. */
  attempt: Attempt | undefined;
  artifacts: Artifact[];
}

async function loadDetails(client: Client, id: string, chosen: string | undefined): Promise<Details> {
  const task = await client.task(id);
  const attempts = await client.attempts(id).all();
  const attempt = attempts.find(({ generation }) => String(generation) === chosen) ?? attempts.at(-1);
  const artifacts = attempt ? await client.artifacts(id, { generation: attempt.generation }).all() : [];
  return { task, attempts, attempt, artifacts };
}

/** A cancelled task has ended while its attempt may still be stopping. No event tells of a checkpoint. */
function isSettled({ task, attempts }: Details): boolean {
  return isEnded(task.status) && attempts.every((attempt) => attempt.outcome !== null);
}

function Badge({ tab, details: { attempt, artifacts } }: { tab: Tab; details: Details }): VNode | null {
  const checks = attempt?.result?.verification?.checks ?? [];
  const passed = checks.filter((check) => check.passed).length;
  if (tab === 'checks' && checks.length > 0) {
    return <Tag tone={passed === checks.length ? 'good' : 'bad'}>{`${passed}/${checks.length}`}</Tag>;
  }
  return tab === 'artifacts' && artifacts.length > 0 ? <Tag>{count(artifacts.length)}</Tag> : null;
}

function TabContent({ tab, details: { task, attempt, attempts, artifacts } }: { tab: Tab; details: Details }): VNode {
  if (tab === 'events') return <EventsTab taskId={task.id} />;
  if (tab === 'request') return <RequestTab task={task} />;
  if (!attempt) {
    return (
      <Empty title={isEnded(task.status) ? 'This task never ran' : 'This task has not started'}>
        <p>{isEnded(task.status) ? 'Retry it to queue it again.' : 'Its log appears here when a sidecar takes it.'}</p>
      </Empty>
    );
  }
  switch (tab) {
    case 'log':
      return <LogView taskId={task.id} attempt={attempt} />;
    case 'result':
      return <ResultTab result={attempt.result} />;
    case 'checks':
      return <ChecksTab result={attempt.result} />;
    case 'patch':
      return (
        <PatchTab
          task={task}
          attempt={attempt}
          attempts={attempts}
          artifact={artifacts.find(({ name }) => name === PATCH_ARTIFACT)}
        />
      );
    case 'artifacts':
      return <ArtifactsTab taskId={task.id} artifacts={artifacts} />;
  }
}

export function TaskView({ id, params }: { id: string; params: Params }): VNode {
  const { data: details, error } = useQuery(
    params.attempt ?? 'latest',
    (client) => loadDetails(client, id, params.attempt),
    (hint, known) => mayConcern(hint, id) || (hint === 'tick' && !isSettled(known)),
  );
  const crumbs = (
    <p class="crumbs">
      <a href="#/tasks">Tasks</a> / <code>{id}</code>
    </p>
  );
  if (!details) {
    return (
      <>
        {crumbs}
        <Pending error={error} />
      </>
    );
  }
  const { task, attempts, attempt } = details;
  const tab = TABS.find((each) => each === params.tab) ?? 'log';
  const title = (
    <>
      <Mark state={task.status} />
      <span class="clamp">{taskTitle(task.spec)}</span>
    </>
  );
  return (
    <>
      {crumbs}
      <PageHead title={title}>
        <TaskActions task={task} />
      </PageHead>
      <TaskNotices task={task} />
      <TaskSummary task={task} />
      {attempt && (
        <Timeline
          attempts={attempts}
          selected={attempt}
          addressOf={({ generation }) => taskHref(id, { ...params, attempt: String(generation) })}
        />
      )}
      <nav class="tabs" aria-label="Parts of the task">
        {TABS.map((each) => (
          <a key={each} href={taskHref(id, { ...params, tab: each })} aria-current={each === tab}>
            {words(each)}
            <Badge tab={each} details={details} />
          </a>
        ))}
      </nav>
      <TabContent key={attempt?.generation} tab={tab} details={details} />
    </>
  );
}
