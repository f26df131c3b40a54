import type { Command } from 'commander';
import { defineAgentAction } from '../hub-access/agent-action.js';

export function define(command: Command): void {
  defineAgentAction(
    command,
    (client, name) => client.resumeAgent(name),
    ({ name, status }) => `${name} is no longer drained, and is ${status}`,
  );
}
