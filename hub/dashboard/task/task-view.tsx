import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { isEnded } from '../../../shared/client/index.js';
import { isAsking } from '../../../shared/client/questions.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { lastList } from '../app/place.js';
import { followInPlace, type Params, taskHref } from '../app/route.js';
import { TITLES } from '../app/top-bar.js';
import { count, words } from '../controls/format.js';
import { Empty, PageHead, Pending } from '../controls/layout.js';
import { FoldedOnPhone } from '../controls/phone.js';
import { Mark, Status, Tag } from '../controls/status.js';
import { Dialogue } from '../dialogue/dialogue.js';
import { LogView } from '../log/log-view.js';
import { TranscriptTab } from '../transcript/transcript-tab.js';
import { ArtifactsTab } from './artifacts-tab.js';
import { ChecksTab } from './checks-tab.js';
import { type Details, latestResult, useDetails } from './details.js';
import { EventsTab } from './events-tab.js';
import { PatchTab } from './patch-tab.js';
import { RequestTab, ResultTab } from './result-tabs.js';
import { CancelledDependents, isRetriable } from './retry-task.js';
import { TaskActions } from './task-actions.js';
import { TaskNotices } from './task-notices.js';
import { TaskSummary } from './task-summary.js';
import { ThreadPanel } from './thread.js';
import { Timeline } from './timeline.js';

const TABS = ['log', 'transcript', 'result', 'checks', 'patch', 'artifacts', 'events', 'request'] as const;
type Tab = (typeof TABS)[number];
const LEAST_CONTENT_PX = 240;

function Badge({ tab, details: { attempt, artifacts } }: { tab: Tab; details: Details }): VNode | null {
  const checks = attempt?.result?.verification?.checks ?? [];
  const passed = checks.filter((check) => check.passed).length;
  if (tab === 'checks' && checks.length > 0) {
    return <Tag tone={passed === checks.length ? 'good' : 'bad'}>{`${passed}/${checks.length}`}</Tag>;
  }
  return tab === 'artifacts' && artifacts.length > 0 ? <Tag>{count(artifacts.length)}</Tag> : null;
}

function TabContent({ tab, details, params }: { tab: Tab; details: Details; params: Params }): VNode {
  const { task, attempt, artifacts } = details;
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
      return <PatchTab details={details} attempt={attempt} params={params} />;
    case 'artifacts':
      return <ArtifactsTab taskId={task.id} artifacts={artifacts} isOpen={attempt.outcome === null} />;
  }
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
        <TabContent key={details.attempt?.generation} tab={tab} details={details} params={params} />
      </div>
    </>
  );
}

function LoadedTask({ params, details }: { params: Params; details: Details }): VNode {
  const { task, attempts, attempt } = details;
  const result = latestResult(details);
  const summary = (
    <>
      <Status state={task.status} />
      <span class="muted">Details and attempts</span>
    </>
  );
  const title = (
    <>
      <Mark state={isAsking(task) ? 'question' : task.status} />
      <span class="clamp">{taskTitle(task.spec)}</span>
    </>
  );
  return (
    <>
      <PageHead title={title}>
        <TaskActions task={task} />
      </PageHead>
      <TaskNotices task={task} result={result} />
      <Dialogue task={task} />
      <FoldedOnPhone class="panel task-details" summary={summary}>
        {/* Its Retry offers these too, so a phone can fold them away. */}
        {isRetriable(task) && <CancelledDependents task={task} />}
        <TaskSummary task={task} result={result} />
        <ThreadPanel id={task.id} />
        {attempt && (
          <Timeline
            taskId={task.id}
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
  const { data: details, error } = useDetails(id, params.attempt);
  const { path, address } = lastList();
  return (
    <>
      <p class="crumbs">
        <a href={address}>{TITLES[path] ?? 'Back'}</a> / <code>{id}</code>
      </p>
      {details ? <LoadedTask params={params} details={details} /> : <Pending error={error} />}
    </>
  );
}
