import type { Command } from 'commander';
import { defineAgentAction } from '../hub-access/agent-action.js';
import { counted } from '../output/text.js';

export function define(command: Command): void {
  defineAgentAction(
    command,
    (client, name) => client.drainAgent(name),
    ({ name, running }) => `${name} takes no new work, and has ${counted(running, 'task')} to finish`,
  );
}
