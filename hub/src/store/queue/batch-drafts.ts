import type { BatchReceipt } from '../../../../shared/src/batch.js';
import {
  errorsUnder,
  type PlainBatch,
  type PlannedTask,
  planInSteps,
  withIds,
} from '../../../../shared/src/batch-plan.js';
import { LIMITS } from '../../../../shared/src/limits.js';
import { type FieldError, invalidRequest, MOST_ERRORS } from '../../../../shared/src/problem.js';
import { withDefaults } from '../../../../shared/src/task-rules.js';
import type { TaskInput } from '../../../../shared/src/task-spec.js';
import type { Terms } from '../../core/model.js';
import type { StoreContext } from '../commit/context.js';
import { type Draft, draftTask, KnownSpecs, type Outline, outlineOf } from './intake.js';
import { ENTRY_WEIGHT, STEP_WEIGHT, type SubmissionLoad, TASK_WEIGHT } from './submission-load.js';

/** The plan does not look at these, and to merge them into every task at once would take hundreds of MB. */
function withoutMaps(task: TaskInput): TaskInput {
  return task.labels || task.env ? { ...task, labels: undefined, env: undefined } : task;
}

/** Turns a batch into drafts. Those of a large batch are measured and dropped, and made again as they are stored. */
export class BatchDrafts {
  readonly receipt: BatchReceipt;
  /** Each after those that it depends on. `index` is its place as submitted. */
  readonly tasks: { index: number; outline: Outline }[] = [];
  /** Stored tasks that the batch depends on. */
  readonly outsideIds = new Set<string>();
  /** In the order of `tasks`, if one transaction can store them all. */
  whole: Draft[] | undefined = [];
  private plan: PlannedTask[] = [];
  private weight = 0;
  private latest: Draft | undefined;
  private readonly terms = new Set<Terms>();
  private readonly known: KnownSpecs;

  constructor(
    private readonly context: StoreContext,
    private readonly input: PlainBatch,
    private readonly load: SubmissionLoad,
  ) {
    this.receipt = { id: context.newId(), task_ids: Array(input.tasks.length) };
    this.known = new KnownSpecs(context.database.read, load);
  }

  /** Throws a `Refusal`. */
  async check(): Promise<void> {
    const { load } = this;
    load.hold(this.input.tasks.length * TASK_WEIGHT);
    await load.settle();
    await this.makePlan();
    const sources = new Set<number | string>();
    for (const { needs } of this.plan)
      for (const { field, task } of needs) if (field !== 'depends_on') sources.add(task);
    const errors: FieldError[] = [];
    const refused = new Set<number | string>();
    for (const planned of this.plan) {
      const { index, needs } = planned;
      this.receipt.task_ids[index] = this.context.newId();
      if (needs.some(({ field, task }) => field !== 'depends_on' && refused.has(task))) {
        refused.add(index);
        continue;
      }
      for (const { task } of needs) {
        if (typeof task !== 'string') continue;
        this.outsideIds.add(task);
        load.addLink(task);
      }
      const task = this.inputOf(planned);
      if (needs.length > 0 || task.local_changes) await this.known.loadFor(task);
      const refusal = this.known.refusalOf(task);
      if (refusal) throw refusal;
      const draft = this.draftOf(planned, task);
      if (Array.isArray(draft)) {
        errors.push(...errorsUnder(`tasks[${index}]`, draft));
        refused.add(index);
        if (errors.length >= MOST_ERRORS) break;
      } else if (errors.length === 0) this.keep(planned, draft);
      // A follow-up of a landing follows the landing's work.
      const followed = Array.isArray(draft) ? undefined : draft.spec.follow_up_of;
      if (followed !== undefined && followed !== task.follow_up_of) this.outsideIds.add(followed);
      if (!Array.isArray(draft) && sources.has(index)) this.known.add(draft);
      // A task may have been refused for its size.
      const work = Array.isArray(draft) ? LIMITS.taskRequestBytes : TASK_WEIGHT + draft.weight;
      if (load.isDueAfter(work)) await load.settle();
    }
    if (errors.length > 0) throw invalidRequest(errors);
    await load.settle();
  }

  /** After `check`: the drafts again, in the order of `tasks`. */
  *again(): Generator<Draft> {
    for (const planned of this.plan) yield this.draftOf(planned, this.inputOf(planned)) as Draft;
  }

  private async makePlan(): Promise<void> {
    const { defaults, tasks } = this.input;
    const steps = planInSteps({ defaults: defaults && withoutMaps(defaults), tasks: tasks.map(withoutMaps) });
    for (let step = steps.next(); ; step = steps.next()) {
      if (step.done) {
        this.plan = step.value;
        return;
      }
      if (this.load.isDueAfter(TASK_WEIGHT / 2)) await this.load.settle();
    }
  }

  private inputOf({ index, needs }: PlannedTask): TaskInput {
    const input = withDefaults(this.input.defaults, this.input.tasks[index] as TaskInput);
    return withIds({ input, needs }, this.receipt.task_ids);
  }

  private draftOf({ index }: PlannedTask, task: TaskInput): Draft | FieldError[] {
    const { id, task_ids } = this.receipt;
    const batch = { id, maxConcurrent: this.input.max_concurrent };
    const draft = draftTask(task_ids[index] as string, task, this.known, this.context.settings, this.latest, batch);
    if (!Array.isArray(draft)) this.latest = draft;
    return draft;
  }

  private keep({ index, needs }: PlannedTask, draft: Draft): void {
    const { load } = this;
    load.addSpec(draft.specBytes, 'batch');
    // Each task's row repeats its terms. Terms that differ are also an object, a route and the route's row.
    load.hold(draft.termsBytes * (this.terms.has(draft.terms) ? 1 : 4) + needs.length * ENTRY_WEIGHT);
    this.terms.add(draft.terms);
    this.weight += draft.weight;
    if (this.whole && this.weight > STEP_WEIGHT) {
      for (const [place, task] of this.tasks.entries()) task.outline = outlineOf(this.whole[place] as Draft);
      this.whole = undefined;
    }
    this.whole?.push(draft);
    this.tasks.push({ index, outline: this.whole ? draft : outlineOf(draft) });
  }
}
