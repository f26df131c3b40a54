// How a landing stands, on its own page, on that of its work, and in a list.
import type { ComponentChildren, VNode } from 'preact';
import { unlessGone } from '../../../shared/client/hub-error.js';
import { isEnded, type Task } from '../../../shared/client/index.js';
import { branchOf, hasFailed, isLandable, landedText, landingState } from '../../../shared/client/landing-text.js';
import { shortId } from '../../../shared/client/short-id.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { taskHref } from '../app/route.js';
import { words } from '../controls/format.js';
import { Notice } from '../controls/layout.js';
import { Tag, toneOf } from '../controls/status.js';
import { Ago } from '../controls/time.js';
import { mayConcern } from '../live/feed.js';
import { useQuery } from '../live/query.js';
import { causeOfEnd, plainMessage } from '../task/failure-text.js';
import { LandButton } from './land-form.js';

/** Undefined while it loads, with no `id`, and once it has been removed. */
export function useLiveTask(id: string | undefined): Task | undefined {
  const { data, stale } = useQuery(
    id ?? '',
    async (client) => ({ task: id === undefined ? undefined : await client.task(id).catch(unlessGone) }),
    (hint, { task }) => task !== undefined && (mayConcern(hint, task.id) || (hint === 'tick' && !isEnded(task.status))),
  );
  return stale ? undefined : data?.task;
}

/** A sidecar reports the address, so one of any other kind stays text. */
function PullRequestLink({ address }: { address: string }): VNode {
  if (!/^https?:\/\//i.test(address)) return <span>{address}</span>;
  return (
    <a href={address} target="_blank" rel="noopener noreferrer">
      {address}
    </a>
  );
}

/** Such as "Landed as 3f2a9c01d4e7 on main". A branch's name keeps its underscores, which `words` would replace. */
export function stateTitle(landing: Task): string {
  const isPullRequest = landing.status === 'completed' && landing.spec.land?.pull_request;
  return isPullRequest ? 'Has a pull request' : landingState(landing).replace(/^./, words);
}

function FixLink({ landing: { fix_id } }: { landing: Task }): VNode | null {
  return fix_id ? <a href={taskHref(fix_id)}>Its agent has it back, in a follow-up</a> : null;
}

function OfItsLanding({ landing }: { landing: Task }): VNode {
  const cause = causeOfEnd(landing);
  return (
    <Notice state={landing.status} title={stateTitle(landing)}>
      {landing.waiting && <p>{landing.waiting.message}</p>}
      {cause && (
        <p class="from-end">
          <span>{plainMessage(cause)}</span>
        </p>
      )}
      <div class="actions">
        <a href={taskHref(landing.id)}>Open the landing</a>
        <FixLink landing={landing} />
      </div>
    </Notice>
  );
}

export function LandingNotices({ task }: { task: Task }): VNode {
  const { landed, landing_id, spec, status, fix_id } = task;
  const landing = useLiveTask(landing_id);
  return (
    <>
      {landed && (
        <Notice state="completed" title={`Landed ${landedText(landed)}`}>
          <div class="actions">
            <Ago time={landed.at} />
            <a href={taskHref(landed.landing_id)}>Open the landing</a>
          </div>
        </Notice>
      )}
      {landing && landing.status !== 'completed' && <OfItsLanding landing={landing} />}
      {spec.land && status === 'completed' && (
        <Notice state={status} title={stateTitle(task)}>
          <div class="actions">
            <a href={taskHref(spec.land.task_id)}>Open the work</a>
          </div>
        </Notice>
      )}
      {fix_id && (
        <Notice state="to_review" title="The work went back to its agent">
          <div class="actions">
            <a href={taskHref(fix_id)}>Open the follow-up</a>
          </div>
        </Notice>
      )}
    </>
  );
}

function WorkLink({ id }: { id: string }): VNode {
  const work = useLiveTask(id);
  return (
    <a class="clip linked" href={taskHref(id)}>
      {work ? taskTitle(work.spec) : shortId(id)}
    </a>
  );
}

export function landingFacts(task: Task): Record<string, ComponentChildren> {
  const { spec, result } = task;
  const commit = result?.landing?.commit;
  return {
    Work: spec.land && <WorkLink id={spec.land.task_id} />,
    [spec.land?.pull_request ? 'Against' : 'Onto']: spec.land && branchOf(task),
    Commit: commit && <code>{commit}</code>,
    'Pull request': result?.pull_request && <PullRequestLink address={result.pull_request} />,
  };
}

/** On the page of some work, or of a landing that failed. */
export function LandAction({ task }: { task: Task }): VNode | null {
  const related = useLiveTask(task.spec.land?.task_id ?? task.landing_id);
  const [work, landing] = task.spec.land ? [related, task] : [task, related];
  if (!work || !isLandable(work) || (landing && !isEnded(landing.status))) return null;
  const after = landing && hasFailed(landing) ? landing : undefined;
  // The work may have run again, or been sent on, since this landing ended.
  if (task.spec.land && (!after || task.fix_id || work.landing_id !== task.id)) return null;
  return <LandButton work={work} after={after} />;
}

/** Under a task's title in a list. `landing` is its latest, if that is known. */
export function LandingNote({ task, landing }: { task: Task; landing: Task | undefined }): VNode | null {
  const { landed, result, spec, status, fix_id } = task;
  const isPending = landing && landing.status !== 'completed';
  const isDone = spec.land && status === 'completed';
  if (!landed && !isPending && !isDone && !fix_id && !result?.pull_request) return null;
  return (
    <span class="row-note">
      {landed && <Tag tone="good">Landed {landedText(landed)}</Tag>}
      {isPending && <Tag tone={toneOf(landing.status)}>{stateTitle(landing)}</Tag>}
      {isDone && <Tag tone="good">{stateTitle(task)}</Tag>}
      <FixLink landing={task} />
      {result?.pull_request && <PullRequestLink address={result.pull_request} />}
    </span>
  );
}
