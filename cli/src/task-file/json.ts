import { LIMITS } from '../../../shared/src/limits.js';
import { lineAt } from '../../../shared/src/node/text-file.js';
import { UserError } from '../../../shared/src/problem.js';
import { numberProblem, type ParsedFile, type Path } from './document.js';

const SPACE = /[ \t\n\r]*/y;
const LITERAL = /true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;
/** Room for the batch and the task around a user's JSON. */
const DEEPEST = LIMITS.jsonDepth + 8;

const HINTS: [RegExp, string][] = [
  [/^[/#]/, 'JSON has no comments'],
  [/^\p{L}/u, 'text needs double quotes'],
  [/^['‘’“”]/, 'JSON needs straight double quotes'],
  [/^[\]}]/, 'JSON allows no comma before it'],
];

/** `JSON.parse` lets the last of two equal keys win, rounds long numbers, and knows no lines; hence this reader. */
class JsonReader {
  private at = 0;
  /** Where each member of each object and list begins. */
  private readonly offsets = new WeakMap<object, Map<string | number, number>>();

  constructor(
    private readonly text: string,
    private readonly source: string,
  ) {}

  /** The values that follow one another at the top level. */
  readAll(): unknown[] {
    const values: unknown[] = [];
    const offsets = this.track(values);
    while (this.peek() !== undefined) {
      offsets.set(values.length, this.at);
      values.push(this.value(0));
    }
    return values;
  }

  lineOf(root: unknown, path: Path): number {
    let offset = 0;
    let value = root;
    for (const step of path) {
      const found = this.offsets.get(value as object)?.get(step);
      if (found === undefined) break;
      offset = found;
      value = (value as Record<string, unknown>)[step];
    }
    return lineAt(this.text, offset);
  }

  private track(container: object): Map<string | number, number> {
    const offsets = new Map<string | number, number>();
    this.offsets.set(container, offsets);
    return offsets;
  }

  private fail(message: string, offset: number = this.at): never {
    throw new UserError(`${this.source}:${lineAt(this.text, offset)}: ${message}`);
  }

  private unexpected(wanted: string): never {
    const character = this.text.codePointAt(this.at);
    if (character === undefined) this.fail(`expected ${wanted}, but the text ends`, this.text.trimEnd().length);
    const found = String.fromCodePoint(character);
    const shown = /[\s\p{C}]/u.test(found)
      ? `the invisible U+${character.toString(16).toUpperCase().padStart(4, '0')}`
      : found;
    const afterComma = this.text.slice(0, this.at).trimEnd().endsWith(',');
    const hint = HINTS.find(([pattern]) => pattern.test(found) && (afterComma || !/[\]}]/.test(found)))?.[1];
    this.fail(`expected ${wanted}, but found ${shown}${hint ? ` (${hint})` : ''}`);
  }

  private peek(): string | undefined {
    SPACE.lastIndex = this.at;
    SPACE.test(this.text);
    this.at = SPACE.lastIndex;
    return this.text[this.at];
  }

  private take(character: string): boolean {
    if (this.peek() !== character) return false;
    this.at++;
    return true;
  }

  private value(depth: number): unknown {
    if (depth > DEEPEST) this.fail(`past the nesting limit of ${LIMITS.jsonDepth}`);
    if (this.take('{')) return this.object(depth);
    if (this.take('[')) return this.list(depth);
    if (this.peek() === '"') return this.string();
    LITERAL.lastIndex = this.at;
    const [literal] = LITERAL.exec(this.text) ?? this.unexpected('a value');
    const value = JSON.parse(literal);
    const problem = typeof value === 'number' && numberProblem(literal, value);
    if (problem) this.fail(problem);
    this.at += literal.length;
    return value;
  }

  private string(): string {
    const start = this.at++;
    for (; this.text[this.at] !== '"'; this.at += this.text[this.at] === '\\' ? 2 : 1) {
      if ((this.text[this.at] ?? '\n') === '\n')
        this.fail('a text has no closing quote; write a line break in it as \\n', start);
    }
    try {
      return JSON.parse(this.text.slice(start, ++this.at));
    } catch {
      this.fail('a text holds a raw tab or a lone backslash; write them as \\t and \\\\', start);
    }
  }

  private list(depth: number): unknown[] {
    const list: unknown[] = [];
    const offsets = this.track(list);
    if (this.take(']')) return list;
    do {
      this.peek();
      offsets.set(list.length, this.at);
      list.push(this.value(depth + 1));
    } while (this.take(','));
    return this.take(']') ? list : this.unexpected('a comma or ]');
  }

  private object(depth: number): object {
    const object = {};
    const offsets = this.track(object);
    if (this.take('}')) return object;
    do {
      if (this.peek() !== '"') this.unexpected('a key in double quotes');
      const start = this.at;
      const key = this.string();
      if (offsets.has(key)) this.fail(`the key ${JSON.stringify(key)} is given twice`, start);
      offsets.set(key, start);
      if (!this.take(':')) this.unexpected('a colon');
      // Assigning to "__proto__" would not make a key.
      Object.defineProperty(object, key, {
        value: this.value(depth + 1),
        enumerable: true,
        writable: true,
        configurable: true,
      });
    } while (this.take(','));
    return this.take('}') ? object : this.unexpected('a comma or }');
  }
}

/** Several values in a row, as in JSON Lines, are read as a list. With `alwaysList` so is a single one. */
export function parseJson(text: string, source: string, alwaysList = false): ParsedFile {
  const reader = new JsonReader(text, source);
  const values = reader.readAll();
  const whole = values.length > 1 || (alwaysList && !Array.isArray(values[0]));
  return { value: whole ? values : values[0], lineOf: (path) => reader.lineOf(values, whole ? path : [0, ...path]) };
}
