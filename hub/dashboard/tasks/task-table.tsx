import type { VNode } from 'preact';
import type { Task } from '../../../shared/client/index.js';
import { unlistedLandings } from '../../../shared/client/landing-text.js';
import { listedChanges } from '../../../shared/client/result-text.js';
import { shortId } from '../../../shared/client/short-id.js';
import { inThreadOrder } from '../../../shared/client/threads.js';
import { taskHref } from '../app/route.js';
import { ChangeTotals } from '../controls/changes.js';
import { cost, NONE, runnersOf } from '../controls/format.js';
import { Status } from '../controls/status.js';
import { Ago, Elapsed } from '../controls/time.js';
import { type KnownTasks, useLinkedTasks } from '../task/linked-tasks.js';
import { isRetriable } from '../task/retry-task.js';
import { stepTitle } from '../task/thread.js';
import { namedBy, TaskNotes } from './task-notes.js';

/** Which of the rows that can be retried are ticked. */
interface Selection {
  ids: ReadonlySet<string>;
  set(tasks: Task[], selected: boolean): void;
}

function Choice({ label, tasks, selection }: { label: string; tasks: Task[]; selection: Selection }): VNode | null {
  const retriable = tasks.filter(isRetriable);
  if (retriable.length === 0) return null;
  return (
    <label>
      <input
        type="checkbox"
        aria-label={label}
        checked={retriable.every(({ id }) => selection.ids.has(id))}
        onChange={(event) => selection.set(retriable, event.currentTarget.checked)}
      />
    </label>
  );
}

interface RowProps {
  task: Task;
  known: KnownTasks;
  showsChanges: boolean;
  selection?: Selection;
  /** Whether it stands under the task that it follows. */
  isFollowUp: boolean;
}

function TaskRow({ task, known, showsChanges, selection, isFollowUp }: RowProps): VNode {
  const changes = listedChanges(task);
  const totals = changes && <ChangeTotals changes={changes} />;
  const title = stepTitle(task, isFollowUp ? known.get(task.spec.follow_up_of ?? '') : undefined);
  return (
    <tr class={isFollowUp ? 'follow-up' : undefined}>
      {selection && (
        <td class="choice">
          <Choice label={`Select ${title}`} tasks={[task]} selection={selection} />
        </td>
      )}
      <td>
        <Status state={task.status} />
      </td>
      <td class="title">
        <a class="row-link clip" href={taskHref(task.id)}>
          {title}
        </a>
        <TaskNotes task={task} known={known} isFollowUp={isFollowUp} />
        {totals && !task.attention.includes('no_changes') && <span class="narrow-only">{totals}</span>}
      </td>
      {showsChanges && <td class="wide-only">{totals}</td>}
      <td class="widest-only muted">
        <code>{shortId(task.id)}</code>
      </td>
      <td class={showsChanges ? 'widest-only' : 'wide-only'}>
        {runnersOf(task)} {task.agent && <span class="muted phrase">on {task.agent}</span>}
      </td>
      <td class="number widest-only">{task.assignment_generation || NONE}</td>
      <td class="number wide-only">
        <Elapsed from={task.started_at} to={task.finished_at} />
      </td>
      <td class="number wide-only">{cost(task.usage)}</td>
      <td class="number muted age">
        <Ago time={task.created_at} />
      </td>
    </tr>
  );
}

/** The listed tasks, and those that they name, and their landings. */
function useKnownTasks(tasks: Task[]): KnownTasks {
  const listed = new Map(tasks.map((task) => [task.id, task]));
  const elsewhere = tasks.flatMap(namedBy).filter((id) => !listed.has(id));
  return new Map([
    ...useLinkedTasks(elsewhere, { live: false }),
    ...useLinkedTasks(unlistedLandings(tasks), { live: true }),
    ...listed,
  ]);
}

interface TableProps {
  tasks: Task[];
  /** The tasks of another table on the page, whose columns line up with this one's. */
  alongside?: Task[];
  selection?: Selection;
  /** Puts each follow-up under the task that it follows. */
  inThreads: boolean;
}

export function TaskTable({ tasks, alongside = [], selection, inThreads }: TableProps): VNode {
  const rows = inThreads ? inThreadOrder(tasks) : tasks.map((task) => ({ task, isFollowUp: false }));
  const onPage = [...tasks, ...alongside];
  const known = useKnownTasks(onPage);
  const showsChanges = onPage.some(({ spec }) => spec.workspace);
  return (
    <table class="task-table">
      <thead>
        <tr>
          {selection && (
            <th class="choice">
              <Choice label="Select all" tasks={tasks} selection={selection} />
            </th>
          )}
          <th class="medium state">Status</th>
          <th>Task</th>
          {showsChanges && <th class="medium wide-only">Changes</th>}
          <th class="short widest-only">Id</th>
          <th class={showsChanges ? 'long widest-only' : 'long wide-only'}>Runner</th>
          <th class="number tiny widest-only">Attempts</th>
          <th class="number tiny wide-only">Time</th>
          <th class="number tiny wide-only">Cost</th>
          <th class="number short age">Submitted</th>
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <TaskRow key={row.task.id} {...row} known={known} showsChanges={showsChanges} selection={selection} />
        ))}
      </tbody>
    </table>
  );
}
