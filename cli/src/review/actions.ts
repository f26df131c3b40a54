// What a reviewer can do with a task. Each resolves to what became of it, or to nothing if the reviewer drew back.

import { randomUUID } from 'node:crypto';
import { type Client, HubError, type ReviewInput, type Role, type Task } from '../../../shared/client/index.js';
import { hasFailed, isLandable } from '../../../shared/client/landing-text.js';
import { reviewText } from '../../../shared/client/result-text.js';
import { UserError } from '../../../shared/src/problem.js';
import { RETRIABLE_STATUSES } from '../../../shared/src/retry.js';
import { grants } from '../../../shared/src/roles.js';
import { shortId } from '../views/values.js';
import type { Started } from '../watching/landings.js';
import { type AskForKey, chooseLanding } from './land-question.js';
import type { ReviewItem } from './load-item.js';

/** Resolves to nothing if the user cancels. `draft` names a text that is kept until it has been sent. */
type Ask = (question: string, draft: string) => Promise<string | undefined>;
export interface Reviewer {
  ask: Ask;
  askForKey: AskForKey;
  onLanding(started: Started): void;
}
export type Action = (client: Client, item: ReviewItem, reviewer: Reviewer) => Promise<string | undefined>;

/** The task is no longer as it was shown. */
export class OutOfDate extends UserError {}

/** `task` is as it was shown. Someone else's verdict or note is replaced only by one who has seen it. */
async function requireSameVerdict(client: Client, task: Task): Promise<void> {
  const { review } = await client.task(task.id);
  if (review && review.at !== task.review?.at)
    throw new OutOfDate(`Nothing was done: it has just been ${reviewText(review)}`);
}

async function giveVerdict(client: Client, task: Task, input: ReviewInput): Promise<string> {
  await requireSameVerdict(client, task);
  await client.review(task.id, { ...input, generation: task.assignment_generation });
  return input.verdict;
}

const accept: Action = (client, { task }) => giveVerdict(client, task, { verdict: 'accepted' });

/** The verdict is on the landing, and leaves the work's own as it is. */
const dismiss: Action = async (client, { task, landing = task }) => {
  await giveVerdict(client, landing, { verdict: 'accepted' });
  return 'dismissed';
};

const land: Action = async (client, item, { askForKey, onLanding }) => {
  const choices = await chooseLanding(item, askForKey);
  if (!choices) return undefined;
  const { task } = item;
  await requireSameVerdict(client, task);
  const landing = await client.land(task.id, { ...choices, generation: task.assignment_generation });
  onLanding({ landing, work: task });
  return choices.pull_request ? 'sent for a pull request' : 'sent to land';
};

const reject: Action = async (client, { task }, { ask }) => {
  const note = await ask('Reject. Why, if you want to say', 'note');
  return note === undefined ? undefined : giveVerdict(client, task, { verdict: 'rejected', note: note || undefined });
};

/** By task, until the hub has answered. A follow-up whose answer was lost must not be paid for twice. */
const unansweredKeys = new Map<string, string>();

/** The hub makes a follow-up of a landing into one of its work, merged onto the branch. */
const askForChanges: Action = async (client, { task, landing }, { ask }) => {
  const { spec } = task;
  const { id } = landing ?? task;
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

const retry: Action = async (client, { task, landing = task }) => {
  await client.retry(landing.id);
  return 'queued again';
};

export interface Offer {
  key: string;
  label: string;
  action: Action;
}

/** Only a maintainer may do anything with a landing. */
function offersForLanding(landing: Task, work: Task): Offer[] {
  const hasWork = work !== landing && hasFailed(landing);
  return [
    { key: 'a', label: 'dismiss', action: dismiss },
    hasWork && isLandable(work) && { key: 'l', label: 'land again', action: land },
    hasWork && { key: 'c', label: 'changes', action: askForChanges },
    hasWork && { key: 't', label: 'retry', action: retry },
  ].filter((offer) => offer !== false);
}

export function offersFor(role: Role, { task, landing }: ReviewItem): Offer[] {
  const mayJudge = grants(role, 'maintain');
  if (landing) return mayJudge ? offersForLanding(landing, task) : [];
  const maySubmit = grants(role, 'submit');
  const isRetriable = RETRIABLE_STATUSES.some((each) => each === task.status);
  return [
    mayJudge && { key: 'a', label: 'accept', action: accept },
    mayJudge && isLandable(task) && { key: 'l', label: 'land', action: land },
    mayJudge && { key: 'r', label: 'reject', action: reject },
    maySubmit && { key: 'c', label: 'changes', action: askForChanges },
    maySubmit && isRetriable && { key: 't', label: 'retry', action: retry },
  ].filter((offer) => offer !== false);
}
