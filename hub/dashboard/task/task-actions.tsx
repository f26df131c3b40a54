import type { VNode } from 'preact';
import { isEnded, type Task } from '../../../shared/client/index.js';
import { roundUsd } from '../../../shared/src/usage.js';
import { href } from '../app/route.js';
import { Action, Download } from '../controls/action.js';
import { dollars, shortId } from '../controls/format.js';
import { RetryAction } from '../controls/retry-action.js';
import { useSession } from '../live/session.js';

const QUEUED = 'The task is queued again';

function isOverBudget({ spec, usage }: Task): boolean {
  return spec.max_cost_usd !== undefined && (usage.cost_usd ?? 0) >= spec.max_cost_usd;
}

function RetryWithChanges({ task, label }: { task: Task; label: string }): VNode {
  const { max_cost_usd: limit = 0 } = task.spec;
  const spent = task.usage.cost_usd ?? 0;
  const overBudget = `This task has cost ${dollars(spent)}, and its limit is ${dollars(limit)}. A retry needs a higher limit, which covers all attempts.`;
  return (
    <RetryAction
      label={label}
      confirmLabel="Retry"
      question={isOverBudget(task) ? overBudget : 'Queue this task again? What is left blank stays as it is.'}
      present={task.spec}
      suggestedCostUsd={isOverBudget(task) ? Math.ceil(roundUsd((spent + limit) * 100)) / 100 : undefined}
      run={async (client, options) => {
        await client.retry(task.id, options);
        return {};
      }}
      done={QUEUED}
    />
  );
}

/** One press, unless the hub would refuse it for want of budget. */
export function RetryTask({ task }: { task: Task }): VNode {
  if (isOverBudget(task)) return <RetryWithChanges task={task} label="Retry" />;
  return <Action label="Retry" needs="submit" run={(client) => client.retry(task.id)} done={QUEUED} />;
}

export function TaskActions({ task }: { task: Task }): VNode {
  const { may } = useSession();
  const ended = isEnded(task.status);
  const mayRetry = ended && task.status !== 'completed';
  return (
    <>
      <Download label="Download report" name={`${shortId(task.id)}.md`} load={(client) => client.report(task.id)} />
      {may('submit') && (
        <a class="button" href={href('/submit', { follow_up_of: task.id })}>
          Follow up
        </a>
      )}
      {mayRetry && <RetryTask task={task} />}
      {mayRetry && !isOverBudget(task) && <RetryWithChanges task={task} label="Retry with changes" />}
      {!ended && (
        <Action
          label="Cancel task"
          needs="submit"
          confirm="Cancel this task? If it is running, its processes are stopped."
          run={(client) => client.cancel(task.id)}
          done="The task is cancelled"
        />
      )}
    </>
  );
}
