import type { Command } from 'commander';
import { addExamples } from '../help.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { present } from '../output/terminal.js';

const ACTIONS = [
  ['pause', 'Assign no more tasks. Running ones go on, and submissions are still taken.'],
  ['resume', 'Assign tasks again.'],
] as const;

export function define(command: Command): void {
  addExamples(command, 'muster queue pause');
  for (const [verb, description] of ACTIONS) {
    const action = command.command(verb).description(description);
    addHubFlags(action);
    addExamples(action, `muster queue ${verb}`);
    action.action((options: HubOptions) =>
      withHub(options, async (client) =>
        present(
          options,
          await client[`${verb}Queue`](),
          ({ paused }) => `the queue is ${paused ? 'paused' : 'running'}`,
        ),
      ),
    );
  }
}
