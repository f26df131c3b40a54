// The part of a task that is searched. Nothing else of it, such as its `env` or `input`, reaches the index.
import { stripVTControlCharacters } from 'node:util';
import { ownChanges } from '../../../../../shared/src/result.js';
import type { SearchedField } from '../../../../../shared/src/search.js';
import { isEnded, type TaskStatus } from '../../../../../shared/src/statuses.js';
import { parseResult, parseSpec } from '../../../memory/packed-json.js';
import type { JudgedStep } from '../../commit/judged-step.js';
import type { Sql } from '../../db/sql.js';

export type StepKind = 'agent' | 'command' | 'catch_up';

export interface TaskTexts extends Record<SearchedField, string> {
  seq: number;
  id: string;
  version: string;
  repo?: string;
  isAccepted: boolean;
  kind: StepKind;
}

/** In characters. */
const INDEXED_LENGTH = { prompt: 8_000, answer: 16_000, paths: 8_000 };
export const MOST_INDEXED_LENGTH = INDEXED_LENGTH.prompt + INDEXED_LENGTH.answer + INDEXED_LENGTH.paths;

/** Changes whenever a task's entry in the index may have to. */
export const VERSION = `COALESCE(result_generation, 0) || ' ' || COALESCE(finished_at, 0) || ' ' || COALESCE(judged, '')`;

interface Row {
  seq: number;
  id: string;
  status: TaskStatus;
  version: string;
  judged: string | null;
  spec: string;
  result: string | null;
}

/** A text that is too long loses its middle. */
export function withinLength(text: string, length: number): string {
  if (text.length <= length) return text;
  const half = Math.floor((length - 3) / 2);
  return `${text.slice(0, half)} … ${text.slice(-half)}`;
}

/** With no colours, nothing that turns the text round, and no control character but tabs and line feeds. */
function plainText(text: string, length: number): string {
  return stripVTControlCharacters(withinLength(text, length))
    .replace(/[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu, ' ')
    .toWellFormed();
}

/** To accept a task that failed only dismisses it. A landing is never `judged`. */
function isAccepted({ status, judged }: Row): boolean {
  const step: JudgedStep | null = JSON.parse(judged ?? 'null');
  return isEnded(status) && step?.verdict === 'accepted' && !step.unfinished;
}

function textsOf(row: Row): TaskTexts {
  const { name = '', prompt, command, workspace, catch_up } = parseSpec(row.spec);
  const result = parseResult(row.result ?? '{}');
  const workKind = command === undefined ? 'agent' : 'command';
  return {
    seq: row.seq,
    id: row.id,
    version: row.version,
    repo: workspace?.repo,
    isAccepted: isAccepted(row),
    kind: catch_up ? 'catch_up' : workKind,
    name: plainText(name, name.length),
    prompt: plainText([prompt ?? [], command ?? []].flat().join(' '), INDEXED_LENGTH.prompt),
    answer: plainText(result.output ?? '', INDEXED_LENGTH.answer),
    paths: plainText(ownChanges(result)?.paths.join('\n') ?? '', INDEXED_LENGTH.paths),
  };
}

/** Oldest first, without those that are gone. It loads each whole spec and result, so weigh them first. */
export async function readTexts(sql: Pick<Sql, 'all'>, seqs: readonly number[]): Promise<TaskTexts[]> {
  if (seqs.length === 0) return [];
  const rows = await sql.all<Row>(
    `SELECT seq, id, status, judged, ${VERSION} AS version, (SELECT spec FROM specs WHERE task_seq = seq) AS spec,
       (SELECT result FROM attempts WHERE task_seq = seq AND generation = result_generation) AS result
     FROM tasks WHERE seq = ANY(?) ORDER BY seq`,
    seqs,
  );
  return rows.map(textsOf);
}
