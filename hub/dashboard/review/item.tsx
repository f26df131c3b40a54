import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { matrixOf } from '../../../shared/client/cells.js';
import { isEnded, type Task, type TaskResult } from '../../../shared/client/index.js';
import { hasLocalChanges, LOCAL_CHANGES_REMARK } from '../../../shared/client/landing-scope.js';
import { shortId } from '../../../shared/client/short-id.js';
import { stepsTo, usageOfSteps } from '../../../shared/client/threads.js';
import { PATCH_ARTIFACT } from '../../../shared/src/statuses.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { taskHref } from '../app/route.js';
import { useKeys } from '../app/shortcuts.js';
import { cost, plural, runnersOf, words } from '../controls/format.js';
import { Facts, InSteps, Notice, Pending } from '../controls/layout.js';
import { Status } from '../controls/status.js';
import { Ago } from '../controls/time.js';
import { Dialogue } from '../dialogue/dialogue.js';
import { moveCursor } from '../diff/cursor.js';
import { unseenOf } from '../landing/scope.js';
import { useSession } from '../live/session.js';
import { LatestChecks } from '../task/checks-tab.js';
import { type Details, latestResult, useDetails } from '../task/details.js';
import { PatchView } from '../task/patch-tab.js';
import { roleToActOn } from '../task/retry-task.js';
import { type Scope, useShownPatch } from '../task/shown-patch.js';
import { TaskNotices } from '../task/task-notices.js';
import { workFacts } from '../task/task-summary.js';
import { stepTitle, useThread } from '../task/thread.js';
import { takesPrompt } from './changes-form.js';
import { Conversation } from './conversation.js';
import { EarlierWork, NotShown } from './diff-scope.js';
import { resultKey } from './entries.js';
import { ItemActions } from './item-actions.js';
import { useLineComments } from './line-comments.js';
import type { Reading } from './reading.js';
import { useSeen } from './seen.js';
import { SideBySide } from './side-by-side.js';

const LAST_STEP_ONLY = 'The screen shows the last step alone, and the whole diff lands.';

export function MoveBar({ reading, children }: { reading: Reading; children?: ComponentChildren }): VNode {
  const { entries = [], shownId, move } = reading;
  const number = entries.findIndex(({ task }) => task.id === shownId) + 1;
  return (
    <div class="review-bar" role="toolbar" aria-label="Actions">
      <div class="actions">{children}</div>
      <span class="muted position">{number > 0 && `${number} of ${entries.length}`}</span>
      <button type="button" class="repeatable previous" aria-label="Previous" onClick={() => move(-1)}>
        ‹ <kbd>k</kbd>
      </button>
      <button type="button" class="repeatable" aria-label="Next" onClick={() => move(1)}>
        <kbd>j</kbd> ›
      </button>
    </div>
  );
}

/** A verdict covers the earlier steps, so what put them in doubt must be seen with it. */
function EarlierWarnings({ steps }: { steps: Task[] }): VNode {
  const warnings = steps.flatMap(({ result }, index) =>
    (result?.warnings ?? []).map(({ code, message }) => ({ title: `Step ${index + 1}: ${words(code)}`, message })),
  );
  return (
    <InSteps items={warnings} step={10} noun="warnings">
      {(shown) =>
        shown.map(({ title, message }) => (
          <Notice key={title + message} state="warning" title={title}>
            <p>{message}</p>
          </Notice>
        ))
      }
    </InSteps>
  );
}

function FollowUps({ task, thread }: { task: Task; thread: Task[] }): VNode | null {
  const latest = thread.findLast(({ spec }) => spec.follow_up_of === task.id);
  if (!latest) return null;
  return (
    <Notice state={latest.status} title={`It has a follow-up: ${words(latest.status).toLowerCase()}`}>
      <a class="clip" href={taskHref(latest.id)}>
        {stepTitle(latest, task)}
      </a>
    </Notice>
  );
}

function ItemFacts({ task, steps, result }: { task: Task; steps: Task[]; result: TaskResult | null }): VNode {
  const usage = usageOfSteps(steps);
  const facts = {
    Status: <Status state={task.status} />,
    ...workFacts(task, result),
    Cost: usage.cost_usd !== null && cost(usage) + (steps.length > 1 ? ` in ${plural(steps.length, 'step')}` : ''),
    Runner: runnersOf(task),
    Branch: result?.branch,
    Ended: task.finished_at && <Ago time={task.finished_at} />,
    Id: <code>{shortId(task.id)}</code>,
  };
  return (
    <section class="panel" aria-label="Summary">
      <Facts facts={facts} />
    </section>
  );
}

interface ItemProps {
  details: Details;
  thread: Task[];
  reading: Reading;
}

/** `work` is the step whose diff is shown, or the work of a landing. */
function LoadedItem({ details, thread, reading, work }: ItemProps & { work: Details }): VNode {
  const { task } = details;
  const result = latestResult(details);
  const steps = stepsTo(task, thread);
  const earlier = steps.slice(0, -1);
  // A follow-up stands in the list for the cell that it follows.
  const cell = steps.findLast((step) => matrixOf(step) !== undefined);
  const [scope, setScope] = useState<Scope>('whole');
  const patch = useShownPatch(work, scope);
  const subject = task.spec.land ? work.task : task;
  const comments = useLineComments(subject.id, patch.scope === 'step');
  const takesComments = useSession().may(roleToActOn(task)) && takesPrompt(subject);
  const unseen = useMemo(() => (patch.content ? unseenOf(patch.content) : []), [patch.content]);
  const leftOut = hasLocalChanges(work.attempt?.checkpoint?.work) ? [LOCAL_CHANGES_REMARK] : [];
  const isLoaded = patch.content !== undefined || patch.error !== undefined;
  const isSeen = useSeen(isLoaded ? `${resultKey(task)} ${task.review?.at} ${resultKey(subject)}` : undefined);

  const title = useRef<HTMLAnchorElement>(null);

  useLayoutEffect(() => reading.onShown(task), [task]);
  useKeys({
    s: { run: () => setScope(patch.scope === 'whole' ? 'step' : 'whole') },
    o: { run: () => title.current?.click() },
    n: { run: () => moveCursor('line', 1), repeats: true },
    p: { run: () => moveCursor('line', -1), repeats: true },
    N: { run: () => moveCursor('file', 1), repeats: true },
    P: { run: () => moveCursor('file', -1), repeats: true },
  });

  return (
    <>
      <MoveBar reading={reading}>
        <ItemActions
          task={task}
          work={subject}
          unseen={patch.scope === 'step' ? [LAST_STEP_ONLY, ...unseen] : unseen}
          isSeen={isSeen}
          lacksDiff={patch.content === undefined && isLoaded}
          onDone={(outcome, landingId) => reading.settle(task.id, outcome, landingId)}
        />
      </MoveBar>
      <h2 class="review-title">
        <a ref={title} class="clamp" href={taskHref(task.id)}>
          {task.spec.name ?? taskTitle((steps[0] ?? task).spec)}
        </a>
      </h2>
      <FollowUps task={task} thread={thread} />
      <TaskNotices task={task} result={result} />
      <Dialogue task={task} onAnswered={() => reading.settle(task.id, 'answered')} />
      <EarlierWarnings steps={earlier} />
      {cell && <SideBySide task={cell} reading={reading} />}
      <ItemFacts task={task} steps={steps} result={result} />
      {task.spec.land && result && <LatestChecks result={result} />}
      {!subject.spec.land && (
        <Conversation earlier={earlier} task={subject} result={subject === task ? result : latestResult(work)} />
      )}
      {!task.spec.land && result && <LatestChecks result={result} />}
      <EarlierWork task={subject} />
      <NotShown remarks={[...unseen, ...leftOut]} />
      {work !== details && !task.spec.land && (
        <Notice state="warning" title="The last step saved no work">
          <p>This is the diff as step {steps.findIndex(({ id }) => id === work.task.id) + 1} left it.</p>
        </Notice>
      )}
      {work.attempt && work.task.spec.workspace && (
        <PatchView
          task={work.task}
          attempt={work.attempt}
          attempts={work.attempts}
          patch={patch}
          onScope={setScope}
          annotations={takesComments ? comments : undefined}
        />
      )}
    </>
  );
}

function Loading({ reading, error }: { reading: Reading; error: string | undefined }): VNode {
  return (
    <>
      <MoveBar reading={reading} />
      <Pending error={error} />
    </>
  );
}

/** A verdict on a step that failed early is also one on the work before it, so that work is shown. */
function WithEarlierWork({ stepId, ...props }: ItemProps & { stepId: string }): VNode {
  const { data, error } = useDetails(stepId);
  return data ? <LoadedItem {...props} work={data} /> : <Loading reading={props.reading} error={error} />;
}

/** A landing has no diff, so it is shown with its work. Once that has been removed, it can still be dismissed. */
function WithItsWork({ workId, ...props }: ItemProps & { workId: string }): VNode {
  const { data, error } = useDetails(workId);
  if (!data && !error) return <Loading reading={props.reading} error={undefined} />;
  return <LoadedItem {...props} work={data ?? props.details} />;
}

export function Item({ id, reading }: { id: string; reading: Reading }): VNode {
  const details = useDetails(id);
  const thread = useThread(id);
  if (!details.data || !thread.data) return <Loading reading={reading} error={details.error ?? thread.error} />;
  const props = { details: details.data, thread: thread.data, reading };
  const { task, artifacts } = details.data;
  if (task.spec.land) return <WithItsWork workId={task.spec.land.task_id} {...props} />;
  const lacksPatch = isEnded(task.status) && !artifacts.some(({ name }) => name === PATCH_ARTIFACT);
  const earlier = stepsTo(task, thread.data).slice(0, -1);
  const step = lacksPatch ? earlier.findLast(({ result }) => result?.base_commit) : undefined;
  return step ? (
    <WithEarlierWork key={step.id} stepId={step.id} {...props} />
  ) : (
    <LoadedItem {...props} work={details.data} />
  );
}
