import { linkedTasks } from '../../../../shared/src/chains.js';
import { parseDuration } from '../../../../shared/src/duration.js';
import { Refusal } from '../../../../shared/src/problem.js';
import type { RetryOptions, TaskSpec } from '../../../../shared/src/task-spec.js';
import type { TaskRecord } from '../../core/model.js';
import { retryTask, whyNoBudget, whyNoRetry } from '../../core/task-control.js';
import { sharedTerms } from '../commit/rows.js';
import type { UnitOfWork } from '../commit/unit-of-work.js';
import type { Retried } from '../store.js';

function loadDependencies(unit: UnitOfWork, tasks: readonly TaskRecord[]): Promise<TaskRecord[]> {
  return unit.loadTasks([...new Set(tasks.flatMap((task) => task.state.waitsFor ?? []))]);
}

async function whyOrphaned({ sql }: UnitOfWork, spec: TaskSpec, id: string): Promise<string | undefined> {
  const needed = linkedTasks(spec);
  if (needed.length === 0) return undefined;
  const kept = await sql.all('SELECT task_seq FROM task_ids WHERE task_id = ANY(?)', needed);
  return kept.length < needed.length
    ? `Task ${id} builds on a task that is no longer kept; submit it again`
    : undefined;
}

async function replaceSpec(unit: UnitOfWork, task: TaskRecord, spec: TaskSpec): Promise<void> {
  const specText = JSON.stringify(spec);
  const termsText = JSON.stringify({ ...task.terms, timeoutMs: parseDuration(spec.timeout) });
  task.terms = sharedTerms(termsText);
  unit.specs.delete(task.seq);
  await unit.sql.run('UPDATE specs SET spec = ? WHERE task_seq = ?', specText, task.seq);
  await unit.sql.run('UPDATE tasks SET terms = ? WHERE seq = ?', termsText, task.seq);
}

/** For a task whose status and dependencies allow it. Returns what else stands in the way. */
async function retryWith(unit: UnitOfWork, task: TaskRecord, options: RetryOptions): Promise<string | undefined> {
  const { fresh, ...fields } = options;
  const hasChanges = Object.keys(fields).length > 0;
  // Most retries of many tasks need no spec.
  if (hasChanges || task.terms.hasContext || task.state.usage?.usd) {
    const [row] = await unit.sql.all<{ spec: string }>('SELECT spec FROM specs WHERE task_seq = ?', task.seq);
    const spec: TaskSpec = { ...JSON.parse(row?.spec ?? '{}'), ...fields };
    const obstacle = whyNoBudget(task, spec.max_cost_usd) ?? (await whyOrphaned(unit, spec, task.id));
    if (obstacle) return obstacle;
    if (hasChanges) await replaceSpec(unit, task, spec);
  }
  retryTask(unit.change, task, fresh);
  return undefined;
}

export async function retryOne(unit: UnitOfWork, task: TaskRecord, options: RetryOptions): Promise<void> {
  await unit.flush();
  await loadDependencies(unit, [task]);
  const obstacle = whyNoRetry(unit.change, task) ?? (await retryWith(unit, task, options));
  if (obstacle) throw new Refusal('conflict', obstacle);
}

/** Retries those that allow it, each after the tasks that it depends on, and says why not the rest. */
export async function retryAll(
  unit: UnitOfWork,
  tasks: readonly TaskRecord[],
  options: RetryOptions,
): Promise<Omit<Retried, 'passedOver'>> {
  await unit.flush();
  await loadDependencies(unit, tasks);
  const queued: Retried['queued'] = [];
  const refused: Retried['refused'] = [];
  for (const task of tasks.toSorted((first, second) => first.seq - second.seq)) {
    const obstacle = whyNoRetry(unit.change, task) ?? (await retryWith(unit, task, options));
    if (obstacle === undefined) queued.push(task.seq);
    else refused.push({ id: task.id, why: obstacle });
  }
  return { queued, refused };
}
