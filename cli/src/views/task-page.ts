import { assessmentText, correctionText } from '../../../shared/client/attempt-text.js';
import type { Attempt, Task, TaskMessage } from '../../../shared/client/index.js';
import { isAsking } from '../../../shared/client/questions.js';
import {
  abridged,
  baselineText,
  explainAttention,
  failureOf,
  hasEarlierResult,
  offlineText,
  resultUpToCancel,
  reviewText,
} from '../../../shared/client/result-text.js';
import { asideTitle } from '../../../shared/client/saved-work.js';
import { commandText } from '../../../shared/src/shell.js';
import { listOf } from '../../../shared/src/task-rules.js';
import type { Command } from '../../../shared/src/task-spec.js';
import { facts, section, table } from '../output/table.js';
import { oneLine } from '../output/text.js';
import { reasonLines } from './attention-list.js';
import { checkpointText } from './checkpoint-text.js';
import { messageLines, questionLines } from './dialogue-lines.js';
import { head, tail } from './excerpt.js';
import { landingFacts } from './landing-lines.js';
import { changeLines, checkLines } from './result-lines.js';
import { threadLines } from './thread-lines.js';
import { ago, cost, elapsed, repositoryText, shortId, statusStyle, tokens } from './values.js';

function commandLine(command: Command | undefined): string | undefined {
  return command && commandText(command);
}

function attemptTable(attempts: readonly Attempt[]): string[] {
  if (attempts.length === 0) return [];
  const outcomeOf = ({ outcome, phase, stale, question_id, paused, escalated }: Attempt): string => {
    if (paused) return 'paused for the cap';
    if (escalated) return 'ran out as simple';
    if (question_id) return `asked question ${question_id}`;
    return (outcome ?? `open${phase ? ` (${phase})` : ''}`) + (stale ? ' (stale)' : '');
  };
  return table(attempts, [
    { title: '#', text: ({ generation }) => generation },
    { title: 'SIDECAR', text: ({ agent }) => agent },
    { title: 'RUNNER', text: ({ runner }) => runner },
    { title: 'OUTCOME', text: outcomeOf },
    { title: 'TIME', text: ({ started_at, finished_at }) => elapsed(started_at, finished_at) },
    {
      title: 'COST',
      text: (attempt) => [cost(attempt.usage), correctionText(attempt)].filter(Boolean).join(', ') || undefined,
    },
    { title: 'FAILURE', text: ({ failure }) => failure?.code },
    { title: 'SANDBOX', text: ({ sandbox }) => (sandbox ? 'yes' : 'no') },
  ]);
}

function asideLines(taskId: string, attempt: Attempt | undefined): string[] {
  const asides = attempt?.checkpoint?.work?.asides ?? [];
  if (!attempt || asides.length === 0) return [];
  const lines = head(asides.map((aside) => oneLine(asideTitle(aside))).join('\n'));
  return [...lines, `To get it: muster fetch ${shortId(taskId)} --generation ${attempt.generation}`];
}

function waitingText(task: Task): string | null {
  if (isAsking(task)) return `question: with no answer by ${task.question_expires_at}, it uses its own judgement`;
  return task.waiting && `${task.waiting.reason}: ${task.waiting.message}`;
}

/** `related` is the work of a landing, or the latest landing of any other task. */
export function taskPage(
  task: Task,
  attempts: readonly Attempt[],
  thread: readonly Task[],
  related?: Task,
  dialogue: readonly TaskMessage[] = [],
): string[] {
  const { spec, review, usage } = task;
  const cutShort = resultUpToCancel(task, attempts);
  const result = cutShort ?? task.result;
  const failure = failureOf(task);
  const labels = Object.entries(spec.labels ?? {}).map(([name, value]) => `${name}:${value}`);
  const saved = attempts.findLast(({ checkpoint }) => checkpoint);
  const explained = explainAttention(task).map(({ message }) => message);
  const otherWarnings = result?.warnings.filter(({ message }) => !explained.includes(message)) ?? [];
  // A failure has a section of its own, and a warning is given only once, so in full.
  const reasons = reasonLines(task, (message) => (message === failure?.message ? abridged(message) : message));
  const data = result?.data ?? undefined;
  return [
    ...facts([
      ['Task', task.id],
      ['Name', spec.name],
      ['Status', task.status, statusStyle(task)],
      ['Review', review && `${reviewText(review)} (${ago(review.at)})`],
      ...landingFacts(task, related),
      ['Waiting', waitingText(task)],
      ['Offline', offlineText(task), 'yellow'],
      ['Runner', task.runner ?? listOf(spec.runner).join(', ')],
      ['Model', spec.model],
      ['Tier', assessmentText(task)],
      ['Sidecar', task.agent],
      ['Batch', task.batch_id],
      ['Follows', spec.follow_up_of],
      ['Starts from', spec.starts_from?.join(', ')],
      ['Needs', spec.depends_on?.join(', ')],
      ['Labels', labels.join(', ')],
      ['Repository', repositoryText(spec)],
      ['Base commit', result?.base_commit ?? saved?.checkpoint?.work?.base_commit],
      ['Checkpoint', saved?.checkpoint && checkpointText(saved.checkpoint)],
      ['Branch', result?.branch],
      ['Submitted', `${task.created_at} (${ago(task.created_at)}) by ${task.submitted_by}`],
      ['Time', elapsed(task.started_at, task.finished_at)],
      ['Timeout', spec.timeout],
      ['Retries', `${task.retry_count} of ${spec.max_retries}`],
      ['Result', cutShort && 'what follows is as far as its last attempt came'],
      ['Result', !cutShort && hasEarlierResult(task) && 'what follows is from an earlier attempt'],
      ['Checks', result?.verification && baselineText(result.verification)],
      ['Iterations', (result?.iterations ?? 0) > 1 && result?.iterations],
      ['Exit code', result?.exit_code],
      ['Tokens', tokens(usage)],
      ['Cost', cost(usage)],
    ]),
    ...(isAsking(task) ? section('Question', questionLines(task)) : section('Needs attention', reasons)),
    ...section('Thread', threadLines(thread)),
    ...section('Command', head(commandLine(spec.command))),
    ...section('Prompt', head(spec.prompt)),
    ...section('Messages', messageLines(dialogue.filter(({ id }) => id !== task.question_id))),
    ...section('Attempts', attemptTable(attempts)),
    ...section('Failure', failure ? head(`${failure.code}: ${failure.message}`) : []),
    ...section(
      'Warnings',
      otherWarnings.map(({ code, message }) => oneLine(`${code}: ${message}`)),
    ),
    ...section('Set aside', asideLines(task.id, saved)),
    ...section('Changes', changeLines(result?.changes)),
    ...section('Of those, its own', changeLines(result?.own_changes)),
    ...section('Checks', checkLines(result)),
    ...section('Output', tail(result?.output)),
    ...section('Data', head(JSON.stringify(data, null, 2))),
  ];
}
