import type { BatchInput, BatchReceipt } from '../../../../shared/src/batch.js';
import { errorsUnder } from '../../../../shared/src/batch-plan.js';
import { type Expansion, errorsAsWritten, expandInSteps } from '../../../../shared/src/matrix/expand.js';
import { type FieldError, invalidRequest, MOST_ERRORS, Refusal } from '../../../../shared/src/problem.js';
import type { TaskRecord } from '../../core/model.js';
import { addBatch } from '../../core/submission.js';
import { Pace } from '../../memory/pace.js';
import { packTask } from '../../memory/packed-json.js';
import type { StoreContext } from '../commit/context.js';
import type { UnitOfWork } from '../commit/unit-of-work.js';
import type { SqlValue } from '../db/sql.js';
import { TABLES } from '../db/tables.js';
import type { BeforeStoring, Submitter } from '../store.js';
import { BatchDrafts } from './batch-drafts.js';
import { addOutline, findKeyUses, keyMismatch, labelRows, specRow, storeSpec, unknownLinks } from './intake.js';
import { batchHash, HASHING_WEIGHT, idempotencyHash } from './keys.js';
import { clearSome, redeemSeqs, reserveSeqs, storeAhead } from './reservations.js';
import { SubmissionLoad, TASK_WEIGHT } from './submission-load.js';

interface Answer {
  created: boolean;
  receipt: BatchReceipt;
}

interface BatchRequest {
  input: BatchInput;
  drafts: BatchDrafts;
  submittedBy: string;
  beforeStoring?: BeforeStoring;
  key?: { hash: string; bodyHash: string };
}

async function storedReceipt(unit: UnitOfWork, firstSeq: number): Promise<BatchReceipt> {
  const query = 'SELECT id, task_ids FROM batches JOIN batch_receipts USING (first_seq) WHERE first_seq = ?';
  const [row] = await unit.sql.all<{ id: string; task_ids: string }>(query, firstSeq);
  if (!row) throw new Error(`the batch at ${firstSeq} has a key and no receipt`);
  return { id: row.id, task_ids: JSON.parse(row.task_ids) };
}

/** The answer to a repeat of an accepted request. */
async function firstAnswer(unit: UnitOfWork, { key }: Pick<BatchRequest, 'key'>): Promise<Answer | undefined> {
  const use = key && (await findKeyUses(unit, [key.hash])).get(key.hash);
  if (!use) return undefined;
  const receipt = await storedReceipt(unit, use.seq);
  if (use.body_hash !== key.bodyHash) throw keyMismatch('batch', receipt.id);
  return { created: false, receipt };
}

async function loadOutside(unit: UnitOfWork, { outsideIds, tasks }: BatchDrafts): Promise<Map<string, TaskRecord>> {
  const known = await unit.loadTasksById([...outsideIds]);
  if (known.size === outsideIds.size) return known;
  const errors: FieldError[] = [];
  for (const { index, outline } of tasks) {
    const own = unknownLinks(outline.spec, (id) => known.has(id) || !outsideIds.has(id));
    if (errors.push(...errorsUnder(`tasks[${index}]`, own)) >= MOST_ERRORS) break;
  }
  throw invalidRequest(errors);
}

/** With `reservedSeq`, the specs are stored already. */
async function commitBatch(unit: UnitOfWork, request: BatchRequest, reservedSeq?: number): Promise<Answer> {
  const { input, drafts, submittedBy, key } = request;
  const repeat = await firstAnswer(unit, request);
  if (repeat) return repeat;
  const known = await loadOutside(unit, drafts);
  await request.beforeStoring?.(unit, drafts.receipt.id);
  if (reservedSeq !== undefined) await redeemSeqs(unit.sql, reservedSeq);
  const { firstSeq } = addBatch(unit.change, drafts.receipt.id, input, submittedBy, reservedSeq);
  for (const [place, { outline }] of drafts.tasks.entries()) {
    const task = addOutline(unit, outline, submittedBy, known, firstSeq + place);
    known.set(task.id, task);
    const draft = drafts.whole?.[place];
    if (draft) storeSpec(unit, draft, task.seq);
  }
  if (key) {
    unit.insert(TABLES.idempotencyKeys, [key.hash, key.bodyHash, firstSeq]);
    unit.insert(TABLES.batchReceipts, [firstSeq, key.hash, JSON.stringify(drafts.receipt.task_ids)]);
  }
  return { created: true, receipt: drafts.receipt };
}

async function storeSpecsAhead(
  { database, clock }: StoreContext,
  drafts: BatchDrafts,
  firstSeq: number,
): Promise<void> {
  const pace = new Pace(clock);
  let specs: SqlValue[][] = [];
  let labels: SqlValue[][] = [];
  let seq = firstSeq;
  for (const draft of drafts.again()) {
    specs.push(specRow(draft, seq));
    labels.push(...labelRows(draft, seq++));
    if (!pace.isDueAfter(draft.weight) && seq < firstSeq + drafts.tasks.length) continue;
    await storeAhead(database, firstSeq, [
      { action: 'insert', table: TABLES.specs, rows: specs },
      { action: 'insert', table: TABLES.labels, rows: labels },
    ]);
    specs = [];
    labels = [];
    await pace.rest();
  }
}

async function clearReservation({ database, clock }: StoreContext, firstSeq: number): Promise<void> {
  const pace = new Pace(clock);
  while (await clearSome(database, firstSeq)) await pace.rest();
}

async function submitInSteps(context: StoreContext, request: BatchRequest): Promise<Answer> {
  const { committer } = context;
  const { drafts } = request;
  const firstSeq = await committer.write(async (unit) => {
    const repeat = await firstAnswer(unit, request);
    if (repeat) return repeat;
    await loadOutside(unit, drafts);
    return reserveSeqs(unit, drafts.tasks.length);
  });
  if (typeof firstSeq !== 'number') return firstSeq;
  let answer: Answer | undefined;
  try {
    await storeSpecsAhead(context, drafts, firstSeq);
    answer = await committer.write((unit) => commitBatch(unit, request, firstSeq));
    return answer;
  } finally {
    // If the store is away this fails too, and retention removes the remains.
    if (!answer?.created) await clearReservation(context, firstSeq).catch(() => undefined);
  }
}

async function expand(written: BatchInput, load: SubmissionLoad): Promise<Expansion> {
  const steps = expandInSteps(written);
  for (let step = steps.next(); ; step = steps.next()) {
    if (step.done) return step.value;
    const { length, made } = step.value;
    // A cell whose `input` holds a placeholder has its own copy of it.
    if (made) {
      packTask(made);
      load.hold(TASK_WEIGHT + 2 * length);
    }
    if (load.isDueAfter(TASK_WEIGHT + length * HASHING_WEIGHT)) await load.settle();
  }
}

export async function submitBatch(context: StoreContext, written: BatchInput, submitter: Submitter): Promise<Answer> {
  const { committer, database, clock } = context;
  const load = new SubmissionLoad(submitter, database, clock);
  const key =
    written.idempotency_key === undefined
      ? undefined
      : { hash: idempotencyHash('batch', written.idempotency_key), bodyHash: await batchHash(written, clock) };
  let origins: number[] = [];
  let isChecked = false;
  try {
    const expansion = await expand(written, load);
    origins = expansion.origins;
    const drafts = new BatchDrafts(context, expansion.batch, load);
    await drafts.check();
    isChecked = true;
    const { submittedBy, beforeStoring } = load;
    const request: BatchRequest = { input: expansion.batch, drafts, submittedBy, key, beforeStoring };
    return await (drafts.whole
      ? committer.write((unit) => commitBatch(unit, request))
      : submitInSteps(context, request));
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    // A repeat of an accepted request is answered as it was then, even if it would be refused now.
    const repeat = !isChecked && key && (await committer.inspect((unit) => firstAnswer(unit, { key })));
    if (repeat) return repeat;
    throw error.errors && origins.length > written.tasks.length
      ? invalidRequest(errorsAsWritten(error.errors, origins))
      : error;
  }
}
