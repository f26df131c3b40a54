import type { VNode } from 'preact';
import { isEnded, type Task } from '../../../shared/client/index.js';
import { Action, Download } from '../controls/action.js';
import { shortId } from '../controls/format.js';

export function RetryTask({ task }: { task: Task }): VNode {
  return (
    <Action label="Retry" needs="submit" run={(client) => client.retry(task.id)} done="The task is queued again" />
  );
}

export function TaskActions({ task }: { task: Task }): VNode {
  const ended = isEnded(task.status);
  return (
    <>
      <Download label="Download report" name={`${shortId(task.id)}.md`} load={(client) => client.report(task.id)} />
      {ended && task.status !== 'completed' && <RetryTask task={task} />}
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
