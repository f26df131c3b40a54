import type { ComponentChildren, VNode } from 'preact';
import type { Task } from '../../../shared/client/index.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { taskHref } from '../app/route.js';
import { cost, NONE, plural, runnersOf, shortId } from '../controls/format.js';
import { Status } from '../controls/status.js';
import { Ago, Elapsed } from '../controls/time.js';
import { useSession } from '../live/session.js';

const NOTE_CHARS = 300;

/** Why it waits, or what went wrong. */
function noteOf({ waiting, failure, status, result }: Task): string | undefined {
  if (waiting) return waiting.message;
  if (status === 'partial_pass') return `Stopped short after ${plural(result?.iterations ?? 1, 'iteration')}`;
  return failure ? `${failure.code}: ${failure.message}` : result?.warnings[0]?.message;
}

function TaskRow({ task, children }: { task: Task; children: ComponentChildren }): VNode {
  const note = noteOf(task)?.slice(0, NOTE_CHARS);
  return (
    <tr>
      <td>
        <Status state={task.status} />
      </td>
      <td>
        <a class="row-link clip" href={taskHref(task.id)}>
          {taskTitle(task.spec)}
        </a>
        {note && <span class="muted clip">{note}</span>}
      </td>
      <td class="widest-only muted">
        <code>{shortId(task.id)}</code>
      </td>
      <td class="wide-only">
        <span class="clip">
          {runnersOf(task)}
          {task.agent && <span class="muted"> on {task.agent}</span>}
        </span>
      </td>
      <td class="number widest-only">{task.assignment_generation || NONE}</td>
      <td class="number wide-only">
        <Elapsed from={task.started_at} to={task.finished_at} />
      </td>
      <td class="number wide-only">{cost(task.usage)}</td>
      <td class="number muted age">
        <Ago time={task.created_at} />
      </td>
      {children}
    </tr>
  );
}

export function TaskTable({ tasks, action }: { tasks: Task[]; action?(task: Task): VNode }): VNode {
  const offered = useSession().may('submit') ? action : undefined;
  return (
    <table class="task-table">
      <thead>
        <tr>
          <th class="medium">Status</th>
          <th>Task</th>
          <th class="short widest-only">Id</th>
          <th class="long wide-only">Runner</th>
          <th class="number short widest-only">Attempts</th>
          <th class="number short wide-only">Time</th>
          <th class="number short wide-only">Cost</th>
          <th class="number short age">Submitted</th>
          {offered && <th class="short" aria-label="Action" />}
        </tr>
      </thead>
      <tbody>
        {tasks.map((task) => (
          <TaskRow key={task.id} task={task}>
            {offered && <td class="number">{offered(task)}</td>}
          </TaskRow>
        ))}
      </tbody>
    </table>
  );
}
