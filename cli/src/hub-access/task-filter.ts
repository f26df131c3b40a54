import type { Command } from 'commander';
import type { Client, TaskFilter } from '../../../shared/client/index.js';
import { collect, splitLabel } from '../flag-values.js';
import { resolveBatch } from './ids.js';

export interface FilterOptions {
  batch?: string;
  runner?: string;
  agent?: string;
  label?: string[];
  failureCode?: string;
  search?: string;
}

export function addFilterFlags(command: Command): void {
  command
    .option('--runner <name>', 'only tasks of this runner')
    .option('--agent <name>', 'only tasks whose latest attempt was on this sidecar')
    .option('--label <name=value>', 'only tasks with this label; may be repeated', collect)
    .option('--failure-code <code>', 'only tasks whose latest failure has this code')
    .option('--search <text>', 'only tasks with this text in their name, prompt or command');
}

export async function filterOf(client: Client, options: FilterOptions): Promise<TaskFilter> {
  return {
    batch_id: options.batch === undefined ? undefined : await resolveBatch(client, options.batch),
    runner: options.runner,
    agent: options.agent,
    label: options.label?.map((label) => splitLabel(label).join(':')),
    failure_code: options.failureCode,
    q: options.search,
  };
}
