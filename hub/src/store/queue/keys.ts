// Users' text in the forms that are indexed or searched.
import { createHash } from 'node:crypto';

/** PostgreSQL cannot index long text. */
const LONGEST_PLAIN_LABEL = 100;

function digest(text: string): string {
  return createHash('sha256').update(text).digest('base64url');
}

export function labelKey(name: string, value: string): string {
  const plain = JSON.stringify([name, value]);
  return plain.length > LONGEST_PLAIN_LABEL ? digest(plain) : plain;
}

export function searchText(text: string): string {
  return text.toLowerCase().toWellFormed().replaceAll('\0', '\uFFFD');
}

export function idempotencyHash(kind: 'task' | 'batch', key: string): string {
  return digest(JSON.stringify([kind, key]));
}

function sortKeys(_key: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([first], [second]) => (first < second ? -1 : 1)));
}

/** The same for bodies that differ only in the order of their keys. */
export function bodyHash(body: object): string {
  return digest(JSON.stringify(body, sortKeys));
}
