// What the tools say of a task. Every text and every list here has a bound.
import { isEnded, type Task } from '../client/index.js';
import {
  abridged,
  changesText,
  explainAttention,
  failureOf,
  hasEarlierResult,
  listedChanges,
  offlineText,
  verdictOf,
} from '../client/result-text.js';
import { commandText } from '../src/shell.js';
import { clipped } from './text-page.js';
import { callText } from './tool.js';

const LINE_LENGTH = 120;
const MESSAGE_LENGTH = 500;
const MOST_ITEMS = 8;
const MOST_PATHS = 20;

/** The first of `items`, and then how many more there are. */
function someOf<Item>(items: readonly Item[], show: (item: Item) => string, most = MOST_ITEMS): string[] | undefined {
  if (items.length === 0) return undefined;
  const more = items.length > most ? [`… [${items.length - most} more]`] : [];
  return [...items.slice(0, most).map(show), ...more];
}

/** For a list. */
export function briefFacts(task: Task): object {
  const { id, status, spec, waiting, review, attention } = task;
  const changes = listedChanges(task);
  return {
    id,
    status,
    title: clipped(spec.name ?? spec.prompt ?? commandText(spec.command ?? ''), LINE_LENGTH),
    runner: task.runner ?? undefined,
    submitted_by: task.submitted_by,
    created_at: task.created_at,
    waiting: waiting?.reason,
    question: task.question ? clipped(task.question, LINE_LENGTH) : undefined,
    question_id: task.question_id,
    failure: failureOf(task)?.code,
    // A hub of the first release sends no `attention`.
    attention: someOf(attention ?? [], (reason) => clipped(reason, LINE_LENGTH)),
    changes: changes && changesText(changes),
    verdict: review?.verdict,
  };
}

function resultFacts(task: Task): object {
  const { result } = task;
  if (!result || hasEarlierResult(task)) return {};
  return {
    exit_code: result.exit_code ?? undefined,
    checks: someOf(
      result.verification?.checks ?? [],
      (check) => `${verdictOf(check)}: ${clipped(check.command, LINE_LENGTH)}`,
    ),
    warnings: someOf(result.warnings, ({ code, message }) => abridged(`${code}: ${message}`)),
    changed_files: someOf(listedChanges(task)?.paths ?? [], (path) => clipped(path, LINE_LENGTH), MOST_PATHS),
    has_data: result.data === null || result.data === undefined ? undefined : true,
    branch: result.branch ? clipped(result.branch, MESSAGE_LENGTH) : undefined,
    pull_request: result.pull_request,
  };
}

function nextStep(task: Task): string | undefined {
  const { id, status, question, question_id } = task;
  if (question) return `It waits for an answer. Call ${callText('tell_task', { id, question_id, text: '…' })}`;
  if (!isEnded(status)) return `It has not ended. To wait for it, call ${callText('wait_for_task', { id })}`;
  if (task.result?.changes?.files && !hasEarlierResult(task))
    return `To read its changes, call ${callText('get_diff', { id })}`;
  return status === 'completed' ? undefined : `To see what happened, call ${callText('get_log', { id })}`;
}

export function taskFacts(task: Task): object {
  const { spec, waiting, usage } = task;
  const failure = failureOf(task);
  return {
    ...briefFacts(task),
    repo: spec.workspace?.repo,
    ref: spec.workspace?.ref,
    follow_up_of: spec.follow_up_of,
    attempt: task.assignment_generation || undefined,
    waiting: waiting ? `${waiting.reason}: ${clipped(waiting.message, MESSAGE_LENGTH)}` : offlineText(task),
    failure: failure ? `${failure.code}: ${abridged(failure.message)}` : undefined,
    attention: someOf(explainAttention(task), ({ reason, message }) => abridged(`${reason}: ${message}`)),
    question_expires_at: task.question_expires_at,
    ...resultFacts(task),
    cost_usd: usage.cost_usd ?? undefined,
    next: nextStep(task),
  };
}
