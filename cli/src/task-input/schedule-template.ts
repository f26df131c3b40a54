// The task or the batch of a schedule, from the flags and the files that `submit` takes.
import type { Command } from 'commander';
import { type BatchTask, type Client, HubError, type TaskInput } from '../../../shared/client/index.js';
import type { ScheduleTemplate } from '../../../shared/src/schedule.js';
import { PROJECT_FILE } from '../../../shared/src/statuses.js';
import { dollars } from '../../../shared/src/usage.js';
import { UsageError } from '../exit-status.js';
import { note } from '../output/terminal.js';
import type { SurroundingOptions } from '../project/surroundings.js';
import { overlay } from '../task-file/overlay.js';
import { type Submission, tasksOf } from '../task-file/submission.js';
import { addBatchFlags, type BatchOptions, batchFields, requireFittingFlags } from './batch-flags.js';
import { readDraft } from './draft.js';
import { addTaskFlags } from './from-flags.js';
import { withLinksResolved } from './links.js';
import { THIS_REPO } from './local-paths.js';
import { refuseWhatNeedsTheFile } from './stored-rows.js';

export type TemplateOptions = SurroundingOptions & BatchOptions;

/** The hub refuses them, and says why. */
const FLAGS_FOR_ONE_RUN = ['--run-at', '--idempotency-key'];

export function addTemplateFlags(command: Command): void {
  command
    .argument('[words...]')
    .option('-f, --file <path>', 'a task, a list or a batch, as for "muster submit"; it is read now')
    .option('--no-project', `ignore the repository's ${PROJECT_FILE}`);
  addBatchFlags(command);
  addTaskFlags(command);
  for (const option of command.options) if (FLAGS_FOR_ONE_RUN.includes(option.long ?? '')) option.hideHelp();
}

export function givesTemplate(fields: TaskInput, options: TemplateOptions): boolean {
  return options.file !== undefined || Object.keys({ ...fields, ...batchFields(options) }).length > 0;
}

/** Makes a new template, and hands it to `send`. The faults that the hub finds in a file name their lines. */
export async function sendTemplate<Answer>(
  client: Client,
  fields: TaskInput,
  options: TemplateOptions,
  send: (template: ScheduleTemplate) => Promise<Answer>,
): Promise<Answer> {
  const { file, surroundings, submissionWith } = await readDraft(fields, options);
  const submission = submissionWith(await withLinksResolved(client, fields));
  const { task, batch } = submission;
  await surroundings.prepare(client, tasksOf(submission));
  return send({ task, batch }).catch((error: unknown) => {
    const errors = (error instanceof HubError && error.problem?.errors) || [];
    const inTemplate = /^(task|batch)(\.|$)/;
    if (!file || errors.length === 0 || !errors.every(({ path }) => inTemplate.test(path))) throw error;
    throw file.explain(errors.map(({ path, message }) => ({ path: path.replace(inTemplate, ''), message })));
  });
}

function amended<Task extends BatchTask>(task: Task, flags: TaskInput, defaults?: BatchTask): Task {
  const changed = overlay(task, flags, defaults);
  if (changed.workspace?.repo === THIS_REPO) throw new UsageError('the task has no workspace; give --repo too');
  return changed;
}

/** The stored template, with the flags laid over it as over a file. Its hidden variables stay hidden, and so are kept. */
export async function amendedTemplate(
  client: Client,
  schedule: string,
  fields: TaskInput,
  options: TemplateOptions,
): Promise<ScheduleTemplate> {
  const { task, batch } = await client.schedules.get(schedule);
  const flags = await withLinksResolved(client, fields);
  if (flags.prompt?.trim() === '') throw new UsageError('the new prompt is empty');
  if (!batch) return requireFittingFlags({ task: amended(task ?? {}, flags) }, flags, options);
  const { name = batch.name, ...ofTasks } = flags;
  const tasks = batch.tasks.map((each) => amended(each, ofTasks, batch.defaults));
  refuseWhatNeedsTheFile(batch, tasks, ofTasks);
  return requireFittingFlags(
    { batch: { ...batch, ...batchFields(options), name, tasks } } as Submission,
    flags,
    options,
  );
}

/** A cap is often given as a flag, and a new file must not lift it unnoticed. */
export async function keepingCap(
  client: Client,
  schedule: string,
  template: ScheduleTemplate,
  options: TemplateOptions,
): Promise<ScheduleTemplate> {
  const { batch } = template;
  if (batch?.max_cost_usd !== undefined || options.batchMaxCostUsd !== undefined) return template;
  const max_cost_usd = (await client.schedules.get(schedule)).batch?.max_cost_usd;
  if (max_cost_usd === undefined) return template;
  const cap = `the cap of ${dollars(max_cost_usd)}`;
  note(batch ? `${cap} stays; --batch-max-cost-usd none lifts it` : `${cap} goes, since a single task has none`);
  return batch ? { batch: { ...batch, max_cost_usd } } : template;
}
