import { shortId } from '../../../shared/client/short-id.js';
import type { Issue } from '../../../shared/src/operations.js';
import { dollars } from '../../../shared/src/usage.js';
import { escapesCap, holdsTasksBack, spentBy } from './cap.js';
import type { BatchRecord } from './model.js';

export function* capIssues(batch: BatchRecord): Generator<Omit<Issue, 'opened_at'>> {
  const { name, maxCostUsd = 0, unpricedRunners = [], counts } = batch.state;
  const id = shortId(batch.id);
  const title = `The batch ${name === null ? id : JSON.stringify(name)}`;
  const details = { batch_id: batch.id, consumed_usd: spentBy(batch), limit_usd: maxCostUsd };
  if (holdsTasksBack(batch)) {
    const waiting = counts.queued === 1 ? '1 task waits' : `${counts.queued} tasks wait`;
    yield {
      condition: 'batch_at_cap',
      severity: 'critical',
      message: `${title} has cost ${dollars(spentBy(batch))} of its ${dollars(maxCostUsd)}, so ${waiting}`,
      suggested_action: `Raise the cap with "muster budget --batch ${id} USD", or cancel the batch`,
      details,
    };
  }
  if (escapesCap(batch)) {
    yield {
      condition: 'batch_cost_unknown',
      severity: 'warning',
      message: `${title} may spend more than its cap, since ${unpricedRunners.join(', ')} reported no cost`,
      suggested_action: 'Give the runner "prices" on its sidecar, or have it report "cost_usd"',
      details: { ...details, runners: unpricedRunners },
    };
  }
}
