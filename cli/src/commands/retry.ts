import type { Command } from 'commander';
import type { Client, RetryOptions } from '../../../shared/client/index.js';
import { UserError } from '../../../shared/src/problem.js';
import { retryOptionsSchema } from '../../../shared/src/task-spec.js';
import { check } from '../../../shared/src/validation.js';
import { requireTasksOrBatch } from '../flag-values.js';
import { addExamples, BATCH_HELP, TASK_ID_HELP } from '../help.js';
import { changeTasks, tellRefusals } from '../hub-access/change-tasks.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { isOldHub } from '../hub-access/old-hub.js';
import { addFilterFlags, type FilterOptions, filterOf } from '../hub-access/task-filter.js';
import { present } from '../output/terminal.js';
import { counted } from '../output/text.js';
import { toNumber } from '../task-input/field-flags.js';
import { refuse } from '../task-input/from-flags.js';

interface Options extends HubOptions, FilterOptions {
  deadLetters?: boolean;
  fresh?: boolean;
  timeout?: string;
  maxIterations?: string;
  maxCostUsd?: string;
}

function changesOf({ fresh, timeout, maxIterations, maxCostUsd }: Options): RetryOptions {
  const checked = check(retryOptionsSchema, {
    ...(fresh && { fresh }),
    ...(timeout !== undefined && { timeout }),
    ...(maxIterations !== undefined && { max_iterations: toNumber(maxIterations, '--max-iterations') }),
    ...(maxCostUsd !== undefined && { max_cost_usd: toNumber(maxCostUsd, '--max-cost-usd') }),
  });
  return checked.errors ? refuse(checked.errors) : checked.value;
}

async function retry(client: Client, ids: string[], changes: RetryOptions, options: Options): Promise<void> {
  const flags = Object.keys(changes).map((field) => `--${field.replaceAll('_', '-')}`);
  // Asked first, since a retry under the old limits would spend money to fail in the same way.
  if (flags.length > 0 && (await isOldHub(client))) {
    throw new UserError(
      `this hub is too old for ${flags.join(' and ')}, so nothing was retried; upgrade it, or submit the task again`,
    );
  }
  if (!options.deadLetters) {
    return changeTasks(
      client,
      { task: (id) => client.retry(id, changes), batch: (id) => client.retryBatch(id, changes) },
      ids,
      options,
    );
  }
  const answer = await client.retryDeadLetters(await filterOf(client, options), changes);
  present(options, answer, ({ retried }) => `${counted(retried, 'dead letter')} queued again`);
  tellRefusals(answer);
}

export function define(command: Command): void {
  command
    .argument('[id...]', TASK_ID_HELP)
    .option('--batch <batch>', BATCH_HELP)
    .option('--dead-letters', 'every dead letter that passes the filters');
  command
    .optionsGroup('Changes to each task:')
    .option('--fresh', 'start again, and not from the work of earlier attempts')
    .option('--timeout <duration>', 'a new deadline for each attempt')
    .option('--max-iterations <n>', 'a new limit on the rounds of running and verifying')
    .option('--max-cost-usd <usd>', 'a new limit on the cost of all attempts, the earlier ones included');
  addFilterFlags(command.optionsGroup('Filters for --dead-letters:'));
  addHubFlags(command);
  addExamples(
    command,
    'muster retry 5e1f09c2 --max-cost-usd 10',
    'muster retry --batch friday',
    'muster retry --dead-letters --failure-code timeout --timeout 2h',
  );
  command.action((ids: string[], options: Options) => {
    const { deadLetters, runner, agent, label, failureCode, search } = options;
    if (deadLetters && ids.length > 0) command.error('give a task id or --dead-letters, not both');
    if (!deadLetters) {
      if ((runner ?? agent ?? label ?? failureCode ?? search) !== undefined)
        command.error('a filter needs --dead-letters');
      requireTasksOrBatch(command, ids, options.batch);
    }
    const changes = changesOf(options);
    return withHub(options, (client) => retry(client, ids, changes, options));
  });
}
