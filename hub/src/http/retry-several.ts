import { setImmediate as nextTurn } from 'node:timers/promises';
import type { FastifyRequest } from 'fastify';
import { LIMITS } from '../../../shared/src/limits.js';
import type { TaskFilter } from '../../../shared/src/queries.js';
import { RETRIABLE_STATUSES, type RetryOutcome } from '../../../shared/src/retry.js';
import type { TaskStatus } from '../../../shared/src/statuses.js';
import type { RetryOptions } from '../../../shared/src/task-spec.js';
import { PAST_THE_END } from '../store/db/page.js';
import { fitting } from '../store/outputs/sizes.js';
import { TASK_WEIGHT } from '../store/queue/submission-load.js';
import type { Retried } from '../store/store.js';
import { mayLand } from './access.js';
import type { Services } from './api.js';
import type { RetryRequest } from './retry-options.js';
import { roomFor } from './room-for.js';

const RETRIES_AT_ONCE = 500;
/** Of the tasks in one commit, whose specs it may read and write again. */
const BYTES_AT_ONCE = { batch: 32 * 1024 * 1024, others: 4 * 1024 * 1024 };
const REFUSALS_SHOWN = 20;

interface Chosen {
  /** Oldest first, which puts each after the tasks that it depends on. */
  seqs: number[];
  /** What a filter asked for. A task that has left these statuses since the search is passed over. */
  statuses?: readonly TaskStatus[];
}

function outcomeOf(steps: readonly Retried[]): RetryOutcome {
  const refused = steps.flatMap((step) => step.refused);
  const passedOver = steps.flatMap((step) => step.passedOver);
  return {
    retried: steps.reduce((sum, { queued }) => sum + queued.length, 0),
    ...(refused.length > 0 && {
      refused: refused.length,
      refusals: refused.slice(0, REFUSALS_SHOWN).map(({ why }) => why),
      refused_ids: refused.slice(0, LIMITS.pageItems).map(({ id }) => id),
    }),
    ...(passedOver.length > 0 && {
      passed_over: passedOver.length,
      passed_over_ids: passedOver.slice(0, LIMITS.pageItems),
    }),
  };
}

/** Retries many tasks for one caller, in steps that let other requests pass. */
export class SeveralRetries {
  private readonly heldBytes: number;

  constructor(
    private readonly services: Pick<Services, 'store' | 'records' | 'sizes' | 'tokens'>,
    private readonly request: FastifyRequest,
  ) {
    this.heldBytes = request.memory.room.bytes;
  }

  /** The tasks are chosen first, so that one which fails again meanwhile is not retried twice. */
  async retry({ filter, taskIds, options, withDependents }: RetryRequest): Promise<RetryOutcome> {
    const chosen = taskIds ? await this.named(taskIds) : await this.matching(filter);
    // A batch is retried in one commit, so that it cannot end a second time between two steps. Only its size divides it.
    const step = filter.batch_id === undefined ? RETRIES_AT_ONCE : LIMITS.batchTasks;
    const steps = await this.queue(chosen, options, step);
    const queued = steps.flatMap((each) => each.queued);
    const dependents = await this.dependentsOf(queued, chosen.seqs, withDependents);
    if (withDependents) return outcomeOf([...steps, ...(await this.queue(dependents))]);
    const left = dependents.seqs.length;
    return { ...outcomeOf(steps), ...(left > 0 && { dependents_left: left }) };
  }

  async retryDependentsOf(id: string): Promise<void> {
    const { seqs } = await this.named([id]);
    await this.queue(await this.dependentsOf(seqs, seqs, false));
  }

  private async named(ids: readonly string[]): Promise<Chosen> {
    const seqs = new Set<number>();
    for (const id of ids) seqs.add((await this.services.store.tasks.locate(id)).seq);
    return { seqs: [...seqs].sort((first, second) => first - second) };
  }

  private async matching(filter: TaskFilter): Promise<Chosen> {
    const { records, tokens } = this.services;
    const statuses = RETRIABLE_STATUSES.filter((status) => filter.status?.includes(status) ?? true);
    if (statuses.length === 0) return { seqs: [] };
    const isAbandoned = (): boolean => !tokens.isValid(this.request.caller);
    const all = Number.POSITIVE_INFINITY;
    const seqs = await records.search.find({ ...filter, status: statuses }, PAST_THE_END, all, isAbandoned);
    return { seqs: seqs.reverse(), statuses };
  }

  private async dependentsOf(queued: number[], tried: number[], evenWithVerdict: boolean): Promise<Chosen> {
    const chosen = new Set(tried);
    const dependents = await this.services.store.tasks.cancelledDependents(queued, { evenWithVerdict });
    return { seqs: dependents.filter((seq) => !chosen.has(seq)), statuses: ['cancelled'] };
  }

  private async queue(
    { seqs, statuses }: Chosen,
    options: RetryOptions = {},
    step: number = RETRIES_AT_ONCE,
  ): Promise<Retried[]> {
    const { store, sizes, tokens } = this.services;
    const { caller, memory } = this.request;
    const maxBytes = step === RETRIES_AT_ONCE ? BYTES_AT_ONCE.others : BYTES_AT_ONCE.batch;
    const steps: Retried[] = [];
    for (let start = 0; start < seqs.length; await nextTurn()) {
      const { keys, bytes } = fitting(await sizes.ofTasks(seqs.slice(start, start + step)), maxBytes);
      await roomFor(this.request, this.heldBytes + 2 * bytes + keys.length * TASK_WEIGHT);
      tokens.assertValid(caller);
      steps.push(await store.tasks.retryMany(keys, { ...options, mayLand: mayLand(caller) }, statuses));
      start += keys.length;
      memory.room.neverRefuse();
    }
    return steps;
  }
}
