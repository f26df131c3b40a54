// The hub never looks inside a task's `input` and `output_schema` or a result's `data`. So it keeps a heavy one as
// text, which may be fifty times smaller than the objects, and writes that text out as it is.
import { randomUUID } from 'node:crypto';
import type { TaskResult } from '../../../shared/src/result.js';
import type { TaskInput, TaskSpec } from '../../../shared/src/task-spec.js';
import { membersOf, type Span, structureWeight, without } from './json-weight.js';

const SPEC_FIELDS = ['input', 'output_schema'] as const;
const RESULT_FIELDS = ['data'] as const;
/** A value whose structure weighs less stays as it is. */
const LIGHT_WEIGHT = 4_096;
const SHORT_LENGTH = 512;

/** Stands for a packed value while `encodeJson` runs. It never leaves the hub, so no user's text can match it. */
const MARK = randomUUID();
let marked: string[] | undefined;

class PackedJson {
  constructor(private readonly text: string) {}

  /** Any other caller of `JSON.stringify` gets the same JSON, at the price of parsing it. */
  toJSON(): unknown {
    if (!marked) return JSON.parse(this.text);
    marked.push(this.text);
    return MARK;
  }
}

/** `JSON.stringify`, without unpacking. */
export function encodeJson(value: unknown): string {
  const texts: string[] = [];
  marked = texts;
  try {
    const outline = JSON.stringify(value);
    let next = 0;
    return texts.length === 0 ? outline : outline.replaceAll(`"${MARK}"`, () => texts[next++] as string);
  } finally {
    marked = undefined;
  }
}

/** Packs in place, and returns the weight that this has saved. */
function pack(holder: Record<string, unknown>, fields: readonly string[]): number {
  let saved = 0;
  for (const field of fields) {
    const value = holder[field];
    if (typeof value !== 'object' || value === null) continue;
    const text = JSON.stringify(value);
    const weight = structureWeight(Buffer.from(text));
    if (weight < LIGHT_WEIGHT) continue;
    holder[field] = new PackedJson(text);
    saved += weight;
  }
  return saved;
}

export const packTask = (task: Pick<TaskInput, (typeof SPEC_FIELDS)[number]>): number => pack(task, SPEC_FIELDS);
export const packResult = (result: Partial<TaskResult>): number => pack(result, RESULT_FIELDS);

function parsePacked<Value>(text: string, fields: readonly string[]): Value {
  if (text.length < SHORT_LENGTH) return JSON.parse(text);
  const bytes = Buffer.from(text);
  const members = membersOf(bytes);
  const heavy = new Map<string, Span>();
  for (const field of fields) {
    const span = members.get(`"${field}"`);
    if (span && span.weight >= LIGHT_WEIGHT) heavy.set(field, span);
  }
  if (heavy.size === 0) return JSON.parse(text);
  const value = JSON.parse(without(bytes, [...heavy.values()]).toString());
  for (const [field, { start, end }] of heavy) value[field] = new PackedJson(bytes.toString('utf8', start, end));
  return value;
}

/** These read what the store holds. */
export const parseSpec = (text: string): TaskSpec => parsePacked(text, SPEC_FIELDS);
export const parseResult = (text: string): Partial<TaskResult> => parsePacked(text, RESULT_FIELDS);
