import type { Task, TaskStatus, Usage } from '../../../shared/client/index.js';
import { formatDuration, formatRoughly } from '../../../shared/src/duration.js';
import type { Style } from '../output/terminal.js';

export { shortId } from '../../../shared/client/short-id.js';
export { statusCounts } from '../../../shared/src/statuses.js';
export { cost, dollars } from '../../../shared/src/usage.js';

const STATUS_STYLES: Partial<Record<TaskStatus, Style>> = {
  assigned: 'cyan',
  running: 'cyan',
  completed: 'green',
  partial_pass: 'yellow',
  failed: 'red',
  dead_letter: 'red',
  cancelled: 'dim',
};

/** A hub of the first release sends no `attention`. */
export function needsAttention({ attention }: Task): boolean {
  return attention?.length > 0;
}

/** Green and dim would say that all is well. */
export function statusStyle(task: Task): Style | undefined {
  const style = STATUS_STYLES[task.status];
  return needsAttention(task) && style !== 'red' ? 'yellow' : style;
}

export function repositoryText({ workspace, local_changes }: Task['spec']): string | undefined {
  if (!workspace) return undefined;
  const { repo, ref, submodules } = workspace;
  const extras = [submodules && 'submodules', local_changes && "the submitter's local changes"].filter(Boolean);
  return repo + (ref ? ` at ${ref}` : '') + (extras.length > 0 ? `, with ${extras.join(' and ')}` : '');
}

export function elapsed(start: string | null, end: string | null): string | undefined {
  return start ? formatRoughly((end ? Date.parse(end) : Date.now()) - Date.parse(start)) : undefined;
}

export function ago(time: string): string {
  return `${formatDuration(Math.floor((Date.now() - Date.parse(time)) / 1_000) * 1_000, 1)} ago`;
}

export function tokens({ input_tokens, cached_input_tokens, output_tokens }: Usage): string | undefined {
  if (input_tokens + output_tokens === 0) return undefined;
  return `${input_tokens} in (${cached_input_tokens} cached), ${output_tokens} out`;
}
