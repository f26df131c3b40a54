// From a submission to its rows. What needs no transaction is done before one, while other commits go on.
import { formatBytes, LIMITS } from '../../../../shared/src/limits.js';
import { type FieldError, Refusal } from '../../../../shared/src/problem.js';
import type { TaskStatus } from '../../../../shared/src/statuses.js';
import { checkTask } from '../../../../shared/src/task-rules.js';
import type { TaskInput, TaskSpec } from '../../../../shared/src/task-spec.js';
import { fitsBytes } from '../../../../shared/src/validation.js';
import { followUp, whyNotFollowable } from '../../core/lineage.js';
import type { RuleSettings, TaskRecord, Terms } from '../../core/model.js';
import { addTask } from '../../core/submission.js';
import { fillSpec, termsOf } from '../../core/terms.js';
import { sharedTerms } from '../commit/rows.js';
import type { UnitOfWork } from '../commit/unit-of-work.js';
import type { Sql } from '../db/sql.js';
import { TABLES } from '../db/tables.js';
import { labelKey, searchText } from './keys.js';

/** The filled-in defaults may take a spec a little past the limit of its request. */
const SPEC_BYTES = LIMITS.taskRequestBytes + 4_096;

export interface Draft {
  id: string;
  spec: TaskSpec;
  specText: string;
  terms: Terms;
  /** The task that it follows up. */
  followedSeq?: number;
}

export interface Followed {
  seq: number;
  status: TaskStatus;
  spec: string;
}

export async function findFollowed(sql: Pick<Sql, 'all'>, id: string): Promise<Followed | undefined> {
  const query = `SELECT seq, status, spec FROM task_ids JOIN specs USING (task_seq) JOIN tasks ON seq = task_seq
    WHERE task_id = ?`;
  return (await sql.all<Followed>(query, id))[0];
}

/** `followed` is what `findFollowed` gave for the input's `follow_up_of`. */
export function draftTask(
  id: string,
  given: TaskInput,
  followed: Followed | undefined,
  settings: RuleSettings,
  batch?: { id: string; maxConcurrent?: number },
): Draft | FieldError[] {
  const unfollowable = given.follow_up_of && whyNotFollowable(given.follow_up_of, followed?.status);
  if (unfollowable) return [{ path: 'follow_up_of', message: unfollowable }];
  const input = followed ? followUp(JSON.parse(followed.spec), given) : given;
  const errors = checkTask(input);
  if (errors.length > 0) return errors;
  const spec = fillSpec(input, settings);
  const specText = JSON.stringify(spec);
  if (!fitsBytes(specText, SPEC_BYTES)) {
    return [{ path: '', message: `the task is past the limit of ${formatBytes(LIMITS.taskRequestBytes)}` }];
  }
  const terms = sharedTerms(JSON.stringify(termsOf(spec, batch)));
  return { id, spec, specText, terms, followedSeq: followed?.seq };
}

export function unknownDependencies(ids: readonly string[], known: (id: string) => boolean): FieldError[] {
  return ids
    .filter((id) => !known(id))
    .map((id) => ({ path: 'depends_on', message: `there is no task ${JSON.stringify(id)}` }));
}

export function storeDraft(
  unit: UnitOfWork,
  draft: Draft,
  submittedBy: string,
  dependencies: readonly TaskRecord[],
): TaskRecord {
  const { id, spec, terms, followedSeq } = draft;
  const task = addTask(unit.change, { id, spec, terms, submittedBy, dependencies });
  const command = Array.isArray(spec.command) ? spec.command.join(' ') : spec.command;
  unit.specs.set(task.seq, draft.specText);
  unit.insert(TABLES.specs, [
    task.seq,
    searchText(`${spec.name ?? ''}\n${spec.prompt ?? ''}\n${command ?? ''}`),
    draft.specText,
  ]);
  for (const name in spec.labels) unit.insert(TABLES.labels, [labelKey(name, spec.labels[name] as string), task.seq]);
  for (const { seq } of dependencies) unit.insert(TABLES.dependencies, [seq, task.seq]);
  // It does not wait for the task that it follows, but retention must keep that one for it.
  if (followedSeq !== undefined && !dependencies.some(({ seq }) => seq === followedSeq)) {
    unit.insert(TABLES.dependencies, [followedSeq, task.seq]);
  }
  return task;
}

export interface KeyUse {
  key_hash: string;
  body_hash: string;
  seq: number;
}

export async function findKeyUses(unit: UnitOfWork, hashes: readonly string[]): Promise<Map<string, KeyUse>> {
  if (hashes.length === 0) return new Map();
  await unit.flush();
  const uses = await unit.sql.all<KeyUse>('SELECT * FROM idempotency_keys WHERE key_hash = ANY(?)', hashes);
  return new Map(uses.map((use) => [use.key_hash, use]));
}

export function keyMismatch(): Refusal {
  return new Refusal('idempotency_mismatch', 'This idempotency key was used with a different body; use a new key');
}
