import type { VNode } from 'preact';
import type { Batch } from '../../../shared/client/index.js';
import { shortId } from '../../../shared/client/short-id.js';
import { RETRIABLE_STATUSES } from '../../../shared/src/retry.js';
import { TASK_STATUSES, type TaskStatus } from '../../../shared/src/statuses.js';
import { href } from '../app/route.js';
import { Action } from '../controls/action.js';
import { AmountAction } from '../controls/amount-action.js';
import { cost, count, dollars, duration, plural, words } from '../controls/format.js';
import { Facts, Notice, Panel, Pending } from '../controls/layout.js';
import { ANY_DEPENDENTS, RetryAction } from '../controls/retry-action.js';
import { Mark, StatusBar, Tag } from '../controls/status.js';
import { Ago } from '../controls/time.js';
import { useQuery } from '../live/query.js';
import { OUTCOMES_TITLE, OutcomeTable } from '../overview/outcomes.js';

export function batchName(batch: Batch): string {
  return batch.name ?? `Batch ${shortId(batch.id)}`;
}

/** Such as `2 failed, 1 cancelled`. */
export function statusesText(countOf: (status: TaskStatus) => number): string {
  const present = RETRIABLE_STATUSES.filter((status) => countOf(status) > 0);
  return present.map((status) => `${count(countOf(status))} ${words(status).toLowerCase()}`).join(', ');
}

/** Under a filter, the list below offers to retry what it shows. */
function BatchActions({ batch, isFiltered }: { batch: Batch; isFiltered: boolean }): VNode {
  const { id, counts, max_cost_usd } = batch;
  const unfinished = counts.queued + counts.assigned + counts.running;
  const unsuccessful = statusesText((status) => counts[status]);
  const scope = isFiltered ? ' of the whole batch, whatever the filters show' : '';
  return (
    <>
      <a class="button" href={href('/review', { batch_id: id })}>
        Review batch
      </a>
      {unsuccessful && !isFiltered && (
        <RetryAction
          label="Retry batch"
          question={`Run again every task that ended without completing (${unsuccessful})? A task with a verdict is passed over.`}
          dependents={{ label: ANY_DEPENDENTS, isChecked: false }}
          run={(client, choices) => client.retryTasks({ batch_id: id }, choices)}
        />
      )}
      {(unfinished > 0 || max_cost_usd !== null) && (
        <AmountAction
          label={max_cost_usd === null ? 'Set cap' : 'Change cap'}
          needs="submit"
          question={`This batch has cost ${dollars(batch.usage.cost_usd ?? 0)}. At its cap, its tasks save their work and wait.`}
          field="Cap in dollars, with what is spent"
          present={max_cost_usd}
          whenEmpty="No cap"
          run={(client, usd) => client.updateBatch(id, { max_cost_usd: usd })}
          done="The cap is changed"
        />
      )}
      {unfinished > 0 && (
        <Action
          label="Cancel batch"
          needs="submit"
          confirm={`Cancel ${plural(unfinished, 'unfinished task')}${scope}? Finished results stay.`}
          run={(client) => client.cancelBatch(id)}
          done="The batch is cancelled"
        />
      )}
    </>
  );
}

export function BatchSummary({ id, isFiltered }: { id: string; isFiltered: boolean }): VNode {
  const { data: batch, error } = useQuery(id, (client) => client.batch(id));
  if (!batch) return <Pending error={error} />;
  const title = (
    <>
      {batchName(batch)}
      <Tag tone={batch.status === 'running' ? 'busy' : 'quiet'}>{words(batch.status)}</Tag>
      {batch.at_cap && <Tag tone="bad">At its cap</Tag>}
      {batch.timed_out && <Tag tone="bad">Timed out</Tag>}
    </>
  );
  return (
    <Panel title={title} aside={<BatchActions batch={batch} isFiltered={isFiltered} />}>
      <div class="padded stack">
        {batch.at_cap && (
          <Notice
            state="critical"
            title={`${plural(batch.counts.queued, 'task waits', 'tasks wait')} for a higher cap`}
          >
            <p>Work so far is saved, and the wait uses no retry.</p>
          </Notice>
        )}
        {batch.max_cost_usd !== null && batch.unpriced_runners && (
          <Notice state="warning" title="The cap does not count everything">
            <p>{batch.unpriced_runners.join(', ')} reported no cost.</p>
          </Notice>
        )}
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
          'Need attention': batch.attention > 0 && (
            <a href={href('/tasks', { batch_id: id, attention: 'true' })}>{count(batch.attention)}</a>
          ),
          Submitted: (
            <>
              <Ago time={batch.created_at} /> by {batch.submitted_by}
            </>
          ),
          Elapsed: duration(batch.duration_ms),
          'Run time': duration(batch.run_time_ms),
          Cost: cost(batch.usage),
          Cap: batch.max_cost_usd !== null && dollars(batch.max_cost_usd),
          Retries: count(batch.retries),
          Fallbacks: count(batch.fallbacks),
          'Stopped early': count(batch.early_terminations),
          'At once': batch.max_concurrent,
          Timeout: batch.timeout,
        }}
      />
      {batch.outcomes && batch.outcomes.by_model.length > 0 && (
        <section class="batch-outcomes">
          <h3>{OUTCOMES_TITLE}</h3>
          <OutcomeTable outcomes={batch.outcomes} />
        </section>
      )}
    </Panel>
  );
}
