import type { BatchInput, BatchReceipt } from '../../../../shared/src/batch.js';
import { errorsUnder, planBatch, withIds } from '../../../../shared/src/batch-plan.js';
import { formatBytes, LIMITS } from '../../../../shared/src/limits.js';
import { type FieldError, invalidRequest, Refusal } from '../../../../shared/src/problem.js';
import { addBatch } from '../../core/submission.js';
import type { StoreContext } from '../commit/context.js';
import type { UnitOfWork } from '../commit/unit-of-work.js';
import { TABLES } from '../db/tables.js';
import { type Draft, draftTask, findKeyUses, KnownSpecs, keyMismatch, storeDraft, unknownLinks } from './intake.js';
import { bodyHash, idempotencyHash } from './keys.js';

/** Heartbeats and other requests get a turn between this many. */
const DRAFTS_PER_TURN = 1_000;

interface BatchDraft {
  receipt: BatchReceipt;
  /** Each after those that it depends on. `index` is its place as submitted. */
  tasks: { index: number; draft: Draft }[];
  /** Stored tasks that the batch depends on. */
  outsideIds: string[];
}

async function draftBatch({ database, settings, clock, newId }: StoreContext, input: BatchInput): Promise<BatchDraft> {
  const batchId = newId();
  const ids: string[] = Array(input.tasks.length);
  const tasks: BatchDraft['tasks'] = [];
  const outsideIds = new Set<string>();
  const errors: FieldError[] = [];
  let length = 0;
  const known = new KnownSpecs(database.read);
  const refused = new Set<number | string>();
  for (const planned of planBatch(input)) {
    const { index, needs } = planned;
    if (tasks.length % DRAFTS_PER_TURN === DRAFTS_PER_TURN - 1)
      await new Promise<void>((resume) => clock.defer(resume));
    const id = newId();
    ids[index] = id;
    if (needs.some(({ field, task }) => field !== 'depends_on' && refused.has(task))) {
      refused.add(index);
      continue;
    }
    for (const { task } of needs) if (typeof task === 'string') outsideIds.add(task);
    const task = withIds(planned, ids);
    if (needs.length > 0) await known.loadFor(task);
    const draft = draftTask(id, task, known, settings, { id: batchId, maxConcurrent: input.max_concurrent });
    if (Array.isArray(draft)) {
      errors.push(...errorsUnder(`tasks[${index}]`, draft));
      refused.add(index);
    } else {
      tasks.push({ index, draft });
      known.add(draft);
    }
    length += Array.isArray(draft) ? LIMITS.taskRequestBytes : draft.specText.length;
    if (length > LIMITS.batchExpandedBytes) break;
  }
  if (errors.length > 0) throw invalidRequest(errors);
  if (length > LIMITS.batchExpandedBytes) {
    const limit = formatBytes(LIMITS.batchExpandedBytes);
    throw new Refusal('too_large', `With its defaults laid under each task, the batch is past the limit of ${limit}`);
  }
  return { receipt: { id: batchId, task_ids: ids }, tasks, outsideIds: [...outsideIds] };
}

async function storeBatch(
  unit: UnitOfWork,
  input: BatchInput,
  batch: BatchDraft,
  submittedBy: string,
): Promise<number> {
  const known = await unit.loadTasksById(batch.outsideIds);
  const gone = new Set(batch.outsideIds.filter((id) => !known.has(id)));
  if (gone.size > 0) {
    const errorsOf = (draft: Draft): FieldError[] => unknownLinks(draft.spec, (id) => !gone.has(id));
    throw invalidRequest(batch.tasks.flatMap(({ index, draft }) => errorsUnder(`tasks[${index}]`, errorsOf(draft))));
  }
  const { firstSeq } = addBatch(unit.change, batch.receipt.id, input, submittedBy);
  for (const { draft } of batch.tasks) known.set(draft.id, storeDraft(unit, draft, submittedBy, known));
  return firstSeq;
}

async function storedReceipt(unit: UnitOfWork, firstSeq: number): Promise<BatchReceipt> {
  const query = 'SELECT id, task_ids FROM batches JOIN batch_receipts USING (first_seq) WHERE first_seq = ?';
  const [row] = await unit.sql.all<{ id: string; task_ids: string }>(query, firstSeq);
  if (!row) throw new Error(`the batch at ${firstSeq} has a key and no receipt`);
  return { id: row.id, task_ids: JSON.parse(row.task_ids) };
}

export async function submitBatch(
  context: StoreContext,
  input: BatchInput,
  submittedBy: string,
): Promise<{ created: boolean; receipt: BatchReceipt }> {
  const keyHash = input.idempotency_key === undefined ? undefined : idempotencyHash('batch', input.idempotency_key);
  const hash = keyHash === undefined ? '' : bodyHash(input);
  // A repeat of an accepted request is answered as it was then, even if it would be refused now.
  const draft = await draftBatch(context, input).catch((error: unknown) => {
    if (error instanceof Refusal && keyHash !== undefined) return error;
    throw error;
  });
  return context.committer.write(async (unit) => {
    const [use] = (await findKeyUses(unit, keyHash === undefined ? [] : [keyHash])).values();
    if (use && use.body_hash !== hash) throw keyMismatch('batch', (await storedReceipt(unit, use.seq)).id);
    if (use) return { created: false, receipt: await storedReceipt(unit, use.seq) };
    if (draft instanceof Refusal) throw draft;
    const firstSeq = await storeBatch(unit, input, draft, submittedBy);
    if (keyHash !== undefined) {
      unit.insert(TABLES.idempotencyKeys, [keyHash, hash, firstSeq]);
      unit.insert(TABLES.batchReceipts, [firstSeq, keyHash, JSON.stringify(draft.receipt.task_ids)]);
    }
    return { created: true, receipt: draft.receipt };
  });
}
