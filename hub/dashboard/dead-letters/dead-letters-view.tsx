import type { VNode } from 'preact';
import type { DeadLetterGroup } from '../../../shared/client/index.js';
import { href } from '../app/route.js';
import { count, plural } from '../controls/format.js';
import { Empty, PageHead, Panel, Pending } from '../controls/layout.js';
import { ANY_DEPENDENTS, RetryAction } from '../controls/retry-action.js';
import { Tag } from '../controls/status.js';
import { useQuery } from '../live/query.js';
import { RetryTask } from '../task/retry-task.js';
import { TaskTable } from '../tasks/task-table.js';

const TASKS_SHOWN = 10;

function RetryMany({ label, total, code }: { label: string; total: number; code?: string }): VNode {
  return (
    <RetryAction
      label={label}
      question={`Queue ${plural(total, 'task')} again, with all retries restored? Mend the cause first, or the same cost is spent again.`}
      dependents={{ label: ANY_DEPENDENTS, isChecked: true }}
      run={(client, choices) => client.retryDeadLetters({ failure_code: code }, choices)}
    />
  );
}

function Cause({ group }: { group: DeadLetterGroup }): VNode {
  // One that has a verdict is in no group.
  const filter = { status: 'dead_letter', failure_code: group.failure_code, attention: true } as const;
  const { data, error } = useQuery(group.failure_code, (client) =>
    client.tasks({ ...filter, brief: true }).all(TASKS_SHOWN),
  );
  const title = (
    <>
      <code>{group.failure_code}</code> <Tag tone="bad">{plural(group.count, 'task')}</Tag>
    </>
  );
  return (
    <Panel title={title} aside={<RetryMany label="Retry these" total={group.count} code={group.failure_code} />}>
      {data ? <TaskTable tasks={data} action={(task) => <RetryTask task={task} />} /> : <Pending error={error} />}
      {group.count > TASKS_SHOWN && (
        <div class="pager">
          <a href={href('/tasks', { ...filter, attention: 'true' })}>See all {count(group.count)}</a>
        </div>
      )}
    </Panel>
  );
}

export function DeadLettersView(): VNode {
  const { data: groups, error } = useQuery('causes', (client) => client.deadLetters().all());
  if (!groups) return <Pending error={error} />;
  const total = groups.reduce((sum, group) => sum + group.count, 0);
  return (
    <>
      <PageHead title="Dead letters">{total > 0 && <RetryMany label="Retry all" total={total} />}</PageHead>
      {total === 0 && (
        <div class="panel">
          <Empty title="No dead letters">
            <p>
              A task that uses up its retries waits here, under its cause, until you retry it or give it a verdict.
              Tasks that failed in a way that no retry would mend are under{' '}
              <a href={href('/tasks', { status: 'failed' })}>failed tasks</a>.
            </p>
          </Empty>
        </div>
      )}
      {groups.map((group) => (
        <Cause key={group.failure_code} group={group} />
      ))}
    </>
  );
}
