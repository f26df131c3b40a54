import type { Batch } from '../../../../shared/src/batch.js';
import type { PageQuery } from '../../../../shared/src/queries.js';
import { isEnded } from '../../../../shared/src/statuses.js';
import type { Failure, Page } from '../../../../shared/src/task.js';
import type { BatchRecord, TaskRecord } from '../../core/model.js';
import { cancelTask } from '../../core/task-control.js';
import { batchView } from '../../core/views.js';
import type { StoreContext } from '../commit/context.js';
import { notFound, type UnitOfWork } from '../commit/unit-of-work.js';
import { numericCursor, PAST_THE_END } from '../db/page.js';
import type { BatchStore } from '../store.js';
import { submitBatch } from './submit-batch.js';

export async function requireBatch(unit: UnitOfWork, id: string): Promise<BatchRecord> {
  const [batch] = await unit.queryBatches('SELECT * FROM batches WHERE id = ?', id);
  if (!batch) throw notFound('batch', id);
  return batch;
}

function loadTasksOf(unit: UnitOfWork, { firstSeq, state }: BatchRecord): Promise<TaskRecord[]> {
  return unit.queryTasks(
    'SELECT * FROM tasks WHERE seq >= ? AND seq < ? ORDER BY seq',
    firstSeq,
    firstSeq + state.total,
  );
}

export async function cancelBatch(unit: UnitOfWork, batch: BatchRecord, cause?: Failure): Promise<void> {
  for (const task of await loadTasksOf(unit, batch)) if (!isEnded(task.status)) cancelTask(unit.change, task, cause);
}

async function listBatches(unit: UnitOfWork, { limit, cursor }: PageQuery): Promise<Page<Batch>> {
  const before = numericCursor(cursor, PAST_THE_END);
  const query = 'SELECT * FROM batches WHERE first_seq < ? ORDER BY first_seq DESC LIMIT ?';
  const batches = await unit.queryBatches(query, before, limit + 1);
  return {
    items: batches.slice(0, limit).map((batch) => batchView(batch, unit.change.now)),
    next_cursor: batches.length > limit ? String(batches[limit - 1]?.firstSeq) : null,
  };
}

export function createBatchStore(context: StoreContext): BatchStore {
  const { committer } = context;
  const show = (unit: UnitOfWork, batch: BatchRecord): Batch => batchView(batch, unit.change.now);
  return {
    submit: (input, submittedBy) => submitBatch(context, input, submittedBy),
    get: (id) => committer.inspect(async (unit) => show(unit, await requireBatch(unit, id))),
    list: (page) => committer.inspect((unit) => listBatches(unit, page)),
    cancel: (id) =>
      committer.writeAndAnswer(async (unit) => {
        const batch = await requireBatch(unit, id);
        await cancelBatch(unit, batch);
        return batch;
      }, show),
  };
}
