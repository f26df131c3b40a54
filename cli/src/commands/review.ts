import { type Command, Option } from 'commander';
import { withCellsTogether } from '../../../shared/client/cells.js';
import type { Client, Task } from '../../../shared/client/index.js';
import { type AskingTask, askingTasks, isAsking } from '../../../shared/client/questions.js';
import { LIMITS } from '../../../shared/src/limits.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { EXIT } from '../exit-status.js';
import { addExamples, BATCH_HELP, TASK_ID_HELP } from '../help.js';
import { changeTasks } from '../hub-access/change-tasks.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { resolveTasks } from '../hub-access/ids.js';
import { requireNewHub } from '../hub-access/old-hub.js';
import { addFilterFlags, type FilterOptions, filterOf } from '../hub-access/task-filter.js';
import { table } from '../output/table.js';
import { isLive, note, print, printJson } from '../output/terminal.js';
import { counted } from '../output/text.js';
import { Keyboard } from '../review/keyboard.js';
import { Screen } from '../review/screen.js';
import { Walk } from '../review/walk.js';
import { TASKS_EXPLAINED } from '../views/attention-list.js';
import { attentionTable } from '../views/task-table.js';
import { shortId } from '../views/values.js';
import { sayLandingsGoOn, watchLandings } from '../watching/landings.js';
import { isStuck, noteQuestion } from '../watching/waiting-notes.js';

interface Options extends HubOptions, FilterOptions {
  accept?: boolean;
  reject?: boolean;
  note?: string;
}

const STOP_SIGNALS = ['SIGTERM', 'SIGINT', 'SIGHUP'];

function printOutcomes(tasks: readonly Task[], { outcomes, drafts, landings }: Walk): void {
  const settled = tasks.filter(({ id }) => outcomes.has(id));
  if (settled.length > 0) {
    print(
      table(settled, [
        { title: 'ID', text: ({ id }) => shortId(id) },
        { title: 'OUTCOME', text: ({ id }) => outcomes.get(id) },
        { title: 'TASK', text: ({ spec }) => taskTitle(spec), maxWidth: 80 },
      ]),
    );
  }
  for (const [subject, text] of drafts) if (text.trim()) note(`not sent (${subject}): ${text}`);
  if (settled.length < tasks.length) note(`${counted(tasks.length - settled.length, 'task')} left to review`);
  if (landings.length === 0 && [...outcomes.values()].some((outcome) => outcome.startsWith('followed')))
    note('"last" now means your newest follow-up');
  const accepted = settled.find(({ id, result }) => outcomes.get(id) === 'accepted' && result?.changes?.files);
  if (accepted)
    note(`to take accepted work, such as ${shortId(accepted.id)}, use muster land, or muster apply in its repository`);
}

function noteQuestions(asking: readonly AskingTask[]): void {
  for (const task of asking.slice(0, TASKS_EXPLAINED)) noteQuestion(task);
  const more = asking.length - TASKS_EXPLAINED;
  if (more > 0)
    note(`${counted(more, 'more task waits', 'more tasks wait')}; see muster ls --attention --status queued`);
}

async function goThrough(client: Client, tasks: readonly Task[], asking: readonly AskingTask[]): Promise<void> {
  const { role } = await client.whoami();
  const screen = new Screen(process.stdout);
  const interrupt = (): never => {
    finish();
    sayLandingsGoOn(walk.landings);
    process.exit(EXIT.interrupted);
  };
  const keyboard = new Keyboard(process.stdin, interrupt);
  const walk = new Walk(client, role, tasks, screen, keyboard, asking.length);
  function finish(): void {
    keyboard.close();
    screen.close();
    printOutcomes(tasks, walk);
    noteQuestions(asking);
  }
  for (const signal of STOP_SIGNALS) process.once(signal, interrupt);
  await walk.run().finally(finish);
  for (const signal of STOP_SIGNALS) process.off(signal, interrupt);
  await watchLandings(client, walk.landings, { givesUpOn: isStuck });
}

async function findTasks(client: Client, given: readonly string[], options: Options): Promise<Task[]> {
  if (given.length > 0) return Promise.all((await resolveTasks(client, given)).map((id) => client.task(id)));
  const filter = await filterOf(client, options);
  const asking = await askingTasks(client, { ...filter, with_follow_ups: true }, LIMITS.pageItems);
  const tasks = withCellsTogether(await client.toReview(filter).all(LIMITS.pageItems));
  if (tasks.length === LIMITS.pageItems) note(`these are the first ${LIMITS.pageItems}; there may be more`);
  return [...asking, ...tasks];
}

export function define(command: Command): void {
  command
    .argument('[id...]', `${TASK_ID_HELP}; by default all that awaits review`)
    .addOption(new Option('--accept', 'the result will do').conflicts('reject'))
    .option('--reject', 'the result will not do, and what it cost counts as waste')
    .option('--note <text>', 'why; it is kept with the verdict')
    .option('--batch <batch>', BATCH_HELP);
  addFilterFlags(command);
  addHubFlags(command);
  command.addHelpText(
    'after',
    `
With no verdict it goes through what needs attention, and then the work that has no verdict, by keyboard.
Without a terminal or an id it lists those. A verdict needs the role maintain or admin, and a retry voids it.
It also prints the questions that wait, which muster tell answers.`,
  );
  addExamples(
    command,
    'muster review',
    'muster review --batch friday',
    'muster review 5e1f09c2 77d0a3b8 --accept',
    'muster review last --reject --note "removed the test"',
  );
  command.action((given: string[], options: Options) => {
    const { accept, reject, batch, runner, agent, label, failureCode, search } = options;
    const hasTerminal = process.stdin.isTTY && isLive(process.stdout) && !options.json;
    const hasVerdict = accept || reject;
    if (hasVerdict && given.length === 0) command.error('say which tasks the verdict is for');
    if (!hasVerdict && (options.note !== undefined || (given.length > 0 && !hasTerminal))) {
      command.error('give --accept or --reject');
    }
    if (given.length > 0 && (batch ?? runner ?? agent ?? label ?? failureCode ?? search) !== undefined) {
      command.error('give either tasks or filters');
    }
    return withHub(options, async (client) => {
      await requireNewHub(client, 'verdicts');
      if (hasVerdict) {
        const verdict = accept ? 'accepted' : 'rejected';
        const review = (id: string): Promise<Task> => client.review(id, { verdict, note: options.note });
        return changeTasks(client, review, given, options, ({ landed }) =>
          landed && reject ? `rejected, but it stays on ${landed.branch} until you revert ${landed.commit}` : verdict,
        );
      }
      const found = await findTasks(client, given, options);
      if (found.length === 0 && !options.json) return note('nothing awaits review');
      // A question takes an answer, and no verdict.
      const asking = found.filter(isAsking);
      const tasks = found.filter((task) => !isAsking(task));
      if (hasTerminal && tasks.length > 0) return goThrough(client, tasks, asking);
      if (options.json) printJson(tasks);
      else if (tasks.length > 0) {
        print(attentionTable(tasks));
        note('on a terminal this goes through them; here, use muster review ID --accept or --reject');
      }
      noteQuestions(asking);
    });
  });
}
