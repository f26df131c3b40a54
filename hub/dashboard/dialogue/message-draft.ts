// What the user has written for a task's agent and not yet sent, and what it was meant as.
import type { Task } from '../../../shared/client/index.js';
import { isAsking } from '../../../shared/client/questions.js';
import { isEnded, isFreeRunner } from '../../../shared/src/statuses.js';
import { listOf } from '../../../shared/src/task-rules.js';
import { changeDraft, type Draft, discardDraft, useDraft } from '../review/drafts.js';

export type MessageDraft = Pick<Draft, 'text' | 'questionId'>;

/** The task's own id is for the draft of its follow-up. */
const draftId = (taskId: string): string => `${taskId} message`;

export function useMessageDraft(taskId: string): MessageDraft {
  return useDraft(draftId(taskId));
}

export function keepMessageDraft(taskId: string, { text, questionId }: MessageDraft): void {
  changeDraft(draftId(taskId), () => ({ text, questionId }));
}

/** Another tab may have written more since `text` was read, and that stays. */
export function discardMessageDraft(taskId: string, text: string): void {
  if (changeDraft(draftId(taskId), () => ({})).text === text) discardDraft(draftId(taskId));
}

/** A landing has no agent, and a plain command takes only answers. */
export function takesMessage(task: Task): boolean {
  if (isAsking(task)) return true;
  return !isEnded(task.status) && !task.spec.land && !isFreeRunner(listOf(task.spec.runner)[0]);
}
