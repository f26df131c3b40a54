// Chooses how a task file is read, or says what to do with one that cannot be.
import { dirname, extname } from 'node:path';
import { isObject } from '../../../shared/src/json-object.js';
import { parseSource } from '../../../shared/src/node/parse-source.js';
import { UserError } from '../../../shared/src/problem.js';
import { note } from '../output/terminal.js';
import { readPromptLines } from './prompt-lines.js';
import { readSource, sourceName } from './read.js';
import type { TaskSource } from './source.js';
import { TaskFile } from './submission.js';
import { fieldNamed } from './table/fields.js';
import { looksLikeTable, readTable } from './table/read-table.js';

const AS_LIST = 'put one prompt on each line of a .txt file, or write a YAML list';
const FOR_MARKDOWN = `For one task give it as --prompt-file; for several, ${AS_LIST}`;

const NOT_READ: [endings: RegExp, advice: string][] = [
  [/^\.(xls[xmb]?|ods|numbers|gsheet)$/, 'is a workbook, which is not read. Save its sheet as CSV, in UTF-8'],
  [/^\.(md|markdown|mdx)$/, `is Markdown, which is not read as tasks. ${FOR_MARKDOWN}`],
  [/^\.(docx?|odt|rtf|pdf|pages|html?)$/, `is a document, which is not read. Copy its text, and ${AS_LIST}`],
  [/^\.(toml|xml|ini)$/, 'is in a format that is not read. Write the tasks in YAML, JSON or CSV'],
  [/^\.(zip|gz|tgz|tar)$/, 'is an archive. Unpack it, and give the file of tasks that it holds'],
];

const CHECKLIST = /^[ \t]*(?:[-*+]|\d+[.)]) \[[ xX]\] +[^\s#]/m;
/** After any comments: JSON, a YAML list, or a key in lower case. */
const STRUCTURED = /^(?:[ \t]*(?:#.*)?\n)*[ \t]*(?:\{|\[\s*["{\]]|\[\s*\n|-\s|---|%YAML|```|[a-z_]+:\s)/;

function parseStructured(text: string, source: string): TaskSource | UserError {
  try {
    return parseSource(text, source);
  } catch (error) {
    if (error instanceof UserError) return error;
    throw error;
  }
}

/** "Orders: add an index" is YAML too, so it takes a task's own word to show that a text is meant as that. */
function namesField(parsed: TaskSource | UserError): boolean {
  if (parsed instanceof UserError || !isObject(parsed.value)) return false;
  return Object.keys(parsed.value).some((key) => /^(tasks|defaults)$/i.test(key) || fieldNamed(key) !== undefined);
}

/** A prompt such as "Rename name, prompt, and command" looks like a header too, so an error tells of both readings. */
function readTextAsTable(text: string, source: string): TaskSource {
  try {
    return readTable(text, source, undefined);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    throw new UserError(
      `${error.message}. The file was read as a table, since a line looks like a header; if its lines are prompts, write them as a YAML list`,
    );
  }
}

/** `template` is the text of `--prompt`, which a table fills from its columns. */
export function parseTasks(given: string, source: string, template?: string): TaskSource {
  const text = given.replace(/\r\n?/g, '\n').replace(/^\uFEFF+/gm, '');
  const ending = extname(source).toLowerCase();
  if (/^\.(csv|tsv|tab)$/.test(ending)) return readTable(text, source, template);
  const parsed = parseStructured(text, source);
  const isUnderstood = !(parsed instanceof UserError) && typeof parsed.value !== 'string';
  if (!isUnderstood && CHECKLIST.test(text))
    throw new UserError(`${source} is a Markdown checklist, which is not read as tasks. ${FOR_MARKDOWN}`);
  const isPlainText = ending === '.txt' && !STRUCTURED.test(text.slice(0, 64 * 1024)) && !namesField(parsed);
  const mayBeTable = isPlainText || (!isUnderstood && !/^\.(json|jsonl|ndjson|ya?ml)$/.test(ending));
  if (mayBeTable && looksLikeTable(text, template)) {
    return isPlainText && template === undefined ? readTextAsTable(text, source) : readTable(text, source, template);
  }
  if (isPlainText) return readPromptLines(text, source);
  if (parsed instanceof UserError) throw parsed;
  return parsed;
}

/** Any task file, or for `-` standard input. `template` is the text of `--prompt`. */
export async function openTaskFile(path: string, template?: string): Promise<TaskFile> {
  const source = sourceName(path);
  const [, advice] = NOT_READ.find(([endings]) => endings.test(extname(path).toLowerCase())) ?? [];
  if (advice) throw new UserError(`${source} ${advice}`);
  const parsed = parseTasks(await readSource(path), source, template);
  for (const remark of parsed.remarks ?? []) note(remark);
  return new TaskFile(parsed, source, dirname(path));
}
