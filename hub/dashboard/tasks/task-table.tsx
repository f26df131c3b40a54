import type { ComponentChildren, VNode } from 'preact';
import type { Task } from '../../../shared/client/index.js';
import { LINK_FIELDS, type LinkField, linksIn } from '../../../shared/src/chains.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { taskHref } from '../app/route.js';
import { cost, count, NONE, plural, runnersOf, shortId } from '../controls/format.js';
import { Status } from '../controls/status.js';
import { Ago, Elapsed } from '../controls/time.js';
import { useSession } from '../live/session.js';

const NOTE_CHARS = 300;
const LINKS_NAMED = 4;
const LINK_WORDS: Record<LinkField, string> = {
  depends_on: 'Depends on',
  starts_from: 'Starts from',
  follow_up_of: 'Follows',
};

type Names = ReadonlyMap<string, string | undefined>;

/** The tasks that it builds on, by name if they are in the same list. */
function linksOf({ spec }: Task, names: Names): string {
  const parts = LINK_FIELDS.toReversed().flatMap((field) => {
    const ids = linksIn(spec, field);
    const named = ids.slice(0, LINKS_NAMED).map((id) => names.get(id) ?? shortId(id));
    const more = ids.length > LINKS_NAMED ? ` and ${count(ids.length - LINKS_NAMED)} more` : '';
    return ids.length > 0 ? `${LINK_WORDS[field]} ${named.join(', ')}${more}` : [];
  });
  return parts.join(' · ');
}

/** Why it waits, or what went wrong. */
function noteOf({ waiting, failure, status, result }: Task): string | undefined {
  if (waiting) return waiting.message;
  if (status === 'partial_pass') return `Stopped short after ${plural(result?.iterations ?? 1, 'iteration')}`;
  return failure ? `${failure.code}: ${failure.message}` : result?.warnings[0]?.message;
}

function TaskRow({ task, names, children }: { task: Task; names: Names; children: ComponentChildren }): VNode {
  const note = noteOf(task)?.slice(0, NOTE_CHARS);
  const links = linksOf(task, names);
  return (
    <tr>
      <td>
        <Status state={task.status} />
      </td>
      <td>
        <a class="row-link clip" href={taskHref(task.id)}>
          {taskTitle(task.spec)}
        </a>
        {links && <span class="muted clip">{links}</span>}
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
  const names = new Map(tasks.map(({ id, spec }) => [id, spec.name]));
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
          <TaskRow key={task.id} task={task} names={names}>
            {offered && <td class="number">{offered(task)}</td>}
          </TaskRow>
        ))}
      </tbody>
    </table>
  );
}
