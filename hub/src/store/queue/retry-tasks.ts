import { linkedTasks } from '../../../../shared/src/chains.js';
import { Refusal } from '../../../../shared/src/problem.js';
import type { RetryOptions, TaskSpec } from '../../../../shared/src/task-spec.js';
import type { StoredSpec } from '../../core/escalation.js';
import type { TaskRecord } from '../../core/model.js';
import { retryTask, whyNoBudget, whyNoRetry } from '../../core/task-control.js';
import { deadlinesOf } from '../../core/terms.js';
import { encodeJson, parseSpec } from '../../memory/packed-json.js';
import { sharedTerms } from '../commit/rows.js';
import type { UnitOfWork } from '../commit/unit-of-work.js';
import { recallAllWaits } from '../commit/waits.js';
import type { SqlValue, Table } from '../db/sql.js';
import type { Retried, RetryOrder } from '../store.js';
import { needsMaintain } from './intake.js';

/** Each query is a round trip, during which no other request can write. */
const TASKS_PER_QUERY = 200;
const SPEC_CHANGES: Table = { name: 'specs', key: ['task_seq'], columns: { spec: 'text', task_seq: 'integer' } };
const TERMS_CHANGES: Table = { name: 'tasks', key: ['seq'], columns: { terms: 'text', seq: 'integer' } };

async function loadDependencies(unit: UnitOfWork, tasks: readonly TaskRecord[]): Promise<void> {
  for (const task of tasks) await recallAllWaits(unit, task);
  await unit.loadTasks([...new Set(tasks.flatMap((task) => task.state.waitsFor ?? []))]);
  for (const { state } of tasks) if (state.lands) await unit.loadWorkOf(state.lands);
}

function refusalOfCaller({ id, state }: TaskRecord, mayLand: boolean | undefined): Refusal | undefined {
  return state.lands && !mayLand ? needsMaintain(`Retrying the landing ${id}`) : undefined;
}

async function loadSpecs({ sql }: UnitOfWork, tasks: readonly TaskRecord[]): Promise<Map<number, TaskSpec>> {
  if (tasks.length === 0) return new Map();
  const query = 'SELECT task_seq, spec FROM specs WHERE task_seq = ANY(?)';
  const rows = await sql.all<{ task_seq: number; spec: string }>(
    query,
    tasks.map(({ seq }) => seq),
  );
  return new Map(rows.map(({ task_seq, spec }) => [task_seq, parseSpec(spec)]));
}

/** Of the tasks that the specs name, the ids of those that are still stored. */
async function findKept({ sql }: UnitOfWork, specs: Iterable<TaskSpec>): Promise<Set<string>> {
  const needed = [...new Set([...specs].flatMap(linkedTasks))];
  if (needed.length === 0) return new Set();
  const rows = await sql.all<{ task_id: string }>('SELECT task_id FROM task_ids WHERE task_id = ANY(?)', needed);
  return new Set(rows.map(({ task_id }) => task_id));
}

function whyNotAgain(task: TaskRecord, spec: TaskSpec, kept: ReadonlySet<string>): string | undefined {
  const isOrphan = linkedTasks(spec).some((id) => !kept.has(id));
  const orphaned = `Task ${task.id} builds on a task that is no longer kept; submit it again`;
  return whyNoBudget(task, spec.max_cost_usd) ?? (isOrphan ? orphaned : undefined);
}

/** A timeout that a retry gives holds for either tier. */
function withChanges(spec: StoredSpec, fields: Omit<RetryOptions, 'fresh'>): StoredSpec {
  const auto = spec.auto && fields.timeout !== undefined ? { assessment: spec.auto.assessment } : spec.auto;
  return { ...spec, ...fields, auto };
}

async function retrySome(
  unit: UnitOfWork,
  tasks: readonly TaskRecord[],
  { fresh, mayLand, ...fields }: RetryOrder,
  { queued, refused }: Omit<Retried, 'passedOver'>,
): Promise<void> {
  const hasChanges = Object.keys(fields).length > 0;
  // Most retries of many tasks need no spec.
  const specs = await loadSpecs(
    unit,
    tasks.filter(({ terms, state }) => hasChanges || terms.hasContext || state.usage?.usd),
  );
  const kept = await findKept(unit, specs.values());
  const specRows: SqlValue[][] = [];
  const termsRows: SqlValue[][] = [];
  for (const task of tasks) {
    const stored = specs.get(task.seq);
    const spec = stored && withChanges(stored, fields);
    const obstacle =
      refusalOfCaller(task, mayLand)?.message ??
      whyNoRetry(unit.change, task) ??
      (spec && whyNotAgain(task, spec, kept));
    if (obstacle) {
      refused.push({ id: task.id, why: obstacle });
      continue;
    }
    if (spec && hasChanges) {
      const termsText = JSON.stringify({ ...task.terms, ...deadlinesOf(spec) });
      task.terms = sharedTerms(termsText);
      unit.specs.delete(task.seq);
      specRows.push([encodeJson(spec), task.seq]);
      termsRows.push([termsText, task.seq]);
    }
    retryTask(unit.change, task, fresh);
    queued.push(task.seq);
  }
  if (specRows.length === 0) return;
  await unit.sql.save([
    { action: 'update', table: SPEC_CHANGES, rows: specRows },
    { action: 'update', table: TERMS_CHANGES, rows: termsRows },
  ]);
}

/** Retries those that allow it, each after the tasks that it depends on, and says why not the rest. */
export async function retryAll(
  unit: UnitOfWork,
  tasks: readonly TaskRecord[],
  options: RetryOrder,
): Promise<Omit<Retried, 'passedOver'>> {
  await unit.flush();
  await loadDependencies(unit, tasks);
  const outcome: Omit<Retried, 'passedOver'> = { queued: [], refused: [] };
  const ordered = tasks.toSorted((first, second) => first.seq - second.seq);
  for (let start = 0; start < ordered.length; start += TASKS_PER_QUERY) {
    await retrySome(unit, ordered.slice(start, start + TASKS_PER_QUERY), options, outcome);
  }
  return outcome;
}

export async function retryOne(unit: UnitOfWork, task: TaskRecord, options: RetryOrder): Promise<void> {
  const forbidden = refusalOfCaller(task, options.mayLand);
  if (forbidden) throw forbidden;
  const [refusal] = (await retryAll(unit, [task], options)).refused;
  if (refusal) throw new Refusal('conflict', refusal.why);
}
