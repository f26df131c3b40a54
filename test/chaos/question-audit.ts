// The promises about questions, checked against the user's receipts and what the agents wrote down.
import type { Receipt, WorkEvidence, WorkHistory } from './work-evidence.js';

export function* auditQuestions({ plan, answers }: Receipt, history: WorkHistory, evidence: WorkEvidence) {
  const { task, messages, result } = history;
  if (answers.some(({ questionId }) => questionId === task.question_id)) {
    return yield `hangs on question ${task.question_id}, which was answered`;
  }
  const questions = messages.filter(({ kind }) => kind === 'question').map(({ text }) => text);
  if (questions.length !== plan.questions) yield `has ${questions.length} questions, and needed ${plan.questions}`;
  for (const text of questions) if (!evidence.askers.includes(text)) yield `has a question that nobody asked: ${text}`;
  for (const [text, { messageId }] of new Map(answers.map((answer) => [answer.text, answer]))) {
    const stored = messages.filter((message) => message.text === text);
    const isOneMessage = answers.every((other) => other.text !== text || other.messageId === messageId);
    if (stored.length !== 1 || stored[0].id !== messageId || !isOneMessage) yield `${text} is not stored once`;
    else if (stored[0].delivery !== 'delivered') yield `${text} does not count as delivered: ${stored[0].delivery}`;
    if (!evidence.heardAnswers.includes(text)) yield `${text} never reached the agent`;
    const effects = result?.filter((line) => line.endsWith(` ${text}`)).length;
    if (result && effects !== 1) yield `its work holds ${text} ${effects} times`;
  }
}
