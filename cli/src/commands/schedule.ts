import type { Command } from 'commander';
import { type Client, HubError, type Schedule, type TaskInput } from '../../../shared/client/index.js';
import { UserError } from '../../../shared/src/problem.js';
import type { ScheduleTemplate } from '../../../shared/src/schedule.js';
import { positiveInteger } from '../flag-values.js';
import { addExamples } from '../help.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { printList } from '../output/list.js';
import { note, present } from '../output/terminal.js';
import { oneLine } from '../output/text.js';
import { fieldsFromFlags } from '../task-input/from-flags.js';
import {
  addTemplateFlags,
  amendedTemplate,
  givesTemplate,
  keepingCap,
  sendTemplate,
  type TemplateOptions,
} from '../task-input/schedule-template.js';
import { scheduleFacts, schedulePage, scheduleTable } from '../views/schedule-page.js';
import { addWaitFlag, type HandInOptions } from '../watching/hand-in.js';
import { waitForBatch, waitForTasks } from '../watching/wait-for.js';
import { WaitingNotes } from '../watching/waiting-notes.js';

interface Options extends HubOptions, TemplateOptions {
  cron?: string;
  timezone?: string;
  overlap?: boolean;
  rename?: string;
  replace?: boolean;
}

const CRON_HELP = 'minute, hour, day, month and weekday, in quotes; six fields begin with the seconds';
const OVERLAP_HELP = 'start a run even while the last is unfinished';
const ADD_EXAMPLE = 'muster schedule add nightly --cron "30 2 * * *" --runner claude "Update the dependencies"';

function withSchedules<T>(options: HubOptions, work: (client: Client) => Promise<T>): Promise<T> {
  return withHub(options, work).catch((error: unknown) => {
    const isUnknown = error instanceof HubError && error.message.startsWith('there is no route');
    throw isUnknown ? new UserError('this hub is too old for schedules; upgrade it') : error;
  });
}

function onSchedule(command: Command, description: string): Command {
  return command.description(description).argument('<schedule>', 'its name or its id');
}

function readFields(command: Command, words: string[], { file }: Options): Promise<TaskInput> {
  if (file !== undefined && words.length > 0)
    command.error('--file takes one file, and no command or prompt beside it');
  return fieldsFromFlags(command, words);
}

function defineAdd(command: Command): void {
  command
    .description('Add a schedule. Its task is given as for "muster submit".')
    .usage('<name> --cron <text> [options] (<prompt> | -- <command...> | -f <file>)')
    .argument('<name>', 'letters, digits and "_.@-"')
    .requiredOption('--cron <text>', CRON_HELP)
    .option('--timezone <zone>', "such as Europe/Berlin or UTC (default: this machine's)")
    .option('--overlap', OVERLAP_HELP);
  addTemplateFlags(command);
  addHubFlags(command);
  addExamples(command, ADD_EXAMPLE, 'muster schedule add friday --cron "0 18 * * FRI" --timezone UTC -f friday.yaml');
  command.action(async (name: string, words: string[], options: Options & { cron: string }) => {
    const fields = await readFields(command, words, options);
    const { cron, overlap, timezone = Intl.DateTimeFormat().resolvedOptions().timeZone } = options;
    if (!timezone) command.error("this machine's time zone has no known name; give --timezone");
    const created = await withSchedules(options, (client) =>
      sendTemplate(client, fields, options, (template) =>
        client.schedules.create({ name, cron, timezone, overlap, ...template }),
      ),
    );
    present(options, created, scheduleFacts);
    if (options.timezone === undefined)
      note(`its time zone is ${timezone}, as on this machine; --timezone gives another`);
  });
}

function defineSet(command: Command): void {
  onSchedule(command, "Change a schedule, which then runs as your token. A task's flags change only those fields.")
    .option('--cron <text>', CRON_HELP)
    .option('--timezone <zone>', 'such as Europe/Berlin or UTC')
    .option('--overlap', OVERLAP_HELP)
    .option('--no-overlap', 'skip a run while the last is unfinished')
    .option('--rename <name>', 'a new name for the schedule')
    .option('--replace', 'make a new task from the flags, as --file does from a file');
  addTemplateFlags(command);
  addHubFlags(command);
  addExamples(
    command,
    'muster schedule set nightly --cron "0 4 * * *" --timeout 1h',
    'muster schedule set friday -f friday.yaml',
  );
  command.action(async (schedule: string, words: string[], options: Options) => {
    const fields = await readFields(command, words, options);
    const { cron, timezone, overlap, rename: name, replace, file } = options;
    const settings = { cron, timezone, overlap, name };
    const changesTemplate = replace || givesTemplate(fields, options);
    if (!changesTemplate && Object.values(settings).every((value) => value === undefined)) {
      command.error('say what to change, such as --cron, or a flag of the task');
    }
    const changed = await withSchedules(options, async (client) => {
      const send = (template: ScheduleTemplate): Promise<Schedule> =>
        client.schedules.change(schedule, { ...settings, ...template });
      if (replace || file !== undefined) {
        return sendTemplate(client, fields, options, async (made) =>
          send(await keepingCap(client, schedule, made, options)),
        );
      }
      return send(changesTemplate ? await amendedTemplate(client, schedule, fields, options) : {});
    });
    present(options, changed, scheduleFacts);
  });
}

function defineList(command: Command): void {
  addHubFlags(command.description('List schedules, with the next time and the last run of each.'));
  addExamples(command, 'muster schedule ls');
  command.action((options: HubOptions) =>
    withSchedules(options, (client) =>
      printList(client.schedules.list(), options, scheduleTable, 'there are no schedules'),
    ),
  );
}

function defineShow(command: Command): void {
  onSchedule(command, 'Show a schedule, with its task, its next times and its last runs.');
  addHubFlags(command.option('-n, --limit <n>', 'how many runs at most', positiveInteger, 10));
  addExamples(command, 'muster schedule show nightly');
  command.action((given: string, options: HubOptions & { limit: number }) =>
    withSchedules(options, async ({ schedules }) => {
      const schedule = await schedules.get(given);
      present(options, { ...schedule, last_runs: await schedules.runs(schedule.id).all(options.limit) }, schedulePage);
    }),
  );
}

function defineSwitch(parent: Command, action: 'pause' | 'resume', description: string): void {
  const command = onSchedule(parent.command(action), description);
  addHubFlags(command);
  addExamples(command, `muster schedule ${action} nightly`);
  command.action((schedule: string, options: HubOptions) =>
    withSchedules(options, async ({ schedules }) => present(options, await schedules[action](schedule), scheduleFacts)),
  );
}

function defineRun(command: Command): void {
  addWaitFlag(
    onSchedule(command, 'Run a schedule now, and print the id of its task or batch. Its times stay as they are.'),
  );
  addHubFlags(command);
  addExamples(command, 'muster schedule run nightly --wait');
  command.action((schedule: string, options: HubOptions & HandInOptions) =>
    withSchedules(options, async (client) => {
      const run = await client.schedules.run(schedule);
      const id = (run.task_id ?? run.batch_id) as string;
      if (!(options.json && options.wait)) present(options, run, () => oneLine(id));
      if (!options.wait) return;
      const waiting = { ...options, notes: new WaitingNotes() };
      await (run.task_id ? waitForTasks(client, [id], waiting) : waitForBatch(client, id, waiting));
    }),
  );
}

function defineRemove(command: Command): void {
  addHubFlags(onSchedule(command, 'Remove a schedule. The tasks that it has submitted go on.'));
  addExamples(command, 'muster schedule rm nightly');
  command.action((schedule: string, options: HubOptions) =>
    withSchedules(options, async ({ schedules }) => {
      await schedules.remove(schedule);
      present(options, { removed: schedule }, () => oneLine(`${schedule} removed`));
    }),
  );
}

export function define(command: Command): void {
  addExamples(command, ADD_EXAMPLE, 'muster schedule ls');
  defineAdd(command.command('add'));
  defineList(command.command('ls'));
  defineShow(command.command('show'));
  defineSet(command.command('set'));
  defineSwitch(command, 'pause', 'Pause a schedule. The times that pass are not made up.');
  defineSwitch(command, 'resume', 'Resume a schedule. If its token is no longer good, it runs as yours from now on.');
  defineRun(command.command('run'));
  defineRemove(command.command('rm'));
}
