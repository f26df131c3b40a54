import type { Batch, Budget } from '../../../shared/client/index.js';
import { counted } from '../output/text.js';
import { ago, cost, dollars, shortId } from './values.js';

export function spendText({ period, consumed_usd, cost_complete, limit_usd, percent_consumed }: Budget): string {
  const limit =
    limit_usd === null ? 'with no limit' : `of ${dollars(limit_usd)} (${Math.floor(percent_consumed ?? 100)}%)`;
  return `${dollars(consumed_usd)}${cost_complete === false ? '+' : ''} in ${period}, ${limit}`;
}

export function overrideText({ override }: Budget): string | undefined {
  if (!override) return undefined;
  const { by, at, setting_usd } = override;
  const setting = setting_usd === null ? 'is not set' : `is ${setting_usd}`;
  return `${by} set this ${ago(at)}. It overrides the hub's monthly_budget_usd, which ${setting}, also after a restart; muster budget --monthly default undoes that`;
}

/** Nothing for a batch with no cap, as all are on a hub of the first release. */
export function capText({ usage, max_cost_usd }: Batch): string | undefined {
  return max_cost_usd ? `${cost(usage) ?? dollars(0)} of its cap of ${dollars(max_cost_usd)}` : undefined;
}

/** What its cap asks of a person. */
export function capNotes({ id, at_cap, counts, max_cost_usd, unpriced_runners }: Batch): string[] {
  const waiting = counted(counts.queued, 'task waits', 'tasks wait');
  return [
    at_cap && `the batch is at its cap, so ${waiting}; raise it with muster budget --batch ${shortId(id)} USD`,
    max_cost_usd &&
      unpriced_runners &&
      `the cap does not count ${unpriced_runners.join(', ')}, which reported no cost; give it "prices" in its sidecar's settings`,
  ].filter((line) => typeof line === 'string');
}
