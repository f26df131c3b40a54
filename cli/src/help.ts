import type { Command } from 'commander';

export function addExamples(command: Command, ...examples: string[]): void {
  const title = examples.length === 1 ? 'Example' : 'Examples';
  command.addHelpText('after', `\n${title}:\n${examples.map((example) => `  ${example}`).join('\n')}`);
}

export const TASK_ID_HELP = "a task's id, a unique part of it, its name, or last";
export const BATCH_HELP = 'a batch, by its name or a unique part of its id';
