import type { Command } from 'commander';
import { type Client, HubError } from '../../../shared/client/index.js';
import { planBatch } from '../../../shared/src/batch-plan.js';
import { linkedTasks } from '../../../shared/src/chains.js';
import { addExamples } from '../help.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { note, present } from '../output/terminal.js';
import { counted } from '../output/text.js';
import { addSurroundingFlags, type SurroundingOptions } from '../project/surroundings.js';
import { type Submission, tasksOf } from '../task-file/submission.js';
import { addBatchFlags, type BatchOptions } from '../task-input/batch-flags.js';
import { readDraft } from '../task-input/draft.js';
import { addTaskFlags, fieldsFromFlags } from '../task-input/from-flags.js';
import { withLinksResolved } from '../task-input/links.js';
import { planTable } from '../views/plan-table.js';
import { addWaitFlag, type HandInOptions, handInBatch, handInTask } from '../watching/hand-in.js';

interface Options extends BatchOptions, HubOptions, HandInOptions, SurroundingOptions {
  file?: string;
  dryRun?: boolean;
}

function showPlan({ task, batch }: Submission, options: Options): void {
  // Its links have been checked, so each that is no name stands for a task on the hub.
  const plan = batch ? planBatch(batch, () => true) : [{ index: 0, input: task, needs: [] }];
  present(options, batch ?? task, () => planTable(plan));
  const stored = task
    ? linkedTasks(task)
    : plan.flatMap(({ needs }) => needs.filter(({ task }) => typeof task === 'string'));
  const unchecked = stored.length > 0 ? '; only the hub can check the tasks that are given by id' : '';
  note(`${counted(plan.length, 'valid task')}; nothing was submitted${unchecked}`);
}

export function define(command: Command): void {
  command
    .usage('[options] -- <command...> | [options] <prompt> | [options] -f <file>')
    .argument('[words...]')
    .option(
      '-f, --file <path>',
      'tasks in YAML, JSON, JSON Lines, CSV or TSV, or a .txt with a prompt on each line; - is standard input',
      (path, earlier) => (earlier === undefined ? path : command.error('--file is given more than once')),
    )
    .option('--dry-run', 'check everything and show the tasks in order, without a hub');
  addBatchFlags(command);
  addWaitFlag(command);
  addTaskFlags(command);
  addSurroundingFlags(command);
  addHubFlags(command);
  command.addHelpText(
    'after',
    "\nA flag beats the file, in each of its tasks. --name and --idempotency-key are a batch's own.\n" +
      `With CSV or TSV, --prompt is a template, in which \${{ NAME }} stands for a row's cell in that column.`,
  );
  addExamples(
    command,
    'muster submit --priority 10 -- make release',
    'muster submit --runner codex --repo https://example.com/app.git "Upgrade the linter"',
    'muster submit -f friday.yaml --wait',
    `muster submit -f issues.csv --runner claude --prompt 'Fix \${{ Issue key }}: \${{ Summary }}'`,
  );
  command.action(async (words: string[], options: Options) => {
    if (options.file !== undefined && words.length > 0)
      command.error('--file takes one file, and no command or prompt beside it');
    if (options.file === '-' && command.getOptionValue('promptFile')?.includes('-'))
      command.error('--file and --prompt-file cannot both read standard input');
    const fields = await fieldsFromFlags(command, words);
    const { file, surroundings, submissionWith } = await readDraft(fields, options);
    if (options.dryRun) {
      const submission = submissionWith(fields);
      await surroundings.remarkOn(tasksOf(submission));
      return showPlan(submission, options);
    }

    const submit = async (client: Client): Promise<void> => {
      const submission = submissionWith(await withLinksResolved(client, fields));
      const { task, batch } = submission;
      await surroundings.prepare(client, tasksOf(submission));
      try {
        await (batch ? handInBatch(client, batch, options) : handInTask(client, task, options));
      } catch (error) {
        throw file && error instanceof HubError && error.problem?.errors ? file.explain(error.problem.errors) : error;
      }
    };
    await withHub(options, submit);
  });
}
