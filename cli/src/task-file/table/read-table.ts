// A task from each row of a CSV or TSV file.

import { isObject } from '../../../../shared/src/json-object.js';
import { formatBytes, LIMITS } from '../../../../shared/src/limits.js';
import { refuseCodeFence } from '../../../../shared/src/node/text-file.js';
import { UserError } from '../../../../shared/src/problem.js';
import { PROMPT_FIELDS, saysWhatToDo } from '../prompts.js';
import type { TaskSource } from '../source.js';
import { type Column, quoted, readColumns } from './columns.js';
import { cellValue, type Field, fieldNamed, isList, pathOf, squeezed } from './fields.js';
import { RowTemplate } from './row-template.js';
import { hasHeading, type Row, readSheet, type Sheet } from './rows.js';

type Task = Record<string, unknown>;

const SAYS_WHAT_TO_RUN = [...PROMPT_FIELDS, 'command'];
/** As under the header of a table in Markdown, or in a database's output. */
const isRule = (cell: string): boolean => /^[-=+|: ]+$/.test(cell) && /[-=]/.test(cell);

/** For a file whose name does not say. */
export function looksLikeTable(text: string, prompt: string | undefined): boolean {
  const template = RowTemplate.of(prompt);
  return hasHeading(
    text,
    (heading) => template?.uses(heading) ?? SAYS_WHAT_TO_RUN.includes(fieldNamed(heading)?.key ?? ''),
  );
}

function put(task: Task, field: Field, value: unknown): void {
  const given = field.part === undefined ? value : { [field.part]: value };
  const earlier = task[field.key];
  if (earlier === undefined) task[field.key] = given;
  else if (isList(field)) task[field.key] = [earlier, given].flat();
  else if (isObject(earlier) && isObject(given) && !Object.keys(given).some((part) => Object.hasOwn(earlier, part)))
    task[field.key] = { ...earlier, ...given };
  else throw new UserError(`another column gives ${field.key} too`);
}

function taskOf({ cells }: Row, columns: readonly Column[], { header, delimiter }: Sheet): Task {
  if (cells.every((cell) => !cell || isRule(cell))) throw new UserError('is a line of dashes, and no task; remove it');
  const stray = cells.findIndex((cell, place) => cell && !header.cells[place]);
  if (stray >= 0) {
    const advice = `give the column a heading, or put a cell that holds ${JSON.stringify(delimiter)} in quotes`;
    throw new UserError(`column ${stray + 1} has no heading, and holds ${quoted([cells[stray] as string])}; ${advice}`);
  }
  const task: Task = {};
  for (const { heading, place, field } of columns) {
    try {
      if (field && cells[place]) put(task, field, cellValue(field, cells[place], delimiter));
    } catch (error) {
      throw error instanceof UserError ? new UserError(`column ${quoted([heading])}: ${error.message}`) : error;
    }
  }
  return task;
}

function checkHeader({ header }: Sheet, template: RowTemplate | undefined, fail: (message: string) => never): void {
  const headings = header.cells.filter(Boolean);
  const missing = template?.missingFrom(headings);
  if (missing !== undefined)
    fail(`--prompt uses \${{ ${missing} }}, and there is no such column; the columns are ${quoted(headings)}`);
}

/** Files that were joined with `cat` repeat their header. One in another order would swap the cells below it. */
function repeatsHeader(row: Row, header: Row, source: string): boolean {
  const namesOf = ({ cells }: Row): string[] => cells.map(squeezed);
  const [names, headings] = [namesOf(row), namesOf(header)];
  if (names.filter(Boolean).toSorted().join() !== headings.filter(Boolean).toSorted().join()) return false;
  if (headings.every((heading, place) => heading === (names[place] ?? ''))) return true;
  throw new UserError(
    `${source}:${row.line}: row ${row.number}: is the header again, in another order; make it one table`,
  );
}

/** `prompt` is the text of `--prompt`. The lines of `text` end in LF. */
export function readTable(text: string, source: string, prompt: string | undefined): TaskSource {
  if (text.length > LIMITS.batchRequestBytes)
    throw new UserError(`${source} is past the limit of ${formatBytes(LIMITS.batchRequestBytes)}`);
  refuseCodeFence(text, source);
  const template = RowTemplate.of(prompt);
  const whole = readSheet(text, source, (heading) => fieldNamed(heading) !== undefined || !!template?.uses(heading));
  if (!whole) return { value: undefined, lineOf: () => 1 };
  const { header, above } = whole;
  const rows = whole.rows.filter((row) => !repeatsHeader(row, header, source));
  const sheet = { ...whole, rows };
  const fail = (message: string): never => {
    throw new UserError(`${source}:${header.line}: ${message}`);
  };
  checkHeader(sheet, template, fail);
  const { columns, remarks } = readColumns(sheet, template, fail);
  const promptColumn = columns.find(({ field }) => PROMPT_FIELDS.includes(field?.key ?? ''));
  if (promptColumn && prompt !== undefined) {
    fail(
      `--prompt would replace each cell of the column ${quoted([promptColumn.heading])}; put \${{ ${promptColumn.heading} }} into it`,
    );
  }
  const promptOf = template?.filler(header.cells);
  const tasks = rows.map((row) => {
    try {
      const task = taskOf(row, columns, sheet);
      if (promptColumn && !saysWhatToDo(task)) {
        throw new UserError(`column ${quoted([promptColumn.heading])} is empty; fill it in, or remove the row`);
      }
      if (!promptOf) return task;
      const prompt = promptOf(row.cells);
      if (prompt === undefined)
        throw new UserError('every column that --prompt uses is empty; fill one in, or remove the row');
      return { ...task, prompt };
    } catch (error) {
      throw error instanceof UserError
        ? new UserError(`${source}:${row.line}: row ${row.number}: ${error.message}`)
        : error;
    }
  });
  const titles = above.map(({ cells }) => cells.filter(Boolean).join(' '));
  if (titles.length > 0) remarks.unshift(`the header is row ${header.number}; left out above it: ${quoted(titles)}`);
  const columnOf = (path: string): string | undefined =>
    columns.find(({ field }) => field && `${path}.`.replace('[', '.').startsWith(`${pathOf(field)}.`))?.heading;
  return {
    value: tasks,
    lineOf: ([index]) => (rows[Number(index)] ?? header).line,
    table: { rowOf: (index) => (rows[index] ?? header).number, columnOf, hasTemplate: template !== undefined },
    remarks: remarks.map((remark) => `${source}: ${remark}`),
  };
}
