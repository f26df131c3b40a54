import type { Command } from 'commander';
import { defineAgentAction } from '../hub-access/agent-action.js';

export function define(command: Command): void {
  defineAgentAction(
    command,
    (client, name) => client.resetCircuits(name),
    ({ name }) => `the circuits of ${name} are closed`,
  );
}
