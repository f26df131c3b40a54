// What a sidecar needs to know of a thread to word a commit or a pull request.
import type { Story } from '../../../../shared/src/landing.js';
import { commandText } from '../../../../shared/src/shell.js';
import { roundUsd } from '../../../../shared/src/usage.js';
import type { TaskState } from '../../core/model.js';
import { parseResult, parseSpec } from '../../memory/packed-json.js';
import { LOADED_WEIGHT, type Room } from '../../memory/room.js';
import type { Sql } from '../db/sql.js';
import { SizeRecords } from '../outputs/sizes.js';
import { earlierSteps } from './threads.js';

const TEXT_LENGTH = 8_000;
/** Beside the first. */
const LAST_STEPS_TOLD = 5;

type Reader = Pick<Sql, 'all'>;
type Texts = Pick<Story['steps'][number], 'ask' | 'answer' | 'is_command'>;

const UNTOLD: Texts = { ask: '', answer: '', is_command: false };

const startOf = (text = ''): string => Buffer.from(text.slice(0, TEXT_LENGTH)).toString();

async function textsOf(sql: Reader, seq: number): Promise<Texts> {
  const [row] = await sql.all<{ spec: string; result: string | null }>(
    `SELECT spec, result FROM specs JOIN tasks ON seq = specs.task_seq
     LEFT JOIN attempts ON attempts.task_seq = seq AND generation = result_generation AND finished_at IS NOT NULL
     WHERE specs.task_seq = ?`,
    seq,
  );
  if (!row) return UNTOLD;
  const { command, prompt } = parseSpec(row.spec);
  if (command !== undefined) return { ask: startOf(commandText(command)), answer: '', is_command: true };
  return { ask: startOf(prompt), answer: startOf(parseResult(row.result ?? '{}').output), is_command: false };
}

/** The tasks whose work is in a landing's commit, beside the one that it lands. */
export async function landedWith(sql: Reader, landingSeq: number): Promise<number[]> {
  const [row] = await sql.all<{ state: string }>('SELECT state FROM tasks WHERE seq = ?', landingSeq);
  const { lands }: Partial<TaskState> = JSON.parse(row?.state ?? '{}');
  return lands?.steps.map(({ taskSeq }) => taskSeq) ?? [];
}

/** Of the thread that leads to `seq`, and of the tasks in `chain`. Nothing if they are gone. */
export async function storyOf(
  sql: Reader,
  seq: number,
  chain: readonly number[],
  room: Room,
): Promise<Story | undefined> {
  const seqs = [seq, ...(await earlierSteps(sql, seq)), ...chain];
  const query = 'SELECT seq, id, state FROM tasks WHERE seq = ANY(?) ORDER BY seq';
  const rows = await sql.all<{ seq: number; id: string; state: string }>(query, seqs);
  const [first] = rows;
  if (!first) return undefined;
  const told = new Set([first, ...rows.slice(-LAST_STEPS_TOLD)].map((row) => row.seq));
  const sizes = await new SizeRecords(sql).ofTasks([...told]);
  // They are read one at a time.
  await room.resize(room.bytes + Math.max(0, ...sizes.map(([, bytes]) => bytes)) * LOADED_WEIGHT);
  const story: Story = { thread_id: first.id, steps: [], cost_usd: null, cost_complete: true };
  for (const row of rows) {
    const { name, usage }: TaskState = JSON.parse(row.state);
    story.steps.push({
      task_id: row.id,
      name: name ?? null,
      ...(told.has(row.seq) ? await textsOf(sql, row.seq) : UNTOLD),
    });
    if (usage?.priced) story.cost_usd = roundUsd((story.cost_usd ?? 0) + usage.usd);
    if (usage?.unpriced) story.cost_complete = false;
  }
  return story;
}
