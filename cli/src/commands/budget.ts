import { type Command, Option } from 'commander';
import type { Batch, Budget, Client } from '../../../shared/client/index.js';
import { positiveInteger, toDollars } from '../flag-values.js';
import { addExamples } from '../help.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { resolveBatch, resolveTask } from '../hub-access/ids.js';
import { requireNewHub } from '../hub-access/old-hub.js';
import { note, present } from '../output/terminal.js';
import { oneLine } from '../output/text.js';
import { NO_LIMIT, toCap } from '../task-input/batch-flags.js';
import { capNotes, capText, overrideText, spendText } from '../views/budget-text.js';
import { cost, dollars, shortId } from '../views/values.js';

interface Options extends HubOptions {
  monthly?: boolean;
  batch?: string;
  task?: string;
  generation?: number;
  note?: string;
}

const AS_SET = 'default';

function changeMonth(client: Client, amount: string): Promise<Budget> {
  if (amount === AS_SET) return client.resetBudget();
  return client.setBudget(amount === NO_LIMIT ? null : toDollars(amount, [NO_LIMIT, AS_SET]));
}

async function ofMonth(client: Client, amount: string | undefined, options: Options): Promise<void> {
  const budget = await (amount === undefined ? client.budget() : changeMonth(client, amount));
  present(options, budget, () => spendText(budget));
  const override = overrideText(budget);
  if (override) note(override);
  if (budget.at_hard_limit) note('the limit is reached, so tasks for coding agents wait');
  if (amount !== undefined) return;
  for await (const { details, message, suggested_action } of client.issues()) {
    if (details.batch_id !== undefined) note(`${message}. ${suggested_action}`);
  }
}

function changeCap(client: Client, id: string, amount: string): Promise<Batch> {
  return client.updateBatch(id, { max_cost_usd: toCap(amount) ?? null });
}

async function ofBatch(client: Client, id: string, amount: string | undefined, options: Options): Promise<void> {
  const batch = await (amount === undefined ? client.batch(id) : changeCap(client, id, amount));
  present(options, batch, () =>
    oneLine(`${batch.name ?? shortId(id)}: ${capText(batch) ?? `${cost(batch.usage) ?? 'no cost'}, with no cap`}`),
  );
  for (const line of capNotes(batch)) note(line);
  if (amount !== undefined && batch.counts.queued > 0 && (await client.budget()).at_hard_limit) {
    note("this month's limit is reached too, so tasks for coding agents still wait; see muster budget");
  }
}

async function ofTask(client: Client, id: string, cost_usd: number, options: Options): Promise<void> {
  const task = await client.correctCost(id, { cost_usd, generation: options.generation, note: options.note });
  const attempt = `attempt ${options.generation ?? 1} of ${shortId(id)}`;
  present(options, task, () => `${attempt} now counts as ${dollars(cost_usd)}, and the task as ${cost(task.usage)}`);
}

export function define(command: Command): void {
  command
    .argument('[usd]', 'the new amount; with none, nothing changes')
    .addOption(
      new Option(
        '--monthly',
        `the month's limit; "${NO_LIMIT}" lifts it, and "${AS_SET}" goes back to the hub's setting`,
      ).conflicts(['batch', 'task']),
    )
    .addOption(new Option('--batch <batch>', `a batch's cap; "${NO_LIMIT}" lifts it`).conflicts('task'))
    .option('--task <id>', 'correct a cost that its runner misreported')
    .option('--generation <n>', 'with --task: the attempt, if it has had several', positiveInteger)
    .option('--note <text>', 'with --task: why, for its history');
  addHubFlags(command);
  addExamples(
    command,
    'muster budget',
    'muster budget --batch friday 60',
    'muster budget --monthly 500',
    'muster budget --task 7f3a9c21 0.42 --note "It reported cents"',
  );
  command.action((amount: string | undefined, options: Options) => {
    const { monthly, batch, task } = options;
    if (task === undefined && (options.generation ?? options.note) !== undefined)
      command.error('--generation and --note need --task');
    if (task !== undefined && amount === undefined) command.error('give what the attempt really cost, after the task');
    if (amount !== undefined && !monthly && (batch ?? task) === undefined) {
      command.error('say what the amount is for: --monthly, --batch or --task');
    }
    return withHub(options, async (client) => {
      if (amount !== undefined) await requireNewHub(client, 'a change of budget');
      if (task !== undefined)
        await ofTask(client, await resolveTask(client, task), toDollars(amount as string), options);
      else if (batch !== undefined) await ofBatch(client, await resolveBatch(client, batch), amount, options);
      else await ofMonth(client, amount, options);
    });
  });
}
