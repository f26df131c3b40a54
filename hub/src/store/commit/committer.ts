// Group commit. Operations queue up, and those of one turn of the event loop share a transaction:
// their rules, then the claims that these made possible, then the answers, then one commit.
// Replies and messages leave only after it.
import type { Clock } from '../../../../shared/src/clock.js';
import { Refusal } from '../../../../shared/src/problem.js';
import { Change } from '../../core/change.js';
import { keepService } from '../../core/meta.js';
import type { RuleSettings } from '../../core/model.js';
import { resendOrders } from '../../core/task-control.js';
import { type Database, type Read, StoreUnavailable, type Transaction } from '../db/sql.js';
import type { Commit } from '../store.js';
import { Cache } from './cache.js';
import { claim } from './claim.js';
import { Inspector } from './inspector.js';
import { propagateEnds } from './propagate.js';
import { wakeRefunded } from './refunds.js';
import { decodeMeta } from './rows.js';
import { BATCHES_QUERY, UnitOfWork } from './unit-of-work.js';

const MAX_WAITING = 50_000;
const MAX_GROUP = 1_000;
const NO_MESSAGES: Commit['messages'] = new Map();

type Step<In, Out> = (unit: UnitOfWork, input: In) => Out | Promise<Out>;

interface Operation {
  work?: Step<void, unknown>;
  answer?: Step<unknown, unknown>;
  resolve(value: unknown): void;
  reject(error: unknown): void;
  value?: unknown;
  refusal?: Refusal;
}

async function runStep(operation: Operation, step: () => unknown): Promise<void> {
  try {
    operation.value = await step();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    operation.refusal = error;
  }
}

export class Committer {
  /** Why the last write failed, until one succeeds. */
  fault: StoreUnavailable | undefined;
  private readonly hubId: string;
  private readonly inspector: Inspector | undefined;
  private readonly listeners = new Set<(commit: Commit) => void>();
  private readonly waiting: Operation[] = [];
  private running: Promise<void> | undefined;
  private cache = new Cache();
  private likelyReads: Read[] = [];

  constructor(
    private readonly database: Database,
    private readonly settings: RuleSettings,
    private readonly clock: Clock,
    private readonly newId: () => string,
    private readonly settleLandings: (unit: UnitOfWork, newId: () => string) => Promise<void>,
  ) {
    this.hubId = newId();
    this.inspector = database.shared ? new Inspector(database, settings, clock, this.hubId, newId) : undefined;
    database.onAnnouncement((kind) =>
      this.publish({ remote: true, leavesWork: kind === 'work', messages: NO_MESSAGES, events: [] }),
    );
  }

  write<T>(work: Step<void, T>): Promise<T> {
    return this.enqueue(work, undefined);
  }

  /** `answer` sees the state that is committed, the claims that followed from `work` included. It changes nothing. */
  writeAndAnswer<T, Answer>(work: Step<void, T>, answer: Step<T, Answer>): Promise<Answer> {
    return this.enqueue(work, answer as Step<unknown, unknown>);
  }

  /** A read that needs the fleet. A hub that has the database to itself answers it from the writer's cache. */
  inspect<Answer>(answer: (unit: UnitOfWork) => Answer | Promise<Answer>): Promise<Answer> {
    return this.inspector ? this.inspector.inspect(answer) : this.enqueue(undefined, answer);
  }

  subscribe(listener: (commit: Commit) => void): () => void {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }

  async settle(): Promise<void> {
    await this.inspector?.settle();
    while (this.running) await this.running;
  }

  private enqueue<T>(work: Operation['work'], answer: Operation['answer']): Promise<T> {
    if (this.waiting.length >= MAX_WAITING) return Promise.reject(new StoreUnavailable('the store is too far behind'));
    return new Promise<T>((resolve, reject) => {
      this.waiting.push({ work, answer, resolve, reject });
      this.running ??= this.drain();
    });
  }

  private async drain(): Promise<void> {
    while (this.waiting.length > 0) {
      await new Promise<void>((resume) => this.clock.defer(resume));
      const group = this.waiting.splice(0, MAX_GROUP);
      try {
        await this.commit(group, true);
      } catch (error) {
        // A link that broke during the commit may have carried it, so nothing may be run again.
        const isDoubtful = error instanceof StoreUnavailable && this.database.shared;
        for (const operation of group) {
          if (isDoubtful || group.length === 1) operation.reject(error);
          else await this.commit([operation], false).catch(operation.reject);
        }
      }
    }
    this.running = undefined;
  }

  private async commit(group: readonly Operation[], withClaims: boolean): Promise<void> {
    let unit: UnitOfWork;
    let wrote = false;
    try {
      unit = await this.database.write(async (transaction) => {
        const begun = await this.begin(transaction);
        await this.run(begun, group, withClaims);
        wrote = await begun.finish();
        return begun;
      }, this.likelyReads.splice(0));
    } catch (error) {
      // The rules edit cached records in place.
      this.cache = new Cache();
      if (error instanceof StoreUnavailable) this.fault = error;
      throw error;
    }
    const { meta, messages, events, sweepAt, now } = unit.change;
    if (wrote) this.fault = undefined;
    this.cache.markCurrent(meta);
    unit.evictIdleTasks();
    if (wrote || messages.size > 0) {
      const sweepInMs = Number.isFinite(sweepAt) ? Math.max(0, sweepAt - now) : undefined;
      this.publish({ remote: false, messages, events, sweepInMs });
    }
    for (const { refusal, value, resolve, reject } of group) {
      if (refusal) reject(refusal);
      else resolve(value);
    }
    this.prepareForNext(unit);
  }

  /** A busy route's next commit is likely to read the same, so a driver may send those reads along with its BEGIN. */
  private prepareForNext({ busyRouteRead, change }: UnitOfWork): void {
    if (!busyRouteRead) return;
    this.likelyReads = [...this.cache.catchUpReads(), busyRouteRead];
    if (change.batches.size > 0) this.likelyReads.push([BATCHES_QUERY, [...change.batches.keys()]]);
  }

  private async begin(transaction: Transaction): Promise<UnitOfWork> {
    const meta = decodeMeta(transaction.meta);
    if (!this.cache.canCatchUpWith(meta)) this.cache = new Cache();
    const reloaded = await this.cache.catchUp(transaction, meta);
    const { fleet, routes, tasks } = this.cache;
    const { hubId, settings } = this;
    const change = new Change({ now: transaction.now, hubId, settings, meta, fleet, routes, tasks });
    keepService(change);
    // Another hub may have stored a cancel for one of this hub's sidecars.
    for (const agent of reloaded) resendOrders(change, agent);
    return new UnitOfWork(transaction, change, this.newId);
  }

  private async run(unit: UnitOfWork, group: readonly Operation[], withClaims: boolean): Promise<void> {
    for (const operation of group) {
      const { work } = operation;
      operation.refusal = undefined;
      if (work) await runStep(operation, () => work(unit));
    }
    if (unit.change.endedLandings.size > 0) await this.settleLandings(unit, this.newId);
    if (unit.change.toPropagate.size > 0) await propagateEnds(unit);
    if (unit.change.refunded.size > 0) await wakeRefunded(unit);
    if (withClaims && group.some((operation) => operation.work)) await claim(unit);
    for (const operation of group) {
      const { answer } = operation;
      if (answer && !operation.refusal) await runStep(operation, () => answer(unit, operation.value));
    }
  }

  private publish(commit: Commit): void {
    for (const listener of this.listeners) {
      try {
        listener(commit);
      } catch (error) {
        // It is a bug, and is raised elsewhere: here it would pass for a failed write, and the group would run again.
        this.clock.defer(() => {
          throw error;
        });
      }
    }
  }
}
