import type { VNode } from 'preact';
import type { Client, Task } from '../../../shared/client/index.js';
import { RETRIABLE_STATUSES } from '../../../shared/src/retry.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { roundUsd } from '../../../shared/src/usage.js';
import { taskHref } from '../app/route.js';
import { ActionButton } from '../controls/action.js';
import { count, dollars, NAMES_SHOWN, plural, someOf } from '../controls/format.js';
import { Notice } from '../controls/layout.js';
import { askToRetry, RetryAction } from '../controls/retry-action.js';
import { announce } from '../controls/toast.js';
import { useQuery } from '../live/query.js';
import { type ActingRole, type Session, useSession } from '../live/session.js';

const DEPENDENTS_LISTED = 200;

/** A landing that gave its work to a follow-up is over. */
export function isRetriable({ status, fix_id }: Task): boolean {
  return RETRIABLE_STATUSES.includes(status) && fix_id === undefined;
}

/** The least role that may retry it or follow it up. */
export function roleToActOn({ spec }: Task): ActingRole {
  return spec.land ? 'maintain' : 'submit';
}

export function isOverBudget({ spec, usage }: Task): boolean {
  return spec.max_cost_usd !== undefined && (usage.cost_usd ?? 0) >= spec.max_cost_usd;
}

function loadDependents(client: Client, { id }: Task): Promise<Task[]> {
  return client.cancelledDependents(id).all(DEPENDENTS_LISTED);
}

function howMany({ length }: Task[]): string {
  return length < DEPENDENTS_LISTED ? plural(length, 'task') : `${count(length)} or more tasks`;
}

function ask(task: Task, dependents: Task[], onQueued?: () => void): void {
  const { max_cost_usd: limit = 0 } = task.spec;
  const spent = task.usage.cost_usd ?? 0;
  const overBudget = `This task has cost ${dollars(spent)}, and its limit is ${dollars(limit)}. A retry needs a higher limit, which covers all attempts.`;
  const names = someOf(dependents.map(({ spec }) => taskTitle(spec)));
  const offer = { label: `Also retry the ${howMany(dependents)} cancelled because of it: ${names}`, isChecked: true };
  askToRetry({
    label: 'Retry',
    question: isOverBudget(task) ? overBudget : 'Queue this task again? What is left blank stays as it is.',
    present: task.spec,
    suggestedCostUsd: isOverBudget(task) ? Math.ceil(roundUsd((spent + limit) * 100)) / 100 : undefined,
    dependents: dependents.length > 0 ? offer : undefined,
    run: (client, choices) => client.retryTasks([task.id], choices),
    onQueued,
  });
}

/** One press, unless the hub would refuse it for want of budget, or other tasks were cancelled because of this one. */
export async function retryTask({ client, feed }: Session, task: Task, onQueued?: () => void): Promise<void> {
  const dependents = await loadDependents(client, task);
  if (dependents.length > 0 || isOverBudget(task)) return ask(task, dependents, onQueued);
  await client.retry(task.id).finally(() => feed.hint('action'));
  announce('The task is queued again');
  onQueued?.();
}

export function RetryTask({ task, onQueued }: { task: Task; onQueued?(): void }): VNode {
  const session = useSession();
  return <ActionButton label="Retry" needs={roleToActOn(task)} onPress={() => retryTask(session, task, onQueued)} />;
}

export function RetryWithChanges({ task }: { task: Task }): VNode {
  const onPress = async (client: Client): Promise<void> => ask(task, await loadDependents(client, task));
  return <ActionButton label="Retry with changes" needs={roleToActOn(task)} onPress={onPress} />;
}

/** They stay cancelled when the task is retried without them, even once it has completed. */
export function CancelledDependents({ task }: { task: Task }): VNode | null {
  const { data: dependents } = useQuery(
    task.id,
    (client) => loadDependents(client, task),
    (hint) => (typeof hint === 'object' ? hint.type === 'cancelled' || hint.reason === 'retry' : hint !== 'tick'),
  );
  if (!dependents?.length) return null;
  const ids = dependents.map(({ id }) => id);
  return (
    <Notice
      state="cancelled"
      title={`Still cancelled: ${howMany(dependents)} that ${ids.length === 1 ? 'builds' : 'build'} on this one`}
    >
      <div class="actions">
        {dependents.slice(0, NAMES_SHOWN).map(({ id, spec }) => (
          <a key={id} class="clip linked" href={taskHref(id)}>
            {taskTitle(spec)}
          </a>
        ))}
        {ids.length > NAMES_SHOWN && <span class="muted">and more</span>}
        {!isRetriable(task) && (
          <RetryAction
            label="Retry them"
            question={`Queue ${plural(ids.length, 'task')} again?`}
            run={(client, choices) => client.retryTasks(ids, choices)}
          />
        )}
      </div>
    </Notice>
  );
}
