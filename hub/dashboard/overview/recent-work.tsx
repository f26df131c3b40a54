import type { VNode } from 'preact';
import type { Batch, Task } from '../../../shared/client/index.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { href, taskHref } from '../app/route.js';
import { cost, count, plural } from '../controls/format.js';
import { Empty, Panel, Pending } from '../controls/layout.js';
import { StatusBar } from '../controls/status.js';
import { Ago } from '../controls/time.js';
import { useQuery } from '../live/query.js';
import { batchName } from '../tasks/batch-summary.js';

const BATCHES_SHOWN = 5;

function BatchRow({ batch }: { batch: Batch }): VNode {
  return (
    <li class="line">
      <a class="clip" href={href('/tasks', { batch_id: batch.id })}>
        {batchName(batch)}
      </a>
      <span class="muted">
        {count(batch.counts.completed)} of {count(batch.total)} completed ·{' '}
        {batch.attention > 0 && (
          <>
            <a href={href('/tasks', { batch_id: batch.id, attention: 'true' })}>
              {plural(batch.attention, 'needs', 'need')} attention
            </a>{' '}
            ·{' '}
          </>
        )}
        <Ago time={batch.created_at} />
      </span>
      <StatusBar counts={batch.counts} />
      <span class="number muted">{cost(batch.usage)}</span>
    </li>
  );
}

export function RecentWork({
  oldestWaiting,
  readySince,
}: {
  oldestWaiting: Task | null;
  readySince: string | null;
}): VNode {
  const { data, error } = useQuery('batches', (client) => client.batches().all(BATCHES_SHOWN));
  return (
    <div class="stack">
      <Panel title="Recent batches">
        {!data && <Pending error={error} />}
        {data?.length === 0 && (
          <Empty title="No batches yet">
            <p>
              Submit many tasks as one with <code>muster submit -f batch.yaml</code>, and follow them here.
            </p>
          </Empty>
        )}
        <ul>
          {data?.map((batch) => (
            <BatchRow key={batch.id} batch={batch} />
          ))}
        </ul>
      </Panel>
      {oldestWaiting && (
        <Panel
          title="Waiting longest"
          aside={
            <span class="muted">
              ready <Ago time={readySince ?? oldestWaiting.created_at} />
            </span>
          }
        >
          <div class="padded">
            <a class="clip" href={taskHref(oldestWaiting.id)}>
              {taskTitle(oldestWaiting.spec)}
            </a>
            <p class="muted">{oldestWaiting.waiting?.message}</p>
          </div>
        </Panel>
      )}
    </div>
  );
}
