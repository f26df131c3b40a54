import { messageOf } from '../../../shared/src/problem.js';
import type { Usage } from '../../../shared/src/result.js';
import type { Attempt } from '../attempt/attempt.js';
import type { Resources } from './resources.js';

/** A batch that had no cap may have been given one since, which is not worth a long wait. */
const PATIENCE_MS = { withCap: 30_000, withoutCap: 2_000 };
/** Of the time that the attempt has left, so that the wait never turns into a timeout. */
const SHARE_OF_TIME_LEFT = 0.5;

/**
 * Why the attempt must not begin another iteration, if it must not. It asks, since word from the hub could come too
 * late. Under a cap, no answer counts as a no.
 */
export async function whyPause(
  attempt: Attempt,
  { hub, host }: Pick<Resources, 'hub' | 'host'>,
  usage: Usage | undefined,
): Promise<string | undefined> {
  const { assignment } = attempt;
  const hasCap = assignment.batch_has_cap;
  if (hasCap === undefined || (!hasCap && attempt.isHubAway)) return undefined;
  const asking = new AbortController();
  const waitMs = Math.min(PATIENCE_MS[hasCap ? 'withCap' : 'withoutCap'], attempt.leftMs * SHARE_OF_TIME_LEFT);
  const timer = host.clock.after(waitMs, () => asking.abort());
  attempt.onStop(() => asking.abort());
  try {
    return (await hub.isAtCap(assignment, usage, asking.signal))
      ? 'Its batch has reached its "max_cost_usd"'
      : undefined;
  } catch (error) {
    return hasCap ? `It is not known whether its batch has money left, since ${messageOf(error)}` : undefined;
  } finally {
    timer.cancel();
  }
}
