import type { Command } from 'commander';
import { addExamples } from '../help.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { printList } from '../output/list.js';
import { present } from '../output/terminal.js';
import { agentPage, agentTable } from '../views/agent-tables.js';

const NO_AGENTS = 'no sidecar has connected; muster token create NAME --role agent prints the line that starts one';

export function define(command: Command): void {
  command.argument('[name]', 'show this sidecar in full');
  addHubFlags(command);
  addExamples(command, 'muster agents', 'muster agents mini-1');
  command.action((name: string | undefined, options: HubOptions) =>
    withHub(options, async (client) => {
      if (name === undefined) await printList(client.agents(), options, agentTable, NO_AGENTS);
      else present(options, await client.agent(name), agentPage);
    }),
  );
}
