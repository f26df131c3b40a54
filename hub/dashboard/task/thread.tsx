import type { VNode } from 'preact';
import type { Task, TaskSpec } from '../../../shared/client/index.js';
import { isAsking } from '../../../shared/client/questions.js';
import { listedChanges } from '../../../shared/client/result-text.js';
import { inThreadOrder, stepsTo, usageOfSteps } from '../../../shared/client/threads.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { taskHref } from '../app/route.js';
import { ChangeTotals } from '../controls/changes.js';
import { cost, plural, words } from '../controls/format.js';
import { InSteps, Panel } from '../controls/layout.js';
import { Status, Tag, toneOf } from '../controls/status.js';
import { mayConcern } from '../live/feed.js';
import { type Query, useQuery } from '../live/query.js';

/** In brief. The event of a new task does not say what it follows, so any may be a step. */
export function useThread(id: string): Query<Task[]> {
  return useQuery(
    id,
    (client) => client.thread(id, { brief: true }).all(),
    (hint, thread) =>
      (typeof hint === 'object' && hint.type === 'submitted') || thread.some((step) => mayConcern(hint, step.id)),
  );
}

export function catchUpText({ workspace }: TaskSpec): string {
  return `Bring up to date with ${workspace?.ref ?? 'the default branch'}`;
}

/** A follow-up inherits its name, so unless it was given another, its ask tells it from the `earlier` step. */
export function stepTitle({ spec }: Task, earlier: Task | undefined): string {
  if (!earlier || spec.name !== earlier.spec.name) return taskTitle(spec);
  return spec.catch_up ? catchUpText(spec) : taskTitle({ ...spec, name: undefined });
}

function Step({ task, thread, isShown }: { task: Task; thread: Task[]; isShown: boolean }): VNode {
  const steps = stepsTo(task, thread);
  const changes = listedChanges(task);
  return (
    <li>
      <a class="attempt step" href={taskHref(task.id)} aria-current={isShown}>
        <Status state={isAsking(task) ? 'question' : task.status} />
        <span class="clip">
          <b>Step {steps.length}</b> {stepTitle(task, steps.at(-2))}
        </span>
        <span class="actions">
          {task.review && <Tag tone={toneOf(task.review.verdict)}>{words(task.review.verdict)}</Tag>}
          {changes && <ChangeTotals changes={changes} />}
        </span>
        <span class="number muted">{cost(task.usage)}</span>
      </a>
    </li>
  );
}

export function ThreadPanel({ id }: { id: string }): VNode | null {
  const { data: thread } = useThread(id);
  if (!thread || thread.length < 2) return null;
  const usage = usageOfSteps(thread);
  const total = plural(thread.length, 'step') + (usage.cost_usd === null ? '' : `, ${cost(usage)} in all`);
  return (
    <Panel title="Thread" aside={<span class="muted">{total}</span>}>
      <InSteps items={inThreadOrder(thread)} step={20} noun="steps">
        {(shown) => (
          <ol aria-label="Thread">
            {shown.map(({ task }) => (
              <Step key={task.id} task={task} thread={thread} isShown={task.id === id} />
            ))}
          </ol>
        )}
      </InSteps>
    </Panel>
  );
}
