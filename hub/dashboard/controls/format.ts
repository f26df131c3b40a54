import { formatDuration } from '../../../shared/src/duration.js';
import type { Usage } from '../../../shared/src/result.js';
import type { Task } from '../../../shared/src/task.js';
import type { Command } from '../../../shared/src/task-spec.js';

export const NONE = '–';
const TITLE_CHARS = 200;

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

export function cost({ cost_usd, cost_complete }: Usage): string {
  if (cost_usd === null) return NONE;
  return (cost_complete === false ? '≥ ' : '') + dollars(cost_usd);
}

export function duration(ms: number | null): string {
  if (ms === null) return NONE;
  if (ms >= 1_000 && ms < 60_000) return `${Number((ms / 1_000).toFixed(ms < 10_000 ? 1 : 0))}s`;
  return formatDuration(ms, 2).replace(/([a-z])(\d)/, '$1 $2');
}

/** `dead_letter` as `Dead letter`. */
export function words(code: string): string {
  return code.charAt(0).toUpperCase() + code.slice(1).replaceAll('_', ' ');
}

/** The end of an id is its random part. */
export function shortId(id: string): string {
  return id.slice(-8);
}

export function commandLine(command: Command): string {
  if (typeof command === 'string') return command;
  return command.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(' ');
}

export function titleOf({ spec }: Task): string {
  const text = spec.name ?? (spec.command === undefined ? spec.prompt : commandLine(spec.command)) ?? '';
  return text.trim().slice(0, TITLE_CHARS).split('\n')[0] || `Task for ${runnersOf(spec.runner)}`;
}

export function runnersOf(runner: string | string[]): string {
  return [runner].flat().join(', ');
}
