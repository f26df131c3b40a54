import type { AttemptContext } from '../../../shared/src/messages.js';
import type { CheckResult } from '../../../shared/src/result.js';
import type { TaskSpec } from '../../../shared/src/task-spec.js';
import { lastBytes } from '../output/text-tail.js';
import type { Abilities } from '../runners/runner.js';
import type { WorkingFolder } from './working-folder.js';

/** What to say to a runner that starts afresh, and what to say to an agent that remembers the task. */
export interface Prompts {
  prompt: string;
  resumePrompt: string;
}

/** All failing checks share this, so that a long log does not crowd out the task. */
const FEEDBACK_BYTES = 32 * 1024;
const EARLIER_BYTES = 64 * 1024;

export function withNote(...parts: (string | false | null | undefined)[]): string {
  return parts.filter(Boolean).join('\n\n');
}

function taskFileNote(task: TaskSpec, context: AttemptContext | undefined): string | undefined {
  const keys = [
    task.input !== undefined && 'its input under "input"',
    // A follow-up is told the earlier answer outright.
    context?.dependencies.some(({ id }) => id !== task.follow_up_of || task.depends_on?.includes(id)) &&
      'the results of the tasks that it depends on under "dependencies"',
  ].filter(Boolean);
  if (keys.length === 0) return undefined;
  return `The environment variable MUSTER_TASK_FILE names a JSON file that describes this task, with ${keys.join(', and ')}.`;
}

function earlierExchange({ prompt, output }: { prompt: string; output: string }): string {
  return withNote(
    'This follows up on an earlier task.',
    `The earlier request:\n${prompt}`,
    `The earlier answer:\n${lastBytes(output, EARLIER_BYTES)}`,
    'The new request:',
  );
}

/** A resumed session remembers the folder of an earlier attempt. */
function folderNote({ path, kind }: WorkingFolder): string | undefined {
  if (kind === 'shared') return undefined;
  if (kind === 'empty') return 'The working folder is a new, empty one.';
  return `The working folder is now ${path}, a new checkout. Files that git ignores were not carried over.`;
}

/** The first prompts of an attempt. A task with no history gets its own prompt, byte for byte. */
export function openingPrompts(
  task: TaskSpec,
  abilities: Abilities,
  context: AttemptContext | undefined,
  folder: WorkingFolder,
): Prompts {
  const asked = task.prompt ?? '';
  if (!abilities.takesPrompts) return { prompt: asked, resumePrompt: asked };
  const taskFile = abilities.readsOnlyPrompt && taskFileNote(task, context);
  const previous = context?.previous;
  const ending =
    previous?.reason === 'partial_pass' ? 'ended before it was done' : `was interrupted (${previous?.reason})`;
  const interruption = previous?.kind === 'interrupted' && `An earlier attempt at this task ${ending}.`;
  const { notes = [] } = folder;
  const carried =
    folder.hasEarlierChanges &&
    'The changes made so far are already in the working folder. Carry on from them: do not start over.';
  const followed = context?.followed && earlierExchange(context.followed);
  return {
    prompt: withNote(followed, asked, taskFile, carried && interruption, carried, ...notes),
    resumePrompt: withNote(asked, taskFile, interruption, folderNote(folder), carried, ...notes),
  };
}

function describeFailure(
  { command, guard, exit_code, output }: CheckResult,
  bytes: number,
  failedBefore: boolean,
): string {
  if (guard) return `The check ${command}:\n${lastBytes(output, bytes)}`;
  const history = failedBefore ? '; it failed before your work too' : '';
  return `$ ${command}\n${lastBytes(output, bytes).trimEnd()}\n(exit code ${exit_code ?? 'none'}${history})`;
}

export function feedbackPrompts(
  opening: Prompts,
  failed: readonly CheckResult[],
  failedBefore: (check: CheckResult) => boolean,
): Prompts {
  const share = Math.floor(FEEDBACK_BYTES / failed.length);
  const note = withNote(
    'These checks failed on your work, which is still in the working folder. Fix the cause, so that they pass.',
    ...failed.map((check) => describeFailure(check, share, failedBefore(check))),
  );
  return { prompt: withNote(opening.prompt, note), resumePrompt: note };
}
