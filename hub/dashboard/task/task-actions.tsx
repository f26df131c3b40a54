import type { VNode } from 'preact';
import { isEnded, type Task } from '../../../shared/client/index.js';
import { shortId } from '../../../shared/client/short-id.js';
import { href } from '../app/route.js';
import { Action, Download } from '../controls/action.js';
import { LandAction } from '../landing/landing-state.js';
import { useSession } from '../live/session.js';
import { isOverBudget, isRetriable, RetryTask, RetryWithChanges, roleToActOn } from './retry-task.js';
import { ReviewActions } from './review.js';

export function TaskActions({ task }: { task: Task }): VNode {
  const { may } = useSession();
  const ended = isEnded(task.status);
  return (
    <>
      <LandAction task={task} />
      {ended && <ReviewActions task={task} />}
      {isRetriable(task) && <RetryTask task={task} />}
      {isRetriable(task) && !isOverBudget(task) && <RetryWithChanges task={task} />}
      {!ended && (
        <Action
          label="Cancel task"
          needs="submit"
          confirm="Cancel this task? If it is running, its processes are stopped."
          run={(client) => client.cancel(task.id)}
          done="The task is cancelled"
        />
      )}
      {may(roleToActOn(task)) && (
        <a class="button" href={href('/submit', { follow_up_of: task.id })}>
          Follow up
        </a>
      )}
      <Download label="Download report" name={`${shortId(task.id)}.md`} load={(client) => client.report(task.id)} />
    </>
  );
}
