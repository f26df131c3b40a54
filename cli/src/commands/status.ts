import type { Command } from 'commander';
import { needyTasks } from '../../../shared/client/questions.js';
import { addExamples } from '../help.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { present } from '../output/terminal.js';
import { TASKS_EXPLAINED } from '../views/attention-list.js';
import { statusPage } from '../views/status-page.js';

export function define(command: Command): void {
  addHubFlags(command);
  addExamples(command, 'muster status');
  command.action((options: HubOptions) =>
    withHub(options, async (client) => {
      const dashboard = await client.dashboard();
      const hasNeedy = !options.json && dashboard.attention?.tasks > 0;
      const needy = hasNeedy ? await needyTasks(client, {}, TASKS_EXPLAINED) : [];
      present(options, dashboard, () => statusPage(client.hub, dashboard, needy));
    }),
  );
}
