import { linkedTasks } from '../../../../shared/src/chains.js';
import { LIMITS } from '../../../../shared/src/limits.js';
import { invalidRequest, Refusal } from '../../../../shared/src/problem.js';
import type { Task, Waiting } from '../../../../shared/src/task.js';
import type { TaskInput } from '../../../../shared/src/task-spec.js';
import type { TaskRecord } from '../../core/model.js';
import { whyNoneWouldTake } from '../../core/waiting.js';
import type { StoreContext } from '../commit/context.js';
import type { UnitOfWork } from '../commit/unit-of-work.js';
import { StoreUnavailable } from '../db/sql.js';
import { TABLES } from '../db/tables.js';
import { SizeRecords } from '../outputs/sizes.js';
import type { Submitted, Submitter } from '../store.js';
import {
  addOutline,
  type Draft,
  draftTask,
  findKeyUses,
  KnownSpecs,
  keyMismatch,
  storeSpec,
  unknownLinks,
} from './intake.js';
import { bodyHash, HASHING_WEIGHT, idempotencyHash } from './keys.js';
import { showNewTask, showTasks } from './show-tasks.js';
import { ENTRY_WEIGHT, STEP_WEIGHT, SubmissionLoad, TASK_WEIGHT } from './submission-load.js';

/** A repeat whose task is larger is left for the caller to load, once it has room. */
const SHOWN_REPEAT_BYTES = 8 * 1024;

interface Request {
  /** A refusal waits for the key to be looked up: a repeat of an accepted request is answered as it was then. */
  draft: Draft | Refusal;
  key?: { key_hash: string; body_hash: string };
}

type Outcome = { task: TaskRecord; draft?: Draft } | Refusal;

async function admit(unit: UnitOfWork, requests: readonly Request[], load: SubmissionLoad): Promise<Outcome[]> {
  const { submittedBy, beforeStoring } = load;
  const keyUses = await findKeyUses(
    unit,
    requests.flatMap(({ key }) => key?.key_hash ?? []),
  );
  await unit.loadTasks([...keyUses.values()].map((use) => use.seq));
  const needed = requests.flatMap(({ draft }) =>
    draft instanceof Refusal || !draft.terms.hasContext ? [] : linkedTasks(draft.spec),
  );
  const stored = await unit.loadTasksById([...new Set(needed)]);
  /** The draft, unless the request is a repeat or is refused. */
  const judge = ({ draft, key }: Request): Outcome | Draft => {
    const use = key && keyUses.get(key.key_hash);
    if (use) {
      const first = unit.change.task(use.seq);
      return use.body_hash === key.body_hash ? { task: first } : keyMismatch('task', first.id);
    }
    if (draft instanceof Refusal) return draft;
    const errors = draft.terms.hasContext ? unknownLinks(draft.spec, (id) => stored.has(id)) : [];
    return errors.length > 0 ? invalidRequest(errors) : draft;
  };
  const add = (draft: Draft, { key }: Request): Outcome => {
    const task = addOutline(unit, draft, submittedBy, stored);
    storeSpec(unit, draft, task.seq);
    if (key) {
      keyUses.set(key.key_hash, { ...key, seq: task.seq });
      unit.insert(TABLES.idempotencyKeys, [key.key_hash, key.body_hash, task.seq]);
    }
    return { task, draft };
  };
  const outcomes: Outcome[] = [];
  for (const request of requests) {
    const judged = judge(request);
    const isNew = 'spec' in judged;
    if (isNew && beforeStoring) await beforeStoring(unit, judged.id);
    outcomes.push(isNew ? add(judged, request) : judged);
  }
  return outcomes;
}

async function showRepeats(unit: UnitOfWork, seqs: readonly number[]): Promise<Map<number, Task>> {
  await unit.flush();
  const sizes = await new SizeRecords(unit.sql).ofTasks([...new Set(seqs)]);
  const small = sizes.filter(([, bytes]) => bytes <= SHOWN_REPEAT_BYTES).map(([seq]) => unit.change.task(seq));
  const shown = await showTasks(unit, small, { brief: false, maxBytes: Number.POSITIVE_INFINITY });
  return new Map(shown.map(({ seq, task }) => [seq, task]));
}

async function answer(unit: UnitOfWork, outcomes: readonly Outcome[]): Promise<Submitted[]> {
  const seqs = outcomes.flatMap((outcome) => (outcome instanceof Refusal || outcome.draft ? [] : outcome.task.seq));
  const repeats = seqs.length > 0 ? await showRepeats(unit, seqs) : undefined;
  return outcomes.map((outcome): Submitted => {
    if (outcome instanceof Refusal) return outcome;
    if (outcome.draft) return { created: true, task: showNewTask(unit, outcome.task, outcome.draft.spec) };
    const task = repeats?.get(outcome.task.seq);
    return task ? { created: false, task } : { created: false, id: outcome.task.id };
  });
}

/** Counts a draft, and returns the work of storing it. */
function count(load: SubmissionLoad, draft: Draft): number {
  const links = draft.terms.hasContext ? linkedTasks(draft.spec) : [];
  for (const id of links) load.addLink(id);
  load.addSpec(draft.specBytes, 'request');
  if (load.specBytes > STEP_WEIGHT) draft.specText = undefined;
  // A follow-up has its own copy of the maps that it inherits.
  const inherited = draft.spec.follow_up_of === undefined ? 0 : (draft.weight - draft.specBytes) / 4;
  load.hold(draft.termsBytes + inherited);
  return draft.weight + draft.termsBytes + links.length * ENTRY_WEIGHT;
}

/** The requests, in groups that one transaction can store. Throws a `Refusal` if they are too large together. */
async function draftSteps(
  { database, settings, newId }: StoreContext,
  inputs: readonly TaskInput[],
  load: SubmissionLoad,
): Promise<Request[][]> {
  const known = new KnownSpecs(database.read, load);
  const steps: Request[][] = [];
  let step: Request[] = [];
  let stepWeight = 0;
  let latest: Draft | undefined;
  for (const input of inputs) {
    const { follow_up_of, starts_from, local_changes, idempotency_key } = input;
    if (follow_up_of !== undefined || starts_from || local_changes) await known.loadFor(input);
    const draft = draftTask(newId(), input, known, settings, latest);
    if (!Array.isArray(draft)) latest = draft;
    const key =
      idempotency_key === undefined
        ? undefined
        : { key_hash: idempotencyHash('task', idempotency_key), body_hash: bodyHash(input) };
    const weight = Array.isArray(draft) ? 0 : count(load, draft);
    if (step.length > 0 && stepWeight + weight > STEP_WEIGHT) {
      steps.push(step);
      step = [];
      stepWeight = 0;
    }
    step.push({ draft: known.refusalOf(input) ?? (Array.isArray(draft) ? invalidRequest(draft) : draft), key });
    stepWeight += weight;
    load.hold(TASK_WEIGHT);
    // A task may have been refused for its size.
    const work = Array.isArray(draft) ? LIMITS.taskRequestBytes : weight * (key ? HASHING_WEIGHT : 1);
    if (load.isDueAfter(work)) await load.settle();
  }
  // The rows of one step.
  load.hold(steps.length > 0 ? STEP_WEIGHT : stepWeight);
  await load.settle();
  return [...steps, step];
}

export async function previewTask(
  context: StoreContext,
  input: TaskInput,
  submitter: Submitter,
): Promise<Waiting | null> {
  const { committer, database, clock } = context;
  const steps = await draftSteps(context, [input], new SubmissionLoad(submitter, database, clock));
  const [{ draft }] = steps.flat() as [Request];
  if (draft instanceof Refusal) throw draft;
  return committer.inspect(({ change }) => whyNoneWouldTake(change, draft.terms));
}

export async function submitTasks(
  context: StoreContext,
  inputs: readonly TaskInput[],
  submitter: Submitter,
): Promise<Submitted[]> {
  const { committer, database, clock } = context;
  const load = new SubmissionLoad(submitter, database, clock);
  const answers: Submitted[] = [];
  for (const step of await draftSteps(context, inputs, load)) {
    try {
      answers.push(...(await committer.writeAndAnswer((unit) => admit(unit, step, load), answer)));
    } catch (error) {
      if (answers.length === 0 || !(error instanceof StoreUnavailable)) throw error;
      // The earlier steps are stored, and the caller must hear of them.
      const refusal = new Refusal('store_unavailable', 'the hub lost its store during this request; try again');
      return [...answers, ...inputs.slice(answers.length).map(() => refusal)];
    }
  }
  return answers;
}
