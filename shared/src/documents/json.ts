import { findNodeAtLocation, type JSONVisitor, type Node, parseTree, printParseErrorCode, visit } from 'jsonc-parser';
import { LIMITS } from '../limits.js';
import { UserError } from '../problem.js';
import { lineAt, numberProblem, type ParsedFile, type Path } from './document.js';
import { describeJsonFault } from './json-faults.js';

/** Room for the batch and the task around a user's JSON. */
const DEEPEST = LIMITS.jsonDepth + 8;
const A_KEY = 'a key in double quotes';
const A_VALUE = 'a value';

type Fail = (message: string, offset: number) => never;

/**
 * Checks the first value in `text`, and returns where the next one begins. `JSON.parse` alone would let the last of two
 * equal keys win, round long numbers, and name no line.
 */
function checkFirstValue(text: string, fail: Fail): number {
  const open: { closer: string; keys: Set<string> }[] = [];
  let wanted = A_VALUE;
  let next = text.length;
  const afterValue = (): void => {
    wanted = open.length > 0 ? `a comma or ${open.at(-1)?.closer}` : A_VALUE;
  };
  const begin = (closer: string, first: string, offset: number): void => {
    if (open.push({ closer, keys: new Set() }) > DEEPEST) fail(`past the nesting limit of ${LIMITS.jsonDepth}`, offset);
    wanted = first;
  };
  const end = (offset: number): void => {
    // The parser also ends what is still open at the end of the text, and only then reports the fault.
    if (offset === text.length) return;
    open.pop();
    afterValue();
  };
  const visitor: JSONVisitor = {
    onObjectBegin: (offset) => begin('}', A_KEY, offset),
    onArrayBegin: (offset) => begin(']', A_VALUE, offset),
    onObjectEnd: end,
    onArrayEnd: end,
    onObjectProperty(key, offset) {
      const keys = open.at(-1)?.keys;
      if (keys?.has(key)) fail(`the key ${JSON.stringify(key)} is given twice`, offset);
      keys?.add(key);
      wanted = 'a colon';
    },
    onSeparator(separator) {
      wanted = separator === ',' && open.at(-1)?.closer === '}' ? A_KEY : A_VALUE;
    },
    onLiteralValue(value, offset, length, _line, _column, pathOf) {
      const source = text.slice(offset, offset + length);
      const problem = typeof value === 'number' && numberProblem(source, value);
      if (problem) fail(problem, offset);
      // A matrix's values are put into text, where the version 3.10 is not 3.1.
      const changedAt = typeof value === 'number' && String(value) !== source ? pathOf() : [];
      if (changedAt.at(-3) === 'matrix' && !changedAt.includes('input') && !changedAt.includes('output_schema'))
        fail(`${source} would become ${value}; write that, or put it in quotes`, offset);
      afterValue();
    },
    onError(code, offset) {
      if (printParseErrorCode(code) === 'EndOfFileExpected') next = offset;
      else fail(describeJsonFault(code, text, offset, wanted), offset < text.length ? offset : text.trimEnd().length);
    },
  };
  visit(text, visitor, { disallowComments: true });
  return next;
}

/** Where the member at `path` begins, or the nearest one around it. */
function offsetOf(root: Node, path: Path): number {
  const node = findNodeAtLocation(root, [...path]);
  if (!node) return offsetOf(root, path.slice(0, -1));
  return node.parent?.type === 'property' ? node.parent.offset : node.offset;
}

/** Several values in a row, as in JSON Lines, are read as a list. With `alwaysList` so is a single one. */
export function parseJson(text: string, source: string, alwaysList = false): ParsedFile {
  const values: unknown[] = [];
  const starts: number[] = [];
  let start = /[^ \t\n\r]|$/.exec(text)?.index ?? 0;
  while (start < text.length) {
    const length = checkFirstValue(text.slice(start), (message, offset) => {
      throw new UserError(`${source}:${lineAt(text, start + offset)}: ${message}`);
    });
    values.push(JSON.parse(text.slice(start, start + length)));
    starts.push(start);
    start += length;
  }

  const isList = values.length > 1 || (alwaysList && !Array.isArray(values[0]));
  const trees: (Node | undefined)[] = [];
  const lineOf = (path: Path): number => {
    const [first, ...rest] = isList ? path : [0, ...path];
    const index = Number(first);
    const from = starts[index];
    if (from === undefined) return 1;
    trees[index] ??= parseTree(text.slice(from, starts[index + 1]));
    return lineAt(text, from + (trees[index] ? offsetOf(trees[index], rest) : 0));
  };
  return { value: isList ? values : values[0], lineOf };
}
