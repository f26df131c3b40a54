// What a reviewer can do with a task. Each resolves to what became of it, or to nothing if the reviewer drew back.
import { randomUUID } from 'node:crypto';
import type { Client, Task } from '../../../shared/client/index.js';
import { shortId } from '../views/values.js';

/** Resolves to nothing if the user cancels. `draft` names a text that is kept until it has been sent. */
export type Ask = (question: string, draft: string) => Promise<string | undefined>;
export type Action = (client: Client, task: Task, ask: Ask) => Promise<string | undefined>;

const accept: Action = async (client, { id, assignment_generation: generation }) => {
  await client.review(id, { verdict: 'accepted', generation });
  return 'accepted';
};

const reject: Action = async (client, { id, assignment_generation: generation }, ask) => {
  const note = await ask('Reject. Why, if you want to say', 'note');
  if (note === undefined) return undefined;
  await client.review(id, { verdict: 'rejected', generation, note: note || undefined });
  return 'rejected';
};

/** A text that is sent again, after an answer was lost, must not be paid for twice. */
const keys = new Map<string, string>();

const askForChanges: Action = async (client, { id, spec }, ask) => {
  const field = spec.command === undefined ? 'prompt' : 'command';
  const text = await ask(field === 'prompt' ? 'What should change' : 'The command to run on this work', field);
  if (!text) return undefined;
  const idempotency_key = keys.get(id + text) ?? randomUUID();
  keys.set(id + text, idempotency_key);
  const followUp = await client.submit({ follow_up_of: id, [field]: text, idempotency_key });
  return `followed up by ${shortId(followUp.id)}`;
};

const retry: Action = async (client, { id }) => {
  await client.retry(id);
  return 'queued again';
};

/** By their keys. */
export const ACTIONS: ReadonlyMap<string, Action> = new Map([
  ['a', accept],
  ['r', reject],
  ['c', askForChanges],
  ['t', retry],
]);
