import { linkedTasks } from '../../../../shared/src/chains.js';
import { invalidRequest, Refusal } from '../../../../shared/src/problem.js';
import type { TaskInput } from '../../../../shared/src/task-spec.js';
import type { TaskRecord } from '../../core/model.js';
import type { StoreContext } from '../commit/context.js';
import type { UnitOfWork } from '../commit/unit-of-work.js';
import { TABLES } from '../db/tables.js';
import type { Submitted } from '../store.js';
import { type Draft, draftTask, findKeyUses, KnownSpecs, keyMismatch, storeDraft, unknownLinks } from './intake.js';
import { bodyHash, idempotencyHash } from './keys.js';
import { showNewTask, showTask } from './show-tasks.js';

interface Request {
  /** A refusal waits for the key to be looked up: a repeat of an accepted request is answered as it was then. */
  draft: Draft | Refusal;
  key?: { key_hash: string; body_hash: string };
}

type Outcome = { task: TaskRecord; draft?: Draft } | Refusal;

async function admit(unit: UnitOfWork, requests: readonly Request[], submittedBy: string): Promise<Outcome[]> {
  const keyUses = await findKeyUses(
    unit,
    requests.flatMap(({ key }) => key?.key_hash ?? []),
  );
  await unit.loadTasks([...keyUses.values()].map((use) => use.seq));
  const needed = requests.flatMap(({ draft }) =>
    draft instanceof Refusal || !draft.terms.hasContext ? [] : linkedTasks(draft.spec),
  );
  const stored = await unit.loadTasksById([...new Set(needed)]);
  return requests.map(({ draft, key }): Outcome => {
    const use = key && keyUses.get(key.key_hash);
    if (use) {
      const first = unit.change.task(use.seq);
      return use.body_hash === key.body_hash ? { task: first } : keyMismatch('task', first.id);
    }
    if (draft instanceof Refusal) return draft;
    const errors = draft.terms.hasContext ? unknownLinks(draft.spec, (id) => stored.has(id)) : [];
    if (errors.length > 0) return invalidRequest(errors);
    const task = storeDraft(unit, draft, submittedBy, stored);
    if (key) {
      keyUses.set(key.key_hash, { ...key, seq: task.seq });
      unit.insert(TABLES.idempotencyKeys, [key.key_hash, key.body_hash, task.seq]);
    }
    return { task, draft };
  });
}

async function answer(unit: UnitOfWork, outcomes: readonly Outcome[]): Promise<Submitted[]> {
  const answers: Submitted[] = [];
  for (const outcome of outcomes) {
    if (outcome instanceof Refusal) answers.push(outcome);
    else if (outcome.draft) answers.push({ created: true, task: showNewTask(unit, outcome.task, outcome.draft.spec) });
    else answers.push({ created: false, task: await showTask(unit, outcome.task) });
  }
  return answers;
}

export async function submitTasks(
  { database, committer, settings, newId }: StoreContext,
  inputs: readonly TaskInput[],
  submittedBy: string,
): Promise<Submitted[]> {
  const requests: Request[] = [];
  const known = new KnownSpecs(database.read);
  for (const input of inputs) {
    const { follow_up_of, starts_from, idempotency_key } = input;
    if (follow_up_of !== undefined || starts_from) await known.loadFor(input);
    const draft = draftTask(newId(), input, known, settings);
    requests.push({
      draft: Array.isArray(draft) ? invalidRequest(draft) : draft,
      key:
        idempotency_key === undefined
          ? undefined
          : { key_hash: idempotencyHash('task', idempotency_key), body_hash: bodyHash(input) },
    });
  }
  return committer.writeAndAnswer((unit) => admit(unit, requests, submittedBy), answer);
}
