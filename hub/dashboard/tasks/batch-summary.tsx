import type { VNode } from 'preact';
import type { Batch } from '../../../shared/client/index.js';
import { TASK_STATUSES } from '../../../shared/src/statuses.js';
import { href } from '../app/route.js';
import { Action } from '../controls/action.js';
import { cost, count, duration, plural, shortId, words } from '../controls/format.js';
import { Facts, Panel, Pending } from '../controls/layout.js';
import { RetryAction } from '../controls/retry-action.js';
import { Mark, StatusBar, Tag } from '../controls/status.js';
import { Ago } from '../controls/time.js';
import { useQuery } from '../live/query.js';

export function batchName(batch: Batch): string {
  return batch.name ?? `Batch ${shortId(batch.id)}`;
}

function BatchActions({ batch: { id, counts } }: { batch: Batch }): VNode {
  const unfinished = counts.queued + counts.assigned + counts.running;
  const unsuccessful = counts.partial_pass + counts.failed + counts.dead_letter + counts.cancelled;
  return (
    <>
      {unsuccessful > 0 && (
        <RetryAction
          label="Retry batch"
          question={`Run again the ${plural(unsuccessful, 'task')} that ended without completing?`}
          run={(client, options) => client.retryBatch(id, options)}
          done="They are queued again"
        />
      )}
      {unfinished > 0 && (
        <Action
          label="Cancel batch"
          needs="submit"
          confirm={`Cancel ${plural(unfinished, 'unfinished task')}? Finished results stay.`}
          run={(client) => client.cancelBatch(id)}
          done="The batch is cancelled"
        />
      )}
    </>
  );
}

export function BatchSummary({ id }: { id: string }): VNode {
  const { data: batch, error } = useQuery(id, (client) => client.batch(id));
  if (!batch) return <Pending error={error} />;
  const title = (
    <>
      {batchName(batch)}
      <Tag tone={batch.status === 'running' ? 'busy' : 'quiet'}>{words(batch.status)}</Tag>
      {batch.timed_out && <Tag tone="bad">Timed out</Tag>}
    </>
  );
  return (
    <Panel title={title} aside={<BatchActions batch={batch} />}>
      <div class="padded stack">
        <StatusBar counts={batch.counts} />
        <div class="actions">
          {TASK_STATUSES.filter((status) => batch.counts[status] > 0).map((status) => (
            <a key={status} class="button" href={href('/tasks', { batch_id: id, status })}>
              <Mark state={status} />
              {count(batch.counts[status])} {words(status).toLowerCase()}
            </a>
          ))}
        </div>
      </div>
      <Facts
        facts={{
          Tasks: count(batch.total),
          Submitted: (
            <>
              <Ago time={batch.created_at} /> by {batch.submitted_by}
            </>
          ),
          Elapsed: duration(batch.duration_ms),
          'Run time': duration(batch.run_time_ms),
          Cost: cost(batch.usage),
          Retries: count(batch.retries),
          Fallbacks: count(batch.fallbacks),
          'Stopped early': count(batch.early_terminations),
          'At once': batch.max_concurrent,
          Timeout: batch.timeout,
        }}
      />
    </Panel>
  );
}
