import { formatDuration, formatRoughly } from '../../../shared/src/duration.js';
import type { Activity } from './logbook.js';

const PHASES: Record<string, string> = {
  services: 'while it waited for its services',
  checkout: 'while it checked out the repository',
  setup: 'during setup',
  baseline: 'during the checks before the runner',
  run: 'while the runner ran',
  verify: 'during the checks',
};
const RAISE = 'Raise "timeout" if it needs longer.';
const MAY_HANG = 'If it waits for input or watches files, make it exit; many tools do so when CI=true is set.';

/** `now` is by the monotonic clock. */
export function timeoutMessage(timeoutMs: number, activity: Activity | undefined, now: number): string {
  const stopped = `The attempt was stopped at its deadline of ${formatDuration(timeoutMs)}`;
  if (!activity) return `${stopped}. ${RAISE}`;
  const { phase, iteration = 1, command } = activity;
  const round = iteration > 1 ? ` in iteration ${iteration}` : '';
  if (!command) return `${stopped}, ${PHASES[phase] ?? `during ${phase}`}${round}. ${RAISE}`;
  const what = `${phase === 'setup' ? 'setup command' : 'check'} "${command.text}"`;
  const ran = formatRoughly(now - command.since);
  return `${stopped}, when the ${what} had run for ${ran}${round}. ${MAY_HANG} ${RAISE}`;
}
