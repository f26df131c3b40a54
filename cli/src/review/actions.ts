// What a reviewer can do with a task. Each resolves to what became of it, or to nothing if the reviewer drew back.
import { randomUUID } from 'node:crypto';
import { type Client, HubError, type ReviewInput, type Role, type Task } from '../../../shared/client/index.js';
import { reviewText } from '../../../shared/client/result-text.js';
import { UserError } from '../../../shared/src/problem.js';
import { RETRIABLE_STATUSES } from '../../../shared/src/retry.js';
import { shortId } from '../views/values.js';

/** Resolves to nothing if the user cancels. `draft` names a text that is kept until it has been sent. */
export type Ask = (question: string, draft: string) => Promise<string | undefined>;
export type Action = (client: Client, task: Task, ask: Ask) => Promise<string | undefined>;

/** The task is no longer as it was shown. */
export class OutOfDate extends UserError {}

/** `task` is as it was shown. Someone else's verdict or note is replaced only by one who has seen it. */
async function giveVerdict(client: Client, task: Task, input: ReviewInput): Promise<string> {
  const { review } = await client.task(task.id);
  if (review && review.at !== task.review?.at)
    throw new OutOfDate(`Nothing was done: it has just been ${reviewText(review)}`);
  await client.review(task.id, { ...input, generation: task.assignment_generation });
  return input.verdict;
}

const accept: Action = (client, task) => giveVerdict(client, task, { verdict: 'accepted' });

const reject: Action = async (client, task, ask) => {
  const note = await ask('Reject. Why, if you want to say', 'note');
  return note === undefined ? undefined : giveVerdict(client, task, { verdict: 'rejected', note: note || undefined });
};

/** By task, until the hub has answered. A follow-up whose answer was lost must not be paid for twice. */
const unansweredKeys = new Map<string, string>();

const askForChanges: Action = async (client, { id, spec }, ask) => {
  const field = spec.command === undefined ? 'prompt' : 'command';
  const text = await ask(field === 'prompt' ? 'What should change' : 'The command to run on this work', field);
  if (!text) return undefined;
  const idempotency_key = unansweredKeys.get(id) ?? randomUUID();
  unansweredKeys.set(id, idempotency_key);
  const followUp = await client.submit({ follow_up_of: id, [field]: text, idempotency_key }).catch((error: unknown) => {
    if (!(error instanceof HubError) || error.code !== 'idempotency_mismatch') throw error;
    unansweredKeys.delete(id);
    throw new UserError('Your earlier text did arrive, as a follow-up. To send this one as well, press c again');
  });
  unansweredKeys.delete(id);
  return `followed up by ${shortId(followUp.id)}`;
};

const retry: Action = async (client, { id }) => {
  await client.retry(id);
  return 'queued again';
};

export interface Offer {
  key: string;
  label: string;
  action: Action;
}

export function offersFor(role: Role, { status }: Task): Offer[] {
  const mayJudge = role === 'maintain' || role === 'admin';
  const maySubmit = mayJudge || role === 'submit';
  const isRetriable = RETRIABLE_STATUSES.some((each) => each === status);
  return [
    mayJudge && { key: 'a', label: 'accept', action: accept },
    mayJudge && { key: 'r', label: 'reject', action: reject },
    maySubmit && { key: 'c', label: 'changes', action: askForChanges },
    maySubmit && isRetriable && { key: 't', label: 'retry', action: retry },
  ].filter((offer) => offer !== false);
}
