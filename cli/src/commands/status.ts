import type { Command } from 'commander';
import { addExamples } from '../help.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { present } from '../output/terminal.js';
import { statusPage } from '../views/status-page.js';

export function define(command: Command): void {
  addHubFlags(command);
  addExamples(command, 'muster status');
  command.action((options: HubOptions) =>
    withHub(options, async (client) =>
      present(options, await client.dashboard(), (all) => statusPage(client.hub, all)),
    ),
  );
}
