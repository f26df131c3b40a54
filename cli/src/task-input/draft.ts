// From the flags and the file to a submission, for `submit` and for a schedule.
import type { TaskInput } from '../../../shared/client/index.js';
import { type SurroundingOptions, Surroundings } from '../project/surroundings.js';
import { openTaskFile } from '../task-file/open.js';
import type { Submission, TaskFile } from '../task-file/submission.js';
import { type BatchOptions, batchFields, requireFittingFlags } from './batch-flags.js';
import { requireWholeTask } from './from-flags.js';

interface Draft {
  file: TaskFile | undefined;
  surroundings: Surroundings;
  /** `flags` are the fields, with their links resolved if there is a hub to ask. */
  submissionWith(flags: TaskInput): Submission;
}

export async function readDraft(fields: TaskInput, options: SurroundingOptions & BatchOptions): Promise<Draft> {
  const file = options.file === undefined ? undefined : await openTaskFile(options.file, fields.prompt);
  const surroundings = await Surroundings.find(options, fields);
  const complete = surroundings.knowsRepo ? surroundings.complete.bind(surroundings) : undefined;
  const submissionWith = (flags: TaskInput): Submission => {
    const fromFile = file?.submission({ task: flags, batch: batchFields(options), complete });
    const submission = fromFile ?? { task: surroundings.completeAlone(flags) };
    if (!file && submission.task) requireWholeTask(submission.task);
    return requireFittingFlags(submission, flags, options);
  };
  return { file, surroundings, submissionWith };
}
