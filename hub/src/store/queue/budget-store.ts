import type { CostCorrection } from '../../../../shared/src/budget.js';
import type { AttemptRef } from '../../../../shared/src/messages.js';
import { invalidRequest, Refusal } from '../../../../shared/src/problem.js';
import type { Usage } from '../../../../shared/src/result.js';
import { batchOf, hasReachedCap, setCap } from '../../core/cap.js';
import type { BatchRecord, TaskRecord } from '../../core/model.js';
import { budgetOf, correctCost, setMonthlyLimit, takeSavedUsage } from '../../core/spend.js';
import { batchView } from '../../core/views.js';
import type { StoreContext } from '../commit/context.js';
import type { UnitOfWork } from '../commit/unit-of-work.js';
import type { BudgetStore } from '../store.js';
import { requireBatch } from './batch-store.js';
import { showTask } from './show-tasks.js';
import { requireAttempt } from './task-store.js';

/** The oldest. Each is an issue, and the dashboard lists all of those. */
const BATCHES_WITH_ISSUES = 100;

export function findCapAlerts(unit: UnitOfWork): Promise<BatchRecord[]> {
  const query = 'SELECT * FROM batches WHERE cap_alert IS NOT NULL ORDER BY first_seq LIMIT ?';
  return unit.queryBatches(query, BATCHES_WITH_ISSUES);
}

async function reportSpend(unit: UnitOfWork, ref: AttemptRef, usage: Usage | undefined): Promise<boolean> {
  const [task, attempt] = await requireAttempt(unit, ref);
  if (usage && attempt.outcome === undefined) takeSavedUsage(unit.change, task, attempt, usage);
  return hasReachedCap(batchOf(unit.change, task));
}

function onlyGeneration({ id, state: { generation } }: TaskRecord): number {
  if (generation === 0) throw new Refusal('conflict', `Task ${id} has not run, so it has no cost to correct`);
  if (generation === 1) return generation;
  throw invalidRequest([{ path: 'generation', message: `is required, since the task has had ${generation} attempts` }]);
}

async function storeCorrection(unit: UnitOfWork, id: string, input: CostCorrection, by: string): Promise<TaskRecord> {
  const { change, sql } = unit;
  const { cost_usd: usd, note, generation = onlyGeneration(await unit.requireTask(id)) } = input;
  const [task, attempt] = await requireAttempt(unit, { task_id: id, generation });
  if (attempt.outcome === undefined) {
    throw new Refusal(
      'conflict',
      `Attempt ${generation} of task ${id} is still open; correct its cost once it has ended`,
    );
  }
  correctCost(change, task, attempt, usd);
  change.taskEvent(task, 'cost_corrected', { generation, usd, by, note: note || undefined });
  await unit.rewriteAttempt(attempt);
  // Not through `change.writes`, which would date the waste anew.
  const ofWaste = 'UPDATE waste SET wasted_usd = ? WHERE task_id = ? AND generation = ?';
  if (attempt.waste) await sql.run(ofWaste, usd, id, generation);
  return task;
}

export function createBudgetStore({ committer }: StoreContext): BudgetStore {
  return {
    setCap: (id, usd, by) =>
      committer.writeAndAnswer(
        async (unit) => {
          const batch = await requireBatch(unit, id);
          setCap(unit.change, batch, usd, by);
          return batch;
        },
        (unit, batch) => batchView(batch, unit.change.now),
      ),
    setMonthlyLimit: (usd, by) =>
      committer.write(({ change }) => {
        setMonthlyLimit(change, usd, by);
        return budgetOf(change);
      }),
    correctCost: (id, input, by) => committer.writeAndAnswer((unit) => storeCorrection(unit, id, input, by), showTask),
    reportSpend: (ref, usage) => committer.write((unit) => reportSpend(unit, ref, usage)),
  };
}
