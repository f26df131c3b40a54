import { setImmediate as nextTurn } from 'node:timers/promises';
import type { FastifyRequest } from 'fastify';
import { formatBytes } from '../../../shared/src/limits.js';
import { invalidRequest, messageOf, Refusal } from '../../../shared/src/problem.js';
import {
  membersOf,
  partsOf,
  type Span,
  type Structure,
  structureOf,
  textWeight,
  without,
} from '../memory/json-weight.js';
import { FREE_BYTES } from '../memory/share.js';
import { receiveBody } from './receive-body.js';
import { roomFor } from './room-for.js';

const MIB = 1024 * 1024;
/** A lighter body is parsed in one go. */
const LIGHT_WEIGHT = 16 * MIB;
/** Above what any valid task has, with its `input` and its `output_schema` as dense as can be. */
const HEAVIEST_STRUCTURE = 112 * MIB;
/** Likewise. Keys are the slowest thing to parse and to check: a million take two seconds. */
const MOST_KEYS = 450_000;
/** A lighter structure has too few brackets to be hopelessly deep. */
const SHALLOW_WEIGHT = 32 * 1024;
/** Far past the limit of every field, and well short of what overflows a stack. */
const HOPELESS_DEPTH = 1_000;
const [SPACE, COLON, QUOTE, BACKSLASH, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from(' :"\\[]{}');

const decoder = new TextDecoder('utf-8', { fatal: true });
/** The decoder drops a byte-order mark, which is allowed only before a whole body. */
const [MARK_START] = Buffer.from('\ufeff');

/**
 * Empties, in place, each list and object that lies hopelessly deep. What is left is still too deep, so the schema
 * refuses that one field by name, and the other tasks of a bulk request stand. Says whether there was any.
 */
function pruneDepths(bytes: Buffer): boolean {
  let depth = 0;
  let inText = false;
  let contentsAt = 0;
  for (let index = 0; index < bytes.length; index++) {
    const byte = bytes[index];
    if (byte === QUOTE) inText = !inText;
    else if (inText) index += byte === BACKSLASH ? 1 : 0;
    else if (byte === OPEN_LIST || byte === OPEN_OBJECT) {
      if (++depth === HOPELESS_DEPTH) contentsAt = index + 1;
    } else if (byte === CLOSE_LIST || byte === CLOSE_OBJECT) {
      if (depth-- === HOPELESS_DEPTH) bytes.fill(SPACE as number, contentsAt, index);
    }
  }
  if (depth >= HOPELESS_DEPTH) bytes.fill(SPACE as number, contentsAt);
  return contentsAt > 0;
}

function isBlank(bytes: Buffer): boolean {
  return !/[^ \t\r\n]/.test(bytes.toString('latin1'));
}

function decode(bytes: Buffer): string {
  try {
    return decoder.decode(bytes);
  } catch {
    throw new Refusal('invalid_json', 'the body is not valid UTF-8');
  }
}

/** Throws a `Refusal`. */
export function parsePiece(bytes: Buffer, subject = 'the body'): unknown {
  const text = decode(bytes);
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Refusal('invalid_json', `${subject} is not valid JSON: ${messageOf(error)}`);
  }
}

export function notAnObject(): Refusal {
  return invalidRequest([{ path: '', message: 'the body must be a JSON object' }]);
}

function refusalIfTooDense({ weight, keys }: Structure): Refusal | undefined {
  const refusal = (message: string): Refusal => invalidRequest([{ path: '', message }]);
  if (weight > HEAVIEST_STRUCTURE) {
    return refusal(`has too many values: they would take more than ${formatBytes(HEAVIEST_STRUCTURE)} of memory`);
  }
  return keys > MOST_KEYS ? refusal(`is past the limit of ${MOST_KEYS} keys`) : undefined;
}

/** An item of a heavy body's `tasks`, which `checkEachTask` parses. */
export class UnparsedTask {
  constructor(
    readonly bytes: Buffer,
    readonly structure: Structure,
    /** Of all in the body but its tasks. */
    readonly outlineWeight: number,
  ) {}

  get refusal(): Refusal | undefined {
    return refusalIfTooDense(this.structure);
  }
}

/** Where the body's list of tasks is, and its items up to one past the limit. */
async function findTasks(bytes: Buffer, limit: number): Promise<{ list: Span; items: Span[] } | undefined> {
  const members = membersOf(bytes);
  // A key with an escape may be another spelling of the same one, and the parser takes the last.
  const list = [...members.keys()].some((key) => key.includes('\\')) ? undefined : members.get('"tasks"');
  const opening = list ? bytes.indexOf('[', list.start) : -1;
  if (!list || opening < 0 || !isBlank(bytes.subarray(list.start, opening))) return undefined;
  await nextTurn();
  const items = partsOf(bytes, opening, limit + 1);
  const last = items.at(-1) as Span;
  // What does not end as a list does is left to the parser, which says what is wrong.
  const isList = bytes[last.end] === CLOSE_LIST && isBlank(bytes.subarray(last.end + 1, list.end));
  const isWhole =
    isList &&
    items.every(({ start, end }) => bytes[end] !== COLON && bytes[start] !== MARK_START) &&
    !isBlank(bytes.subarray(last.start, last.end));
  return isWhole || items.length > limit ? { list, items } : undefined;
}

/** With `mostTasks`, it leaves each item of `tasks` as an `UnparsedTask`. */
export async function parseHeavy(bytes: Buffer, whole: Structure, mostTasks: number | undefined): Promise<unknown> {
  const tasks = mostTasks === undefined ? undefined : await findTasks(bytes, mostTasks);
  const rest = { weight: whole.weight - (tasks?.list.weight ?? 0), keys: whole.keys - (tasks?.list.keys ?? 0) };
  const refusal = refusalIfTooDense(rest);
  if (refusal) throw refusal;
  await nextTurn();
  if (!tasks) return parsePiece(bytes);
  const outline = without(bytes, [tasks.list]);
  const body = parsePiece(outline);
  if (typeof body !== 'object' || body === null || Array.isArray(body)) return body;
  const outlineWeight = rest.weight + textWeight(outline);
  const unparsed = tasks.items.map(
    (item) => new UnparsedTask(bytes.subarray(item.start, item.end), item, outlineWeight),
  );
  return Object.assign(body, { tasks: unparsed });
}

/** Weighs the body before it parses it. An empty body is no value. Rejects with a `Refusal`. */
export async function readJsonBody(request: FastifyRequest): Promise<unknown> {
  const bytes = await receiveBody(request);
  if (bytes.length === 0) return undefined;
  let structure = structureOf(bytes);
  if (structure.weight > HEAVIEST_STRUCTURE) await nextTurn();
  if (structure.weight > SHALLOW_WEIGHT && pruneDepths(bytes)) structure = structureOf(bytes);
  const weight = structure.weight + textWeight(bytes);
  if (weight + bytes.length > FREE_BYTES) await roomFor(request, weight + bytes.length);
  if (weight <= LIGHT_WEIGHT) return parsePiece(bytes);
  await nextTurn();
  return parseHeavy(bytes, structure, request.routeOptions.config.mostTasks);
}
