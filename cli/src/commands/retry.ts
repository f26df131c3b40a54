import type { Command } from 'commander';
import type { Batch, Client, RetryChoices, RetryOutcome, TaskStatus } from '../../../shared/client/index.js';
import { UserError } from '../../../shared/src/problem.js';
import { RETRIABLE_STATUSES } from '../../../shared/src/retry.js';
import { retryOptionsSchema } from '../../../shared/src/task-spec.js';
import { check } from '../../../shared/src/validation.js';
import { EXIT } from '../exit-status.js';
import { collectList, requireTasksOrBatch } from '../flag-values.js';
import { addExamples, BATCH_HELP, TASK_ID_HELP } from '../help.js';
import { batchLine, changeTasks } from '../hub-access/change-tasks.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { resolveBatch, resolveTasks } from '../hub-access/ids.js';
import { isOldHub } from '../hub-access/old-hub.js';
import { addFilterFlags, type FilterOptions, filterOf } from '../hub-access/task-filter.js';
import { note, present } from '../output/terminal.js';
import { counted, oneLine } from '../output/text.js';
import { toNumber } from '../task-input/field-flags.js';
import { refuse } from '../task-input/from-flags.js';

const TASKS_NAMED = 20;

interface Options extends HubOptions, FilterOptions {
  deadLetters?: boolean;
  status?: TaskStatus[];
  dependents?: boolean;
  fresh?: boolean;
  timeout?: string;
  maxIterations?: string;
  maxCostUsd?: string;
}

function changesOf({ fresh, timeout, maxIterations, maxCostUsd, dependents }: Options): RetryChoices {
  const checked = check(retryOptionsSchema, {
    ...(fresh && { fresh }),
    ...(timeout !== undefined && { timeout }),
    ...(maxIterations !== undefined && { max_iterations: toNumber(maxIterations, '--max-iterations') }),
    ...(maxCostUsd !== undefined && { max_cost_usd: toNumber(maxCostUsd, '--max-cost-usd') }),
  });
  return checked.errors ? refuse(checked.errors) : { ...checked.value, ...(dependents && { dependents }) };
}

function hasFilter({ status, runner, agent, label, failureCode, search }: Options): boolean {
  return (status ?? runner ?? agent ?? label ?? failureCode ?? search) !== undefined;
}

/** Asked first, since a retry under the old limits would spend money to fail in the same way. */
async function refuseOldHub(client: Client, changes: RetryChoices, options: Options): Promise<void> {
  const needs = Object.keys(changes).map((field) => `--${field.replaceAll('_', '-')}`);
  if (!options.deadLetters && hasFilter(options)) needs.push('a filter on a batch');
  if (needs.length === 0 || !(await isOldHub(client))) return;
  throw new UserError(
    `this hub is too old for ${needs.join(' and ')}, so nothing was retried; upgrade it, or submit the task again`,
  );
}

function someIds(ids: readonly string[]): string {
  return ids.slice(0, TASKS_NAMED).join(' ') + (ids.length > TASKS_NAMED ? ' and more' : '');
}

function tellOutcome(outcome: Partial<RetryOutcome>): void {
  const { refused = 0, refusals = [], passed_over, passed_over_ids = [], dependents_left } = outcome;
  for (const refusal of refusals) note(refusal);
  if (refusals.length > 0) process.exitCode = EXIT.failed;
  if (refused > refusals.length) note(`${counted(refused - refusals.length, 'more task')} could not be queued`);
  if (passed_over) {
    const advice = 'a task with a verdict is retried only by its id';
    note(`${counted(passed_over, 'task')} passed over, since ${advice}: ${someIds(passed_over_ids)}`);
  }
  if (dependents_left) {
    const advice = 'see muster ls --failure-code dependency_failed, or give --dependents next time';
    note(`still cancelled: ${counted(dependents_left, 'dependent task')}; ${advice}`);
  }
}

async function mentionDependents(client: Client, ids: string[]): Promise<void> {
  const advice = 'retry them too, or give --dependents next time';
  for (const id of ids) {
    // The retry is done, so a hub that is too old for this list must not make it look failed.
    const listing = client.cancelledDependents(id);
    const left = await listing.all(TASKS_NAMED + 1).catch(() => []);
    if (left.length === 0) continue;
    const named = someIds(left.map((dependent) => dependent.id));
    note(`these depend on ${id} and are still cancelled: ${named}; ${advice}`);
  }
}

/** In one call, since a dependent may need several of them. */
async function retryWithDependents(
  client: Client,
  ids: string[],
  changes: RetryChoices,
  options: Options,
): Promise<void> {
  const outcome = await client.retryTasks(ids, changes);
  for (const id of ids.filter((each) => !outcome.refused_ids?.includes(each))) {
    present(options, await client.task(id), ({ status }) => oneLine(`${id} ${status}`));
  }
  tellOutcome(outcome);
}

async function retryBatch(
  client: Client,
  id: string,
  changes: RetryChoices,
  options: Options,
): Promise<Batch & Partial<RetryOutcome>> {
  if (!hasFilter(options)) return client.retryBatch(id, changes);
  const filter = { ...(await filterOf(client, { ...options, batch: id })), status: options.status };
  const outcome = await client.retryTasks(filter, changes);
  return { ...(await client.batch(id)), ...outcome };
}

async function retry(client: Client, ids: string[], changes: RetryChoices, options: Options): Promise<void> {
  await refuseOldHub(client, changes, options);
  if (options.deadLetters) {
    const outcome = await client.retryDeadLetters(await filterOf(client, options), changes);
    const noun = changes.dependents ? 'task' : 'dead letter';
    present(options, outcome, ({ retried }) => `${counted(retried, noun)} queued again`);
    tellOutcome(outcome);
  } else if (options.batch !== undefined) {
    const answer = await retryBatch(client, await resolveBatch(client, options.batch), changes, options);
    present(options, answer, batchLine);
    if (answer.retried !== undefined) note(`${counted(answer.retried, 'task')} queued again`);
    tellOutcome(answer);
  } else if (changes.dependents) {
    await retryWithDependents(client, await resolveTasks(client, ids), changes, options);
  } else {
    const whole = await resolveTasks(client, ids);
    await changeTasks(client, (id) => client.retry(id, changes), whole, options);
    await mentionDependents(client, whole);
  }
}

export function define(command: Command): void {
  command
    .argument('[id...]', TASK_ID_HELP)
    .option('--batch <batch>', BATCH_HELP)
    .option('--dead-letters', 'every dead letter that passes the filters')
    .option('--dependents', 'also the tasks that were cancelled because they depend on these');
  command
    .optionsGroup('Changes to each task:')
    .option('--fresh', 'start again, and not from the work of earlier attempts')
    .option('--timeout <duration>', 'a new deadline for each attempt')
    .option('--max-iterations <n>', 'a new limit on the rounds of running and verifying')
    .option('--max-cost-usd <usd>', 'a new limit on the cost of all attempts, the earlier ones included');
  command
    .optionsGroup('Filters for --batch and --dead-letters:')
    .option('--status <a,b>', `of a batch, only ${RETRIABLE_STATUSES.join(', ')}`, collectList);
  addFilterFlags(command);
  addHubFlags(command);
  addExamples(
    command,
    'muster retry 5e1f09c2 --max-cost-usd 10',
    'muster retry --batch friday --status failed,dead_letter --dependents',
    'muster retry --dead-letters --failure-code timeout --timeout 2h',
  );
  command.action((ids: string[], options: Options) => {
    const { deadLetters, status, batch } = options;
    if (deadLetters && ids.length > 0) command.error('give a task id or --dead-letters, not both');
    if (deadLetters && status) command.error('give --status or --dead-letters, not both');
    if (status?.length === 0 || status?.some((each) => !RETRIABLE_STATUSES.includes(each))) {
      command.error(`--status must be one of ${RETRIABLE_STATUSES.join(', ')}`);
    }
    if (!deadLetters) {
      if (batch === undefined && hasFilter(options)) command.error('a filter needs --dead-letters or --batch');
      requireTasksOrBatch(command, ids, batch);
    }
    const changes = changesOf(options);
    return withHub(options, (client) => retry(client, ids, changes, options));
  });
}
