// Loads what the rule of `lineage.ts` asks for, and applies it.

import { workSources } from '../../../../shared/src/chains.js';
import { LIMITS } from '../../../../shared/src/limits.js';
import { PATCH_ARTIFACT } from '../../../../shared/src/statuses.js';
import type { TaskSpec } from '../../../../shared/src/task-spec.js';
import type { Change } from '../../core/change.js';
import { awaitStop, isUnsettled } from '../../core/dependencies.js';
import { startOfLanding } from '../../core/landing.js';
import {
  chooseStart,
  type Earlier,
  finalWork,
  type Heir,
  isSelfContained,
  type SourceTask,
  takesCheckpoints,
} from '../../core/lineage.js';
import type { AttemptId, Start, TaskRecord } from '../../core/model.js';
import type { Pair } from '../../core/routes.js';
import { hasSpentItsBudget } from '../../core/spend.js';
import { endTask, readyIfDue } from '../../core/transitions.js';
import { parseSpec } from '../../memory/packed-json.js';
import { PAST_THE_END } from '../db/page.js';
import type { Sql } from '../db/sql.js';
import { sharedTerms } from './rows.js';
import type { UnitOfWork } from './unit-of-work.js';

const ATTEMPTS_SEARCHED = 2_000;
const TASKS_SEARCHED = 4 * LIMITS.startsFrom;

type Reader = Pick<Sql, 'all'>;

const OF_THIS_ATTEMPT = 'task_seq = attempts.task_seq AND generation = attempts.generation';
export const EARLIER_ATTEMPTS_QUERY = `SELECT state, CASE WHEN result IS NULL THEN 0 ELSE 1 END AS has_result,
  (SELECT COUNT(*) FROM artifacts
   WHERE ${OF_THIS_ATTEMPT} AND name = '${PATCH_ARTIFACT}' AND is_part = 0 AND sha256 IS NOT NULL) AS patches,
  (SELECT manifest FROM checkpoints WHERE ${OF_THIS_ATTEMPT} AND is_late = 0) AS manifest
  FROM attempts WHERE task_seq = ? AND generation < ? ORDER BY generation DESC LIMIT ?`;

interface EarlierRow {
  state: string;
  has_result: number;
  patches: number;
  manifest: string | null;
}

/** Closed attempts, newest first. */
async function earlierAttempts(sql: Reader, taskSeq: number, before: number): Promise<Earlier[]> {
  if (before === 1) return [];
  const rows = await sql.all<EarlierRow>(EARLIER_ATTEMPTS_QUERY, taskSeq, before, ATTEMPTS_SEARCHED);
  return rows.map((row) => {
    const checkpoint: Earlier['checkpoint'] = row.manifest === null ? undefined : JSON.parse(row.manifest);
    const hasPatch = checkpoint ? checkpoint.work !== null : row.patches > 0;
    return { attempt: JSON.parse(row.state), hasPatch, hasResult: row.has_result > 0, checkpoint };
  });
}

/** Nearest first, and one past the bound at most. A task that saved nothing stands for its own sources. */
async function findSources(sql: Reader, spec: TaskSpec): Promise<SourceTask[]> {
  const found: SourceTask[] = [];
  const others = new Set(spec.starts_from);
  const seen = new Set<string>();
  /** Resolves to the task that it follows, if it stands for that one. */
  async function visit(id: string, isFollowed: boolean): Promise<string | undefined> {
    if (seen.has(id) || seen.size > TASKS_SEARCHED) return undefined;
    seen.add(id);
    const query = 'SELECT seq, terms FROM task_ids JOIN tasks ON seq = task_seq WHERE task_id = ?';
    const [task] = await sql.all<{ seq: number; terms: string }>(query, id);
    if (!task) return undefined;
    const attempts = await earlierAttempts(sql, task.seq, PAST_THE_END);
    const { ontoRef, hasContext } = sharedTerms(task.terms);
    found.push({ seq: task.seq, attempts, isFollowed, ontoRef });
    if (finalWork(attempts) || !hasContext) return undefined;
    const [row] = await sql.all<{ spec: string }>('SELECT spec FROM specs WHERE task_seq = ?', task.seq);
    const links = parseSpec(row?.spec ?? '{}');
    for (const source of workSources(links)) others.add(source);
    return links.follow_up_of;
  }
  for (let id = spec.follow_up_of; id !== undefined; ) id = await visit(id, true);
  for (const id of others) await visit(id, false);
  return found;
}

export async function findStart(
  sql: Reader,
  { taskSeq, generation }: AttemptId,
  heir: Heir,
  spec: TaskSpec,
): Promise<{ start: Start; sourceSeqs: number[] }> {
  const [own, sources] = await Promise.all([earlierAttempts(sql, taskSeq, generation), findSources(sql, spec)]);
  const start = chooseStart(heir, own, sources);
  return { start, sourceSeqs: isSelfContained(start) ? [] : sources.map(({ seq }) => seq) };
}

function failAsTooDeep(change: Change, task: TaskRecord): void {
  const message = `The work that it starts from lies behind more than ${TASKS_SEARCHED} tasks that saved none. Name the task that has the work`;
  task.state.failure = { code: 'invalid_task', class: 'deterministic', message };
  endTask(change, task, 'failed');
  // This commit has told dependents already, so the sweep tells its own.
  change.sweepBy(change.now);
}

/**
 * Where a ready task would start on that agent. So that it never starts from less than it should, it is held back
 * instead while the work that it starts from may yet change, or if the sidecar is too old for that work.
 */
export async function startOrHoldBack(
  unit: UnitOfWork,
  task: TaskRecord,
  { agent, offer }: Pair,
): Promise<Start | undefined> {
  const { change, sql } = unit;
  const { seq, state, terms } = task;
  if (state.lands) {
    await unit.loadWorkOf(state.lands);
    return startOfLanding(change, state.lands);
  }
  const spec = await unit.specOf(seq);
  const heir: Heir = {
    runner: offer.name,
    takesCheckpoints: takesCheckpoints(agent),
    ontoRef: terms.ontoRef,
    freshAfter: state.freshAfter,
    isBudgetSpent: hasSpentItsBudget(task, spec.max_cost_usd),
  };
  const { start, sourceSeqs } = await findStart(sql, { taskSeq: seq, generation: state.generation + 1 }, heir, spec);
  if (sourceSeqs.length > TASKS_SEARCHED) {
    failAsTooDeep(change, task);
    return undefined;
  }
  const unsettled = (await unit.loadTasks(sourceSeqs)).find((source) => isUnsettled(change, source));
  if (unsettled) {
    // It has no such row for a task that another stands for.
    const statement = 'INSERT INTO dependencies (needed_seq, task_seq) VALUES (?, ?) ON CONFLICT DO NOTHING';
    await sql.run(statement, unsettled.seq, seq);
    awaitStop(change, task, unsettled);
    return undefined;
  }
  if (heir.takesCheckpoints || !start.needsCheckpoints) return start;
  state.needsCheckpoints = true;
  readyIfDue(change, task);
  return undefined;
}
