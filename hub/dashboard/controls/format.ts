import { formatDuration } from '../../../shared/src/duration.js';
import type { Usage } from '../../../shared/src/result.js';
import type { Task } from '../../../shared/src/task.js';
import { listOf } from '../../../shared/src/task-rules.js';

export const NONE = '–';

export function count(value: number): string {
  return value.toLocaleString('en-US');
}

export function plural(value: number, one: string, many: string = `${one}s`): string {
  return `${count(value)} ${value === 1 ? one : many}`;
}

export function dollars(usd: number): string {
  const maximumFractionDigits = usd > 0 && usd < 0.01 ? 4 : 2;
  return usd.toLocaleString('en-US', { style: 'currency', currency: 'USD', maximumFractionDigits });
}

/** A `+` marks a sum that lacks the cost of some attempts, as in the CLI. */
export function cost({ cost_usd, cost_complete }: Usage): string {
  if (cost_usd === null) return NONE;
  return dollars(cost_usd) + (cost_complete === false ? '+' : '');
}

export function duration(ms: number | null): string {
  if (ms === null) return NONE;
  if (ms >= 1_000 && ms < 60_000) return `${Number((ms / 1_000).toFixed(ms < 10_000 ? 1 : 0))}s`;
  return formatDuration(ms, 2).replace(/([a-z])(\d)/, '$1 $2');
}

export function dateTime(time: string | number): string {
  return new Date(time).toLocaleString([], { dateStyle: 'medium', timeStyle: 'medium' });
}

/** `dead_letter` as `Dead letter`. */
export function words(code: string): string {
  return code.charAt(0).toUpperCase() + code.slice(1).replaceAll('_', ' ');
}

export const NAMES_SHOWN = 4;

/** Such as `a, b, c, d and 2 more`. */
export function someOf(names: readonly string[], total: number = names.length): string {
  const shown = names.slice(0, NAMES_SHOWN);
  return shown.join(', ') + (total > shown.length ? ` and ${count(total - shown.length)} more` : '');
}

export function runnersOf({ runner, spec }: Task): string {
  return runner ?? listOf(spec.runner).join(', ');
}
