// The field that a column's heading names, and the value that a cell's text gives it.
import { z } from 'zod';
import { parseJson } from '../../../../shared/src/documents/json.js';
import { accepts } from '../../../../shared/src/loosen.js';
import { UserError } from '../../../../shared/src/problem.js';
import { taskInputSchema } from '../../../../shared/src/task-spec.js';

export interface Field {
  key: string;
  /** As `repo` is of `workspace`, or `team` of `labels`. */
  part?: string;
  schema: z.ZodType;
}

const { shape } = taskInputSchema;
const text = z.string();
const SCHEMAS = new Map<string, z.ZodType>(Object.entries({ ...shape, prompt_file: text }));
const PARTS = new Map<string, Record<string, z.ZodType>>([
  ['workspace', shape.workspace.unwrap().shape],
  ['concurrency', shape.concurrency.unwrap().shape],
]);
/** Their parts have names of the user's choosing. Only a label's is put in lower case. */
const MAPS = ['labels', 'env', 'input'];
export const COMMANDS = ['command', 'setup', 'verify'];

export const pathOf = ({ key, part }: Field): string => (part === undefined ? key : `${key}.${part}`);

/** `Max Cost (USD)` and `maxCostUsd` both come to `maxcostusd`. */
export const squeezed = (heading: string): string =>
  heading
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[\s_.()\u200B-]/g, '');

const NAMED: Field[] = [
  ...[...SCHEMAS].map(([key, schema]) => ({ key, schema })),
  ...[...PARTS].flatMap(([key, parts]) => Object.entries(parts).map(([part, schema]) => ({ key, part, schema }))),
];
export const FIELD_PATHS = NAMED.map(pathOf);
const BY_HEADING = new Map(NAMED.map((field) => [squeezed(pathOf(field)), field]));

export function fieldNamed(heading: string): Field | undefined {
  const [, prefix = '', part] = /^(\w+) *\. *(.+)$/.exec(heading) ?? [];
  const key = prefix.toLowerCase();
  if (MAPS.includes(key)) return { key, part: key === 'labels' ? part?.toLowerCase() : part, schema: text };
  const name = squeezed(heading);
  return BY_HEADING.get(name === 'repo' || name === 'ref' ? `workspace${name}` : name);
}

/** Several columns may each give some of its items. */
export const isList = ({ key, schema }: Field): boolean =>
  !['command', 'input', 'runner'].includes(key) && accepts(schema, []);

const BOOLEANS = new Map(
  Object.entries({ true: true, yes: true, y: true, 1: true, false: false, no: false, n: false, 0: false }),
);
const NUMBER = /^[-+]?(?:\d+(?:[.,]\d+)?|[.,]\d+)(?:e[-+]?\d{1,2})?$/i;

function numberIn(cell: string, delimiter: string): number {
  const digits = cell.replace(/^\$\s*|\s*(?:\$|USD)$/i, '').replace('−', '-');
  if (!NUMBER.test(digits)) throw new UserError(`must be a number, not ${JSON.stringify(cell.slice(0, 60))}`);
  // Where a semicolon separates the cells, a point may separate thousands.
  const [, whole, fraction] =
    (delimiter === ';' ? /^([1-9]\d{0,2})[.,](\d{3})$/ : /^([1-9]\d{0,2}),(\d{3})$/).exec(digits) ?? [];
  if (whole === undefined) return Number(digits.replace(',', '.'));
  throw new UserError(
    `${cell} may mean ${whole}${fraction} or ${Number(`${whole}.${fraction}`)}; write it with no separator, or with two decimals`,
  );
}

/** Commas inside braces belong to a glob. */
function itemsIn(cell: string): string[] {
  const items = cell.includes('\n') ? cell.split('\n') : cell.split(/[,;](?![^{}]{0,1024}\})/);
  return items.map((item) => item.trim()).filter(Boolean);
}

/** `a=1, b=2`, or a pair on each line. */
function pairsIn(cell: string): Record<string, string> | undefined {
  const items = cell.includes('\n') ? itemsIn(cell) : cell.split(/[,;] *(?=[\w.-]{1,256}=)/);
  const pairs = items.flatMap((item) =>
    item.includes('=') ? [item.split(/=(.*)/s, 2).map((side) => side.trim())] : [],
  );
  const map = Object.fromEntries(pairs);
  return Object.keys(map).length === items.length ? map : undefined;
}

/** The first reading that the field takes. With none it stays text, so that the schema words the complaint. */
export function cellValue(field: Field, cell: string, delimiter: string): unknown {
  const { key, schema } = field;
  const isJson = /^(?:\[\s*["[\]]|\{\s*["}])/.test(cell) && !(COMMANDS.includes(key) && /^(?:\[\[? |\{ )/.test(cell));
  const takesJson = key === 'input' ? field.part === undefined : key === 'command' || !accepts(schema, cell);
  if (takesJson && (isJson || (key === 'input' && cell.startsWith('[')))) return parseJson(cell, 'its JSON').value;
  if (key === 'runner' || key === 'fallback') return accepts(schema, cell) ? cell : itemsIn(cell);
  if (COMMANDS.includes(key)) return key === 'command' ? cell : [cell];
  if (accepts(schema, cell)) return cell;
  if (accepts(schema, 1)) return numberIn(cell, delimiter);
  const lower = cell.toLowerCase();
  const readings = [lower, BOOLEANS.get(lower), itemsIn(cell), itemsIn(cell).map(Number), pairsIn(cell)];
  return readings.find((reading) => reading !== undefined && accepts(schema, reading)) ?? cell;
}
