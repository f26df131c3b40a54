// How the CLI, the report and the dashboard word a task's questions and messages, so that they agree.
import type { TaskMessage } from '../src/dialogue.js';

const DELIVERY_TEXT: Record<NonNullable<TaskMessage['delivery']>, string> = {
  pending: 'not delivered yet',
  delivered: 'delivered',
  too_late: 'came too late: the task ended without it',
};

/** Such as `Answer from lead`. */
export function messageTitle({ kind, id, by }: TaskMessage): string {
  if (kind === 'question') return `Question ${id}`;
  if (kind === 'no_answer') return 'No answer';
  return `${kind === 'answer' ? 'Answer' : 'Message'} from ${by}`;
}

/** Only for what a person has said. */
export function deliveryText({ by, delivery }: TaskMessage): string | undefined {
  return by !== null && delivery !== null ? DELIVERY_TEXT[delivery] : undefined;
}
