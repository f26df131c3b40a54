// Questions and messages. A message is stored before anything else happens, and every attempt can fetch all of them, so
// none is lost. Which are news to an agent is for its sidecar to tell, by the checkpoint that it starts from.
import type { MessageInput } from '../../../shared/src/dialogue.js';
import { formatDuration } from '../../../shared/src/duration.js';
import { LIMITS } from '../../../shared/src/limits.js';
import { Refusal } from '../../../shared/src/problem.js';
import type { AttemptReport } from '../../../shared/src/result.js';
import { isEnded, isFreeRunner } from '../../../shared/src/statuses.js';
import { raiseAttention } from './attention.js';
import type { Change } from './change.js';
import type { AttemptRecord, Dialogue, MessageRecord, TaskRecord } from './model.js';
import { sendTold } from './task-control.js';
import { readyIfDue, setStatus } from './transitions.js';

const EVENT_OF = { question: 'asked', answer: 'told', steer: 'told', no_answer: 'unanswered' } as const;

function addMessage(change: Change, task: TaskRecord, fields: Omit<MessageRecord, 'id' | 'at'>): MessageRecord {
  task.state.dialogue ??= { last: 0, lastTold: 0, heard: 0, questions: 0, steers: 0 };
  const { dialogue } = task.state;
  const message = { id: ++dialogue.last, ...fields, at: change.now };
  if (message.kind === 'question') dialogue.questions++;
  else dialogue.lastTold = message.id;
  if (message.kind === 'steer') dialogue.steers++;
  change.writes.taskMessages.push({ taskSeq: task.seq, message });
  change.taskEvent(task, EVENT_OF[message.kind], { message_id: message.id, by: message.by ?? undefined });
  return message;
}

const hasMissed = (dialogue: Dialogue | undefined, heard = 0): boolean => (dialogue?.lastTold ?? 0) > heard;

/** A sidecar keeps to the same bounds. One that does not has only handed its task back. */
export function questionIn({ terms, state }: TaskRecord, { outcome, question }: AttemptReport): string | undefined {
  const mayAsk = terms.answerWaitMs !== undefined && (state.dialogue?.questions ?? 0) < LIMITS.questions;
  return mayAsk && outcome === 'released' ? question : undefined;
}

/** `attempt` has been closed. A message that it had not heard yet may be the answer, so the task then goes on at once. */
export function awaitAnswer(change: Change, task: TaskRecord, attempt: AttemptRecord, text: string): void {
  const { state, terms } = task;
  const { id } = addMessage(change, task, { kind: 'question', text, by: null });
  attempt.questionId = id;
  setStatus(change, task, 'queued');
  state.failure = undefined;
  if (hasMissed(state.dialogue, state.dialogue?.heard)) {
    readyIfDue(change, task);
    return;
  }
  task.dueAt = change.now + (terms.answerWaitMs ?? 0);
  state.question = { id, text, expiresAt: task.dueAt };
  change.sweepBy(task.dueAt);
  raiseAttention(change, task);
}

function stopWaiting(change: Change, task: TaskRecord): void {
  setStatus(change, task, 'queued');
  readyIfDue(change, task);
}

export function giveUpOnAnswer(change: Change, task: TaskRecord, questionId: number): void {
  const text = `Nobody answered within ${formatDuration(task.terms.answerWaitMs ?? 0)}.`;
  addMessage(change, task, { kind: 'no_answer', text, by: null, question_id: questionId });
  stopWaiting(change, task);
}

/** The report that ends an attempt well has the last word on what was heard, whatever an earlier attempt had saved. */
export function settleHeard({ state: { dialogue } }: TaskRecord, { heard = 0 }: AttemptReport): void {
  if (dialogue) dialogue.heard = Math.min(heard, dialogue.last);
}

/** For the report of a success. */
export function withMissedWarning({ id, state }: TaskRecord, report: AttemptReport): AttemptReport {
  if (!hasMissed(state.dialogue, report.heard)) return report;
  const message = `A message came too late, and the work was done without it. To pass it on, use "muster follow-up ${id}".`;
  const warnings = [...(report.result?.warnings ?? []), { code: 'message_missed', message }];
  return { ...report, result: { ...report.result, warnings } };
}

/** For a checkpoint that a later attempt may start from. */
export function takeHeard(change: Change, task: TaskRecord, attempt: AttemptRecord, heard: number): void {
  const { dialogue } = task.state;
  if (!dialogue || heard <= dialogue.heard || heard > dialogue.last) return;
  dialogue.heard = heard;
  change.writes.tasks.add(task);
  if (heard >= (attempt.told ?? 0)) attempt.told = undefined;
}

const liveAttempt = ({ fleet }: Change, { id }: TaskRecord): AttemptRecord | undefined =>
  fleet.attemptsOf(id).find(({ cancelReason }) => !cancelReason);

function whyNoMessage(change: Change, task: TaskRecord, questionId: number | undefined): string | undefined {
  const { id, status, state, terms } = task;
  if (state.lands) return `Task ${id} is a landing, and has no agent to tell`;
  if (isEnded(status)) {
    return `The message came too late: task ${id} has ended as ${status}. To go on from its work, use "muster follow-up ${id}"`;
  }
  if (state.question) {
    const isOther = questionId !== state.question.id;
    return isOther ? `Task ${id} now waits for an answer to question ${state.question.id}. Read that first` : undefined;
  }
  if (isFreeRunner(terms.stages[0]?.[0])) {
    return `Task ${id} is a plain command. It takes a message only while it waits for an answer`;
  }
  if (questionId === undefined && (state.dialogue?.steers ?? 0) >= LIMITS.steers) {
    return `Task ${id} has had ${LIMITS.steers} messages, which is the limit`;
  }
  const attempt = liveAttempt(change, task);
  if (!attempt || change.fleet.agentOf(attempt).capabilities?.includes('messages')) return undefined;
  return `Task ${id} runs on ${attempt.agent}, which is too old to take messages. Upgrade it, or follow the task up when it has ended`;
}

/** The answer that a question has already, if it is this one again. */
function repeatedAnswer(
  task: TaskRecord,
  input: MessageInput,
  all: readonly MessageRecord[],
): MessageRecord | undefined {
  const { question_id: id, text } = input;
  if (!id) return undefined;
  if (!all.some((each) => each.id === id && each.kind === 'question')) {
    throw new Refusal('not_found', `Task ${task.id} has no question ${id}`);
  }
  const answer = all.find((each) => each.question_id === id && each.kind === 'answer');
  if (!answer || answer.text === text) return answer;
  const message = `${answer.by} has answered question ${id} of task ${task.id} already. To add to that, send a message that names no question`;
  throw new Refusal('conflict', message);
}

/** `earlier` are the task's messages. They are needed only for an `input` that names a question. */
export function tell(
  change: Change,
  task: TaskRecord,
  input: MessageInput & { by: string },
  earlier: readonly MessageRecord[],
): { message: MessageRecord; created: boolean } {
  const repeated = repeatedAnswer(task, input, earlier);
  if (repeated) return { message: repeated, created: false };
  const { text, by } = input;
  const question_id = input.question_id === null ? undefined : (input.question_id ?? task.state.question?.id);
  const refusal = whyNoMessage(change, task, question_id);
  if (refusal) throw new Refusal('conflict', refusal);
  const message = addMessage(change, task, { kind: question_id ? 'answer' : 'steer', text, by, question_id });
  const attempt = liveAttempt(change, task);
  if (attempt) {
    attempt.told = message.id;
    sendTold(change, change.fleet.agentOf(attempt), attempt);
  } else if (task.state.question) stopWaiting(change, task);
  // With its first message it needs a sidecar that takes them, which is another route.
  else if (message.id === 1 && task.routeKey !== null) readyIfDue(change, task);
  return { message, created: true };
}
