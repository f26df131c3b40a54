import type { Command } from 'commander';
import type { Client } from '../../../shared/client/index.js';
import { addExamples } from '../help.js';
import { present } from '../output/terminal.js';
import { oneLine } from '../output/text.js';
import { addHubFlags, type HubOptions, withHub } from './connect.js';

/** Makes `command` one that does something to a named agent, and says what came of it. */
export function defineAgentAction<T>(
  command: Command,
  act: (client: Client, name: string) => Promise<T>,
  describe: (outcome: T) => string,
): void {
  command.argument('<name>', "the sidecar's name");
  addHubFlags(command);
  addExamples(command, `muster ${command.name()} mini-1`);
  command.action((name: string, options: HubOptions) =>
    withHub(options, async (client) =>
      present(options, await act(client, name), (outcome) => oneLine(describe(outcome))),
    ),
  );
}
