import type { AttemptContext } from '../../../shared/src/messages.js';
import type { CheckResult } from '../../../shared/src/result.js';
import type { TaskSpec } from '../../../shared/src/task-spec.js';
import { lastBytes } from '../output/text-tail.js';
import type { Abilities } from '../runners/runner.js';
import { askingNote, NO_MORE_QUESTIONS, wholeDialogue } from './dialogue-notes.js';
import { recallNote } from './recall-note.js';
import type { WorkingFolder } from './working-folder.js';

/** What to say to a runner that starts afresh, and what to say to an agent that remembers the task. */
export interface Prompts {
  prompt: string;
  resumePrompt: string;
}

/** All failing checks share this, so that a long log does not crowd out the task. */
const FEEDBACK_BYTES = 32 * 1024;
const EARLIER_BYTES = 64 * 1024;
const CARRY_ON = 'The changes made so far are already in the working folder. Carry on from them: do not start over.';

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

function earlierExchange({ prompt, output, messages = [] }: NonNullable<AttemptContext['followed']>): string {
  return withNote(
    'This follows up on an earlier task.',
    `The earlier request:\n${prompt}`,
    wholeDialogue(messages, 'While that was worked on, this was said:'),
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

/** Where a task's messages stand as an attempt begins. */
export interface DialogueStart {
  mayAsk: boolean;
  /** The session that it carries on holds some. */
  hasHeard: boolean;
  /** It has yet to hear what became of a question. */
  awaitsAnswer: boolean;
  /** As the runner sees it. */
  resultFile(): string;
}

function questionsNote(task: TaskSpec, abilities: Abilities, dialogue: DialogueStart): string | undefined {
  if (task.wait_for_answer === undefined) return undefined;
  if (!dialogue.mayAsk) return NO_MORE_QUESTIONS;
  if (!abilities.readsOnlyPrompt) return undefined;
  return askingNote(abilities.takesTools ? undefined : dialogue.resultFile());
}

/** The first prompts of an attempt. A task with no history gets its own prompt, byte for byte. */
export function openingPrompts(
  task: TaskSpec,
  abilities: Abilities,
  context: AttemptContext | undefined,
  folder: WorkingFolder,
  dialogue: DialogueStart,
): Prompts {
  const asked = task.prompt ?? '';
  if (!abilities.takesPrompts) return { prompt: asked, resumePrompt: asked };
  const taskFile = abilities.readsOnlyPrompt && taskFileNote(task, context);
  const previous = context?.previous;
  const ending =
    previous?.reason === 'partial_pass' ? 'ended before it was done' : `was interrupted (${previous?.reason})`;
  const hasAsked = previous?.reason === 'question';
  const interruption = previous?.kind === 'interrupted' && !hasAsked && `An earlier attempt at this task ${ending}.`;
  const { notes = [] } = folder;
  const carried = folder.hasEarlierChanges && CARRY_ON;
  const followed = context?.followed && earlierExchange(context.followed);
  const recalled = recallNote(context?.recalled);
  const questions = questionsNote(task, abilities, dialogue);
  // The task is said again after the messages, and must not seem to take them back.
  const reminder = !hasAsked && withNote(asked, taskFile, dialogue.hasHeard && 'What you were told later still holds.');
  const lostQuestion =
    interruption &&
    dialogue.mayAsk &&
    !dialogue.awaitsAnswer &&
    'If you had just asked a question, it was lost. Ask it again.';
  return {
    prompt: withNote(followed, asked, recalled, taskFile, questions, carried && interruption, carried, ...notes),
    resumePrompt: withNote(
      reminder,
      recalled,
      questions,
      interruption,
      lostQuestion,
      folderNote(folder),
      carried,
      ...notes,
    ),
  };
}

/** For a run that only has a message to act on. The message itself is added as the run begins. */
export function steeredPrompts({ prompt }: Prompts): Prompts {
  return { prompt: prompt.includes(CARRY_ON) ? prompt : withNote(prompt, CARRY_ON), resumePrompt: '' };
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
    'These checks failed on your work, as the working folder now has it. Fix the cause, so that they pass.',
    ...failed.map((check) => describeFailure(check, share, failedBefore(check))),
  );
  return { prompt: withNote(opening.prompt, note), resumePrompt: note };
}
