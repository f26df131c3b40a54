// From a submission to its rows. What needs no transaction is done before one, while other commits go on.
import {
  LINK_FIELDS,
  linkedTasks,
  linksIn,
  mergesOntoRef,
  resolveChain,
  workSources,
} from '../../../../shared/src/chains.js';
import { formatBytes, LIMITS } from '../../../../shared/src/limits.js';
import { type FieldError, Refusal } from '../../../../shared/src/problem.js';
import type { TaskInput, TaskSpec } from '../../../../shared/src/task-spec.js';
import { fitsBytes } from '../../../../shared/src/validation.js';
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
}

/** The tasks that others follow or start from, by id. Each is read once, however many name it. */
export class KnownSpecs {
  private readonly specs = new Map<string, TaskInput | undefined>();

  constructor(private readonly sql: Pick<Sql, 'all'>) {}

  get(id: string): TaskInput | undefined {
    return this.specs.get(id);
  }

  add({ id, spec }: Draft): void {
    this.specs.set(id, spec);
  }

  async loadFor(input: TaskInput): Promise<void> {
    for (const id of workSources(input)) {
      if (this.specs.has(id) && (id !== input.follow_up_of || this.specs.get(id)?.runner)) continue;
      const query = 'SELECT spec FROM task_ids JOIN specs USING (task_seq) WHERE task_id = ?';
      const [row] = await this.sql.all<{ spec: string }>(query, id);
      const spec: TaskSpec | undefined = row && JSON.parse(row.spec);
      // A spec may be megabytes, and only a follow-up needs all of it.
      this.specs.set(id, spec && id !== input.follow_up_of ? { name: spec.name, workspace: spec.workspace } : spec);
    }
  }
}

/** `known` has loaded what `given` names. */
export function draftTask(
  id: string,
  given: TaskInput,
  known: KnownSpecs,
  settings: RuleSettings,
  batch?: { id: string; maxConcurrent?: number },
): Draft | FieldError[] {
  const { task: input, errors } = resolveChain(given, (link) => known.get(link));
  if (errors.length > 0) return errors;
  const spec = fillSpec(input, settings);
  const specText = JSON.stringify(spec);
  if (!fitsBytes(specText, SPEC_BYTES)) {
    return [{ path: '', message: `the task is past the limit of ${formatBytes(LIMITS.taskRequestBytes)}` }];
  }
  const terms = sharedTerms(JSON.stringify(termsOf(spec, mergesOntoRef(given), batch)));
  return { id, spec, specText, terms };
}

export function unknownLinks(spec: TaskSpec, isKnown: (id: string) => boolean): FieldError[] {
  return LINK_FIELDS.flatMap((path) =>
    [...new Set(linksIn(spec, path))]
      .filter((id) => !isKnown(id))
      .map((id) => ({ path, message: `there is no task ${JSON.stringify(id)}` })),
  );
}

/** `stored` has every task that the draft names. */
export function storeDraft(
  unit: UnitOfWork,
  draft: Draft,
  submittedBy: string,
  stored: ReadonlyMap<string, TaskRecord>,
): TaskRecord {
  const { id, spec, terms } = draft;
  const recordsOf = (links: Parameters<typeof linkedTasks>[0]): TaskRecord[] =>
    terms.hasContext ? linkedTasks(links).map((link) => stored.get(link) as TaskRecord) : [];
  const dependencies = recordsOf({ depends_on: spec.depends_on, starts_from: spec.starts_from });
  const [followed] = recordsOf({ follow_up_of: spec.follow_up_of });
  const task = addTask(unit.change, { id, spec, terms, submittedBy, dependencies, followed });
  const command = Array.isArray(spec.command) ? spec.command.join(' ') : spec.command;
  unit.specs.set(task.seq, draft.specText);
  unit.insert(TABLES.specs, [
    task.seq,
    searchText(`${spec.name ?? ''}\n${spec.prompt ?? ''}\n${command ?? ''}`),
    draft.specText,
  ]);
  for (const name in spec.labels) unit.insert(TABLES.labels, [labelKey(name, spec.labels[name] as string), task.seq]);
  for (const { seq } of recordsOf(spec)) unit.insert(TABLES.dependencies, [seq, task.seq]);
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

export function keyMismatch(kind: 'task' | 'batch', id: string): Refusal {
  const detail = `This idempotency key was used with a different body, for the ${kind} ${id}; use a new key`;
  return new Refusal('idempotency_mismatch', detail, undefined, { [`${kind}_id`]: id });
}
