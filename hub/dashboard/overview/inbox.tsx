import type { VNode } from 'preact';
import type { Task } from '../../../shared/client/index.js';
import { abridged, changesText, explainAttention, listedChanges } from '../../../shared/client/result-text.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { href, taskHref } from '../app/route.js';
import { count, plural, words } from '../controls/format.js';
import { Panel, Pending } from '../controls/layout.js';
import { Mark, toneOf } from '../controls/status.js';
import { Ago } from '../controls/time.js';
import { useQuery } from '../live/query.js';

const TASKS_SHOWN = 8;

function InboxRow({ task }: { task: Task }): VNode {
  const { id, status, spec, finished_at } = task;
  const changes = listedChanges(task);
  return (
    <li class="issue">
      <Mark state={toneOf(status) === 'bad' ? status : 'warning'} />
      <div>
        <a class="clip" href={taskHref(id)}>
          {taskTitle(spec)}
        </a>
        {explainAttention(task).map(({ reason, message }) => (
          <p key={reason} class="muted">
            <b>{words(reason)}.</b> {abridged(message)}
          </p>
        ))}
      </div>
      <div class="actions muted">
        {changes && <span>{changesText(changes)}</span>}
        {finished_at && <Ago time={finished_at} />}
      </div>
    </li>
  );
}

/** The newest of the `total` tasks that need a person. */
export function Inbox({ total }: { total: number }): VNode {
  const { data, error } = useQuery('attention', (client) =>
    client.tasks({ attention: true, brief: true }).all(TASKS_SHOWN),
  );
  const all = (
    <>
      <a href="#/review">Review them</a>
      <span class="muted">·</span>
      <a href={href('/tasks', { attention: 'true' })}>
        {total > TASKS_SHOWN ? `See all ${count(total)}` : 'See the list'}
      </a>
    </>
  );
  return (
    <Panel title={`${plural(total, 'task needs', 'tasks need')} attention`} aside={all}>
      {!data && <Pending error={error} />}
      <ul class="inbox" aria-label="Tasks that need attention">
        {data?.map((task) => (
          <InboxRow key={task.id} task={task} />
        ))}
      </ul>
    </Panel>
  );
}
