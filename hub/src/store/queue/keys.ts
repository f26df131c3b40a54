// Users' text in the forms that are indexed or searched.

import { createHash } from 'node:crypto';
import type { BatchInput } from '../../../../shared/src/batch.js';
import type { Clock } from '../../../../shared/src/clock.js';
import { sortKeys } from '../../../../shared/src/json-object.js';
import type { TaskInput } from '../../../../shared/src/task-spec.js';
import { Pace } from '../../memory/pace.js';
import { LOCAL_CHANGES_PREFIX } from '../outputs/local-changes.js';

/** PostgreSQL cannot index long text. */
const LONGEST_PLAIN_LABEL = 100;

function digest(text: string): string {
  return createHash('sha256').update(text).digest('base64url');
}

export function labelKey(name: string, value: string): string {
  const plain = JSON.stringify([name, value]);
  return plain.length > LONGEST_PLAIN_LABEL ? digest(plain) : plain;
}

/** A task's rows in `labels`. One of them keeps the bundle of its local changes for as long as the task is kept. */
export function labelKeysOf({ labels = {}, local_changes }: TaskInput): string[] {
  const keys = Object.entries(labels).map(([name, value]) => labelKey(name, value));
  return local_changes ? [...keys, LOCAL_CHANGES_PREFIX + local_changes.bundle] : keys;
}

export function searchText(text: string): string {
  return text.toLowerCase().toWellFormed().replaceAll('\0', '\uFFFD');
}

export function idempotencyHash(kind: 'task' | 'batch', key: string): string {
  return digest(JSON.stringify([kind, key]));
}

/** To sort the keys of a byte of JSON is about as much work as to store this many. */
export const HASHING_WEIGHT = 8;

/** The same for bodies that differ only in the order of their keys. */
export function bodyHash(body: object): string {
  return digest(JSON.stringify(body, sortKeys));
}

/** `bodyHash` of a batch, a task at a time. */
export async function batchHash(batch: BatchInput, clock: Clock): Promise<string> {
  const outline = JSON.stringify({ ...batch, tasks: [] }, sortKeys);
  // Only `timeout` sorts after `tasks`, and it is no list.
  const inside = outline.lastIndexOf(']');
  const hash = createHash('sha256').update(outline.slice(0, inside));
  const pace = new Pace(clock);
  for (const [index, task] of batch.tasks.entries()) {
    const text = JSON.stringify(task, sortKeys);
    hash.update(index === 0 ? text : `,${text}`);
    if (pace.isDueAfter(text.length * HASHING_WEIGHT)) await pace.rest();
  }
  return hash.update(outline.slice(inside)).digest('base64url');
}
