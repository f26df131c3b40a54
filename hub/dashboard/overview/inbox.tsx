import type { VNode } from 'preact';
import type { Task } from '../../../shared/client/index.js';
import { isAsking, needyTasks } from '../../../shared/client/questions.js';
import { abridged, changesText, explainAttention, listedChanges } from '../../../shared/client/result-text.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { href, taskHref } from '../app/route.js';
import { count, plural, words } from '../controls/format.js';
import { Panel, Pending } from '../controls/layout.js';
import { Mark, type State, toneOf } from '../controls/status.js';
import { Ago } from '../controls/time.js';
import { useQuery } from '../live/query.js';
import { useSession } from '../live/session.js';
import { plainText } from '../log/terminal-text.js';

const TASKS_SHOWN = 8;

function markOf(task: Task): State {
  if (isAsking(task)) return 'question';
  return toneOf(task.status) === 'bad' ? task.status : 'warning';
}

function InboxRow({ task }: { task: Task }): VNode {
  const { id, spec, finished_at } = task;
  const changes = listedChanges(task);
  const mayAnswer = useSession().may('submit');
  return (
    <li class="issue">
      <Mark state={markOf(task)} />
      <div>
        <a class="clip" href={taskHref(id)}>
          {taskTitle(spec)}
        </a>
        {explainAttention(task).map(({ reason, message }) => (
          <p key={reason} class="muted">
            <b>{words(reason)}.</b> {abridged(plainText(message))}
          </p>
        ))}
      </div>
      <div class="actions muted">
        {changes && <span>{changesText(changes)}</span>}
        {isAsking(task) && (
          <>
            <span>
              Goes on <Ago time={task.question_expires_at} units={2} />
            </span>
            {mayAnswer && <a href={taskHref(id)}>Answer</a>}
          </>
        )}
        {finished_at && <Ago time={finished_at} />}
      </div>
    </li>
  );
}

/** Some of the `total` tasks that need a person: the questions, and then the newest. */
export function Inbox({ total }: { total: number }): VNode {
  const { data, error } = useQuery('attention', (client) => needyTasks(client, {}, TASKS_SHOWN));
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
