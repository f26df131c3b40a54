// From a submission to its rows. What needs no transaction is done before one, while other commits go on.

import {
  LINK_FIELDS,
  linkedTasks,
  linksIn,
  mergesOntoRef,
  noSuchTask,
  resolveChain,
  workSources,
} from '../../../../shared/src/chains.js';
import { formatBytes, LIMITS } from '../../../../shared/src/limits.js';
import { type FieldError, MOST_ERRORS, Refusal } from '../../../../shared/src/problem.js';
import { taskBranch } from '../../../../shared/src/task-rules.js';
import type { TaskInput, TaskSpec } from '../../../../shared/src/task-spec.js';
import { specAsAsked } from '../../core/escalation.js';
import type { RuleSettings, TaskRecord, Terms } from '../../core/model.js';
import { addTask, type Submission } from '../../core/submission.js';
import { fillSpec, haveSameTerms, termsOf } from '../../core/terms.js';
import { TEXT_WEIGHT } from '../../memory/json-weight.js';
import { encodeJson, parseSpec } from '../../memory/packed-json.js';
import { sharedTerms } from '../commit/rows.js';
import type { UnitOfWork } from '../commit/unit-of-work.js';
import type { Sql, SqlValue } from '../db/sql.js';
import { TABLES } from '../db/tables.js';
import { findLocalChanges } from '../outputs/local-changes.js';
import { labelKeysOf, searchText } from './keys.js';
import { ENTRY_WEIGHT, type SubmissionLoad } from './submission-load.js';
import { earlierSteps } from './threads.js';

/** The filled-in defaults may take a spec a little past the limit of its request. */
const SPEC_BYTES = LIMITS.taskRequestBytes + 4_096;

/** A longer spec is read only once there is room for it. */
const SHORT_SPEC_BYTES = 16 * 1024;
const SHORT_TERMS_LENGTH = 512;
const SPEC_OF_ID = 'FROM task_ids JOIN specs USING (task_seq) WHERE task_id = ?';

type KnownSpec = Partial<TaskSpec>;
type Links = Parameters<typeof linkedTasks>[0];

/** What the rules need of a new task. */
export interface Outline {
  id: string;
  spec: Submission['spec'] & Links;
  terms: Terms;
  /** It is a follow-up whose patch will lack the earlier work, so a verdict on it is none on that. */
  beginsThread?: boolean;
}

export interface Draft extends Outline {
  spec: TaskSpec;
  /** It may be dropped, and is then made again. */
  specText: string | undefined;
  specBytes: number;
  termsBytes: number;
  /** The work of storing its spec and its labels. */
  weight: number;
}

export function outlineOf({ id, spec, terms, beginsThread }: Draft): Outline {
  const { name, priority, run_at, delay, depends_on, starts_from, follow_up_of } = spec;
  return { id, terms, beginsThread, spec: { name, priority, run_at, delay, depends_on, starts_from, follow_up_of } };
}

function entriesOf({ labels, env }: TaskInput): number {
  return (labels ? Object.keys(labels).length : 0) + (env ? Object.keys(env).length : 0);
}

/** The tasks that others follow or start from, and the local changes that they name. Each is read once, however many name it. */
export class KnownSpecs {
  private readonly specs = new Map<string, KnownSpec | undefined>();
  /** Of the threads of stored tasks whose follow-ups may name a branch after it. */
  private readonly firstSteps = new Map<string, string>();
  private readonly bundles = new Map<string, boolean>();

  constructor(
    private readonly sql: Pick<Sql, 'all'>,
    private readonly load: SubmissionLoad,
  ) {}

  get(id: string): KnownSpec | undefined {
    return this.specs.get(id);
  }

  add({ id, spec }: Draft): void {
    this.specs.set(id, spec);
    // It shares its texts with the request, but has its own copy of each map.
    this.load.hold((entriesOf(spec) * ENTRY_WEIGHT) / 4);
  }

  /** The first task of the thread that leads to `id`. */
  firstStepOf(id: string): string {
    let step = id;
    for (let depth = 0; depth < LIMITS.threadSteps && !this.firstSteps.has(step); depth++) {
      const { follow_up_of, local_changes } = this.specs.get(step) ?? {};
      if (follow_up_of === undefined || local_changes?.holds_work_of === follow_up_of) break;
      step = follow_up_of;
    }
    return this.firstSteps.get(step) ?? step;
  }

  lacksBundle({ local_changes }: TaskInput): boolean {
    return local_changes !== undefined && this.bundles.get(local_changes.bundle) === false;
  }

  async loadFor(input: TaskInput): Promise<void> {
    const bundle = input.local_changes?.bundle;
    if (bundle && !this.bundles.has(bundle)) this.bundles.set(bundle, !!(await findLocalChanges(this.sql, bundle)));
    for (const id of workSources(input)) {
      if (this.specs.has(id) && (id !== input.follow_up_of || this.specs.get(id)?.runner)) continue;
      // A spec may be megabytes, and only a follow-up needs all of it.
      const isKept = id === input.follow_up_of;
      const spec = await this.read(id, isKept);
      this.specs.set(id, spec && !isKept ? { name: spec.name, workspace: spec.workspace, land: spec.land } : spec);
      if (isKept && spec?.follow_up_of && spec.workspace && !spec.workspace.branch) await this.loadFirstStep(id);
      if (isKept && spec?.land) await this.loadFor({ follow_up_of: spec.land.task_id });
    }
  }

  /** After `loadFor`. */
  refusalOf({ follow_up_of }: TaskInput): Refusal | undefined {
    const isLanding = follow_up_of !== undefined && this.specs.get(follow_up_of)?.land;
    return isLanding && !this.load.mayLand ? needsMaintain(`Following up the landing ${follow_up_of}`) : undefined;
  }

  private async loadFirstStep(id: string): Promise<void> {
    const { sql } = this;
    const [own] = await sql.all<{ task_seq: number }>('SELECT task_seq FROM task_ids WHERE task_id = ?', id);
    const seqs = own ? (await earlierSteps(sql, own.task_seq)).slice(-1) : [];
    const [first] = await sql.all<{ id: string }>('SELECT id FROM tasks WHERE seq = ANY(?)', seqs);
    this.firstSteps.set(id, first?.id ?? id);
  }

  private async read(id: string, isKept: boolean): Promise<TaskSpec | undefined> {
    const { sql, load } = this;
    const [row] = await sql.all<{ bytes: number; spec: string | null }>(
      `SELECT octet_length(spec) AS bytes, CASE WHEN octet_length(spec) <= ${SHORT_SPEC_BYTES} THEN spec END AS spec ${SPEC_OF_ID}`,
      id,
    );
    if (!row) return undefined;
    const weight = row.bytes * TEXT_WEIGHT;
    load.hold(weight);
    if (load.isDueAfter(weight)) await load.settle();
    const text = row.spec ?? (await sql.all<{ spec: string }>(`SELECT spec ${SPEC_OF_ID}`, id))[0]?.spec;
    if (!isKept) load.hold(Math.min(0, SHORT_SPEC_BYTES - weight));
    return text === undefined ? undefined : parseSpec(text);
  }
}

export function needsMaintain(deed: string): Refusal {
  return new Refusal('forbidden', `${deed} needs a token with the role "maintain"`);
}

/** A landing has no work of its own, so its follow-up follows the work, merged onto the branch that it was for. */
function pastLanding(given: TaskInput, followed: KnownSpec | undefined): TaskInput {
  const { land, workspace } = followed ?? {};
  if (!land || !workspace) return given;
  const onBranch = { repo: workspace.repo, ref: land.onto ?? workspace.ref ?? 'HEAD' };
  return {
    ...given,
    follow_up_of: land.task_id,
    ...(!land.pull_request && { workspace: { ...onBranch, ...given.workspace } }),
  };
}

/** For a task that the hub makes itself. */
export function draftOf(id: string, spec: TaskSpec): Draft {
  const specText = encodeJson(spec);
  const specBytes = Buffer.byteLength(specText);
  const termsText = JSON.stringify(termsOf(spec, false));
  return {
    id,
    spec,
    specText,
    specBytes,
    terms: sharedTerms(termsText),
    termsBytes: termsText.length,
    weight: specBytes,
  };
}

/** `known` has loaded what `submitted` names. `latest` is the request's draft before this one. */
export function draftTask(
  id: string,
  submitted: TaskInput,
  known: Pick<KnownSpecs, 'get' | 'lacksBundle'> & Partial<Pick<KnownSpecs, 'firstStepOf'>>,
  settings: RuleSettings,
  latest: Draft | undefined,
  batch?: { id: string; maxConcurrent?: number },
): Draft | FieldError[] {
  const given = pastLanding(
    submitted,
    submitted.follow_up_of === undefined ? undefined : known.get(submitted.follow_up_of),
  );
  const { task: input, errors } = resolveChain(given, (link) => specAsAsked(known.get(link)));
  if (known.lacksBundle(given)) {
    errors.push({
      path: 'local_changes.bundle',
      message: 'the hub has no such bundle; send it to POST /api/local-changes',
    });
  }
  if (errors.length > 0) return errors;
  const spec = fillSpec(input, settings);
  const beginsThread = given.local_changes?.holds_work_of !== undefined;
  // Follow-ups inherit it, and so add to the same pull request.
  if (spec.workspace?.pull_request && spec.workspace.branch === undefined) {
    const followed = beginsThread ? undefined : given.follow_up_of;
    spec.workspace = { ...spec.workspace, branch: taskBranch((followed && known.firstStepOf?.(followed)) ?? id) };
  }
  const specText = encodeJson(spec);
  const specBytes = Buffer.byteLength(specText);
  if (specBytes > SPEC_BYTES) {
    return [{ path: '', message: `the task is past the limit of ${formatBytes(LIMITS.taskRequestBytes)}` }];
  }
  const weight = specBytes + entriesOf(spec) * ENTRY_WEIGHT;
  if (latest && !latest.terms.hasContext && haveSameTerms(spec, latest.spec)) {
    return { id, spec, specText, specBytes, terms: latest.terms, termsBytes: latest.termsBytes, weight };
  }
  const termsText = JSON.stringify(termsOf(spec, mergesOntoRef(given), batch));
  // Only tags, keys and the like can make it differ much from its length.
  const termsBytes = termsText.length > SHORT_TERMS_LENGTH ? Buffer.byteLength(termsText) : termsText.length;
  return { id, spec, specText, specBytes, terms: sharedTerms(termsText), termsBytes, weight, beginsThread };
}

export function unknownLinks(spec: Links, isKnown: (id: string) => boolean): FieldError[] {
  return LINK_FIELDS.flatMap((path) =>
    [...new Set(linksIn(spec, path))]
      .filter((id) => !isKnown(id))
      .slice(0, MOST_ERRORS)
      .map((id) => noSuchTask(path, id)),
  );
}

/** `stored` has every task that the outline names. Without `seq` the task takes the next one. */
export function addOutline(
  unit: UnitOfWork,
  { id, spec, terms, beginsThread }: Outline,
  submittedBy: string,
  stored: ReadonlyMap<string, TaskRecord>,
  seq?: number,
): TaskRecord {
  const recordsOf = (links: Links): TaskRecord[] =>
    terms.hasContext ? linkedTasks(links).map((link) => stored.get(link) as TaskRecord) : [];
  const dependencies = recordsOf({ depends_on: spec.depends_on, starts_from: spec.starts_from });
  const [followed] = recordsOf({ follow_up_of: spec.follow_up_of });
  const task = addTask(unit.change, { id, seq, spec, terms, submittedBy, dependencies, followed });
  for (const needed of recordsOf(spec)) unit.insert(TABLES.dependencies, [needed.seq, task.seq]);
  if (followed && !beginsThread) unit.insert(TABLES.followUps, [task.seq, followed.seq]);
  return task;
}

export function specRow({ spec, specText }: Draft, seq: number): [seq: number, search: string, spec: string] {
  const command = Array.isArray(spec.command) ? spec.command.join(' ') : spec.command;
  return [seq, searchText(`${spec.name ?? ''}\n${spec.prompt ?? ''}\n${command ?? ''}`), specText ?? encodeJson(spec)];
}

export function labelRows({ spec }: Draft, seq: number): SqlValue[][] {
  return labelKeysOf(spec).map((key) => [key, seq]);
}

export function storeSpec(unit: UnitOfWork, draft: Draft, seq: number): void {
  const row = specRow(draft, seq);
  unit.specs.set(seq, row[2]);
  unit.insert(TABLES.specs, row);
  for (const label of labelRows(draft, seq)) unit.insert(TABLES.labels, label);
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
