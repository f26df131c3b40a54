// No acknowledged message is lost, an agent takes each in once, and a task waits only for an answer that it lacks.
import { TIMES } from '../scenario.js';
import { attemptName, type Evidence, ensure, hasEnded, type Order } from './facts.js';
import type { MessageRow, TaskRow } from './rows.js';

const MOST_QUESTIONS = 10;

const isTold = ({ kind }: MessageRow): boolean => kind !== 'question';

function checkMessages({ before, orders, reach }: Evidence, { name, messages }: TaskRow): void {
  const was = before.tasks.get(name)?.messages ?? [];
  ensure(
    was.every(({ id, text }) => messages[id - 1]?.text === text) && messages.filter(Boolean).length === messages.length,
    () => `a message of ${name} is lost`,
  );
  const words = messages.filter(({ kind }) => kind === 'answer' || kind === 'steer').map(({ text }) => text);
  ensure(new Set(words).size === words.length, () => `a repeated answer to ${name} was stored twice`);
  const allowed = (orders.get(name) as Order).plan.mayAsk ? MOST_QUESTIONS : 0;
  ensure(messages.length - messages.filter(isTold).length <= allowed, () => `${name} has asked too often`);
  for (const { kind, at, question_id = 0 } of messages.slice(was.length)) {
    reach(`a message: ${kind}`);
    if (kind !== 'no_answer') continue;
    const isDue = at >= (messages[question_id - 1] as MessageRow).at + TIMES.answerMs;
    const replies = messages.filter((each) => each.question_id === question_id && each.at < at);
    ensure(isDue && replies.length === 0, () => `${name} gave up on question ${question_id} with no cause`);
  }
}

function checkWaiting({ executions, reach }: Evidence, { name, status, question, messages, attempts }: TaskRow): void {
  for (const { questionId, generation } of attempts) {
    if (!questionId) continue;
    const asked = executions.get(attemptName(name, generation));
    ensure(
      asked?.report?.question === messages[questionId - 1]?.text,
      () => `${name} never asked question ${questionId}`,
    );
    if (messages.slice(asked?.conversation?.length, questionId).some(isTold)) {
      ensure(question?.id !== questionId, () => `${name} waits, though a message came as it asked`);
      reach('a message crosses a question');
    }
  }
  if (!question) return;
  ensure(
    status === 'queued' && attempts.every(({ outcome, cancelReason }) => outcome || cancelReason),
    () => `${name} waits, and holds a slot`,
  );
  ensure(question.id === messages.length, () => `${name} still waits, though it has been answered`);
}

function checkDelivery({ executions, reach }: Evidence, task: TaskRow): void {
  const { name, status, messages, attempts, dialogue, resultGeneration } = task;
  const heard = dialogue?.heard ?? 0;
  const runs = attempts.map(({ generation }) => executions.get(attemptName(name, generation)));
  for (const [index, run] of runs.entries()) {
    const { conversation = [], savedConversations } = run ?? {};
    const isInOrder = conversation.every((id, place) => id === place + 1);
    ensure(isInOrder, () => `${attemptName(name, index + 1)} took in the messages ${conversation}`);
    if (index > 0 && savedConversations && conversation.length > 0) reach('a conversation goes on');
  }
  const held = attempts.flatMap(({ checkpoint, reported }, index) => [
    runs[index]?.savedConversations?.[checkpoint?.sequence ?? 0]?.length ?? 0,
    reported ? (runs[index]?.conversation?.length ?? 0) : 0,
  ]);
  ensure(heard <= Math.max(0, ...held), () => `message ${heard} of ${name} counts as delivered, and nothing holds it`);
  if (!hasEnded(status) || !['completed', 'partial_pass'].includes(status) || messages.length === 0) return;
  const index = (resultGeneration ?? 0) - 1;
  const takenIn = runs[index]?.report?.heard ?? 0;
  const isMissed = messages.slice(takenIn).some(isTold);
  const saysSo = attempts[index]?.result?.warnings?.some(({ code }) => code === 'message_missed') ?? false;
  ensure(
    isMissed === saysSo,
    () => `${name} ${isMissed ? 'missed a message in silence' : 'says that it missed a message'}`,
  );
  ensure(!isMissed || heard === takenIn, () => `${name} missed message ${heard}, which counts as delivered`);
  reach(isMissed ? 'a message comes too late' : 'every message is heard');
}

export function checkDialogues(evidence: Evidence): void {
  for (const task of evidence.rows.tasks.values()) {
    checkMessages(evidence, task);
    checkWaiting(evidence, task);
    checkDelivery(evidence, task);
  }
}
