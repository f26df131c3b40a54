// What becomes of each column: a field, a part of the prompt, nothing, or a refusal.

import { firstFew } from '../../../../shared/src/first-few.js';
import { accepts } from '../../../../shared/src/loosen.js';
import { UserError } from '../../../../shared/src/problem.js';
import { BATCH_TASK_HINTS } from '../../../../shared/src/task-hints.js';
import { adviceOn, misspelled } from '../../../../shared/src/validation.js';
import { PROMPT_FIELDS } from '../prompts.js';
import { COMMANDS, cellValue, FIELD_PATHS, type Field, fieldNamed, isList, pathOf, squeezed } from './fields.js';
import type { RowTemplate } from './row-template.js';
import type { Sheet } from './rows.js';

export interface Column {
  heading: string;
  place: number;
  field?: Field;
}

/** A tracker has columns of these names, with values of its own such as "High". */
const TRACKER_FIELDS = ['priority', 'type', 'labels', 'name', 'tier', 'workspace'];
const LIMITS_OF_TASK = ['timeout', 'max_cost_usd', 'max_iterations'];
/** To leave one of these out by a slip costs money, or lets bad work pass. */
const DEAR_TO_MISS = [...LIMITS_OF_TASK, 'runner', 'verify', 'depends_on'];
/** Other words for a limit, as in "Max cost ($)" and "Timeout (min)", once they are squeezed. */
const LIMIT_HEADINGS: [RegExp, string][] = [
  [/^(?:max(?:imum)?(?:cost|budget|spend|usd|\$)|(?:budget|(?:cost|spend)(?:limit|cap))(?:usd|\$)?$)/, 'max_cost_usd'],
  [/^(?:timeout|timelimit|max(?:imum)?time)/, 'timeout'],
  [/^max(?:imum)?iter/, 'max_iterations'],
];
const HEADINGS_NAMED = 60;
const MOST_FIELD_COLUMNS = 512;

export function quoted(headings: readonly string[]): string {
  const all = [...new Set(headings)].map((heading) => JSON.stringify(heading.slice(0, 64)));
  return firstFew(all, HEADINGS_NAMED);
}

const headingsOf = (columns: readonly Column[]): string => quoted(columns.map(({ heading }) => heading));

function fitsEveryRow(field: Field, place: number, { rows, delimiter }: Sheet): boolean {
  try {
    return rows.every(({ cells }) => !cells[place] || accepts(field.schema, cellValue(field, cells[place], delimiter)));
  } catch (error) {
    if (error instanceof UserError) return false;
    throw error;
  }
}

function repeats(columns: readonly Column[]): Column[] {
  const paths = columns.map(({ field }) => field && !isList(field) && pathOf(field));
  return columns.filter((_, index) => paths[index] && paths.indexOf(paths[index]) !== paths.lastIndexOf(paths[index]));
}

const limitMeantBy = (heading: string): string | undefined =>
  LIMIT_HEADINGS.find(([pattern]) => pattern.test(squeezed(heading)))?.[1];

function adviceFor(heading: string): string {
  const limit = limitMeantBy(heading);
  if (limit) return `did you mean "${limit}"?`;
  return heading.toLowerCase() === 'matrix' ? '' : adviceOn(heading, FIELD_PATHS, BATCH_TASK_HINTS).slice(2);
}

function refuseUnknown(unknown: readonly Column[], fail: (message: string) => never): void {
  if (unknown.length === 0) return;
  const advised = unknown.slice(0, HEADINGS_NAMED).map(({ heading }) => {
    const advice = adviceFor(heading);
    return quoted([heading]) + (advice && ` (${advice})`);
  });
  const subject =
    unknown.length === 1 ? `the column ${advised} is` : `the columns ${[...new Set(advised)].join(', ')} are`;
  // A limit that is put into the prompt limits nothing.
  const text = unknown.find((column) => !isSlip(column))?.heading.slice(0, 64);
  const otherwise = text ? `, or build each prompt from the columns, as in --prompt 'Do this: \${{ ${text} }}'` : '';
  fail(`${subject} no field of a task. Rename or remove ${unknown.length === 1 ? 'it' : 'them'}${otherwise}`);
}

/** An export keeps all of its columns. Only one that is plainly meant as a field stays one. */
function besideTemplate(columns: readonly Column[], sheet: Sheet, template: RowTemplate): Column[] {
  const repeated = new Set(repeats(columns));
  const hasRepo = columns.some(({ field }) => field?.part === 'repo');
  return columns.map((column) => {
    const { heading, place, field } = column;
    if (!field) return column;
    const isUsed = template.uses(heading);
    const mayBeOther = (isUsed && !LIMITS_OF_TASK.includes(field.key)) || TRACKER_FIELDS.includes(pathOf(field));
    const isOther =
      PROMPT_FIELDS.includes(field.key) ||
      // With no repository beside it, this is the reference of a ticket.
      (heading.toLowerCase() === 'ref' && !hasRepo) ||
      // A command that the prompt quotes is not to be run.
      (isUsed && COMMANDS.includes(field.key)) ||
      (mayBeOther && (repeated.has(column) || !fitsEveryRow(field, place, sheet)));
    return isOther ? { heading, place } : column;
  });
}

/** An export's own columns often look like a field: "Project" is one letter from `protect`, and "Mode" from `model`. */
function isSlip({ heading }: Column): boolean {
  return !fieldNamed(heading) && DEAR_TO_MISS.includes(limitMeantBy(heading) ?? misspelled(heading, FIELD_PATHS) ?? '');
}

/** The columns that have a heading, and what the user should know of them. `fail` names the header's line. */
export function readColumns(
  sheet: Sheet,
  template: RowTemplate | undefined,
  fail: (message: string) => never,
): { columns: Column[]; remarks: string[] } {
  const named = sheet.header.cells.flatMap((heading, place) =>
    heading ? { heading, place, field: fieldNamed(heading) } : [],
  );
  const fieldCount = named.filter(({ field }) => field).length;
  if (fieldCount > MOST_FIELD_COLUMNS) fail(`is past the limit of ${MOST_FIELD_COLUMNS} columns that name fields`);
  const lead =
    template || fieldCount > 0 ? '' : 'no row names a field, such as "prompt", so this one is taken as the header: ';
  const columns = template ? besideTemplate(named, sheet, template) : named;
  const unused = columns.filter(({ heading, field }) => !field && !template?.uses(heading));
  refuseUnknown(template ? unused.filter(isSlip) : unused, (message) => fail(lead + message));
  const twice = repeats(columns);
  if (twice.length > 0) fail(`the column ${headingsOf(twice)} is given twice; keep one`);
  if (!template) return { columns, remarks: [] };
  const fields = columns.filter(({ field }) => field);
  const order = fields.some(({ field }) => field?.key === 'priority') ? '; a higher priority goes first' : '';
  const remarks = [
    fields.length > 0 && `these columns set fields of the tasks: ${headingsOf(fields)}${order}`,
    unused.length > 0 && `these columns are left out, since --prompt does not use them: ${headingsOf(unused)}`,
  ];
  return { columns, remarks: remarks.filter((remark) => remark !== false) };
}
