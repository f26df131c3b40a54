import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { type Artifact, type Attempt, type Client, isEnded, type Task } from '../../../shared/client/index.js';
import { PATCH_ARTIFACT } from '../../../shared/src/statuses.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { lastList } from '../app/place.js';
import { followInPlace, type Params, taskHref } from '../app/route.js';
import { SECTIONS } from '../app/top-bar.js';
import { Fold } from '../controls/fold.js';
import { count, words } from '../controls/format.js';
import { Empty, PageHead, Pending } from '../controls/layout.js';
import { Mark, Status, Tag } from '../controls/status.js';
import { mayConcern } from '../live/feed.js';
import { useQuery } from '../live/query.js';
import { LogView } from '../log/log-view.js';
import { TranscriptTab } from '../transcript/transcript-tab.js';
import { ArtifactsTab } from './artifacts-tab.js';
import { ChecksTab } from './checks-tab.js';
import { EventsTab } from './events-tab.js';
import { PatchTab } from './patch-tab.js';
import { RequestTab, ResultTab } from './result-tabs.js';
import { CancelledDependents, isRetriable } from './retry-task.js';
import { TaskActions } from './task-actions.js';
import { TaskNotices } from './task-notices.js';
import { TaskSummary } from './task-summary.js';
import { Timeline } from './timeline.js';

const TABS = ['log', 'transcript', 'result', 'checks', 'patch', 'artifacts', 'events', 'request'] as const;
type Tab = (typeof TABS)[number];
const LEAST_CONTENT_PX = 240;
/** As in the style sheets. */
const PHONE = '(max-width: 720px)';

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
    case 'transcript':
      return <TranscriptTab taskId={task.id} attempt={attempt} />;
    case 'result':
      return <ResultTab attempt={attempt} />;
    case 'checks':
      return <ChecksTab task={task} attempt={attempt} />;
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
      return <ArtifactsTab taskId={task.id} artifacts={artifacts} isOpen={attempt.outcome === null} />;
  }
}

/** On a phone the summary and the attempts would fill the screen, and hide the tab that the user came for. */
function FoldedOnPhone({ task, children }: { task: Task; children: ComponentChildren }): VNode {
  const [isPhone] = useState(() => matchMedia(PHONE).matches);
  if (!isPhone) return <>{children}</>;
  const summary = (
    <>
      <Status state={task.status} />
      <span class="muted">Details and attempts</span>
    </>
  );
  return (
    <Fold class="panel task-details" summary={summary}>
      {children}
    </Fold>
  );
}

function Tabs({ params, details }: { params: Params; details: Details }): VNode {
  const tab = TABS.find((each) => each === params.tab) ?? 'log';
  const bar = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    const roomBelow = innerHeight - (bar.current?.getBoundingClientRect().bottom ?? 0);
    if (params.tab && roomBelow < LEAST_CONTENT_PX) bar.current?.scrollIntoView();
  }, [params.tab]);
  return (
    <>
      <nav ref={bar} class="tabs" aria-label="Parts of the task">
        {TABS.map((each) => (
          <a
            key={each}
            href={taskHref(details.task.id, { ...params, tab: each })}
            aria-current={each === tab}
            onClick={followInPlace}
          >
            {words(each)}
            <Badge tab={each} details={details} />
          </a>
        ))}
      </nav>
      <div class="tab-content">
        <TabContent key={details.attempt?.generation} tab={tab} details={details} />
      </div>
    </>
  );
}

function LoadedTask({ params, details }: { params: Params; details: Details }): VNode {
  const { task, attempts, attempt } = details;
  // The task's own result may be that of an earlier attempt.
  const result = isEnded(task.status) ? (attempts.at(-1)?.result ?? null) : null;
  const title = (
    <>
      <Mark state={task.status} />
      <span class="clamp">{taskTitle(task.spec)}</span>
    </>
  );
  return (
    <>
      <PageHead title={title}>
        <TaskActions task={task} />
      </PageHead>
      <TaskNotices task={task} result={result} />
      <FoldedOnPhone task={task}>
        {/* Its Retry offers these too, so a phone can fold them away. */}
        {isRetriable(task) && <CancelledDependents task={task} />}
        <TaskSummary task={task} result={result} />
        {attempt && (
          <Timeline
            attempts={attempts}
            selected={attempt}
            addressOf={({ generation }) => taskHref(task.id, { ...params, attempt: String(generation) })}
          />
        )}
      </FoldedOnPhone>
      <Tabs params={params} details={details} />
    </>
  );
}

export function TaskView({ id, params }: { id: string; params: Params }): VNode {
  const { data: details, error } = useQuery(
    params.attempt ?? 'latest',
    (client) => loadDetails(client, id, params.attempt),
    (hint, known) => mayConcern(hint, id) || (hint === 'tick' && !isSettled(known)),
  );
  const { path, address } = lastList();
  return (
    <>
      <p class="crumbs">
        <a href={address}>{SECTIONS[path] ?? 'Back'}</a> / <code>{id}</code>
      </p>
      {details ? <LoadedTask params={params} details={details} /> : <Pending error={error} />}
    </>
  );
}
