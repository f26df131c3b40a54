// Reads that need the fleet, on a database that several hubs share. They see one snapshot, and take no turn among the
// writers. The writer's cache may be in the middle of a transaction, so they have a cache of their own.
import type { Clock } from '../../../../shared/src/clock.js';
import { Refusal } from '../../../../shared/src/problem.js';
import { Change } from '../../core/change.js';
import type { RuleSettings } from '../../core/model.js';
import { type Database, StoreUnavailable, type Transaction } from '../db/sql.js';
import { Cache } from './cache.js';
import { decodeMeta } from './rows.js';
import { UnitOfWork } from './unit-of-work.js';

const MAX_WAITING = 50_000;
const MAX_GROUP = 100;

interface Inspection {
  answer(unit: UnitOfWork): unknown;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

export class Inspector {
  private readonly waiting: Inspection[] = [];
  private running: Promise<void> | undefined;
  private cache = new Cache({ withRoutes: false });

  constructor(
    private readonly database: Database,
    private readonly settings: RuleSettings,
    private readonly clock: Clock,
    private readonly hubId: string,
    private readonly newId: () => string,
  ) {}

  /** `answer` sees all that was committed before this call. */
  inspect<Answer>(answer: (unit: UnitOfWork) => Answer | Promise<Answer>): Promise<Answer> {
    if (this.waiting.length >= MAX_WAITING) return Promise.reject(new StoreUnavailable('the store is too far behind'));
    return new Promise<Answer>((resolve, reject) => {
      this.waiting.push({ answer, resolve, reject });
      this.running ??= this.drain();
    });
  }

  async settle(): Promise<void> {
    while (this.running) await this.running;
  }

  private async drain(): Promise<void> {
    while (this.waiting.length > 0) {
      await new Promise<void>((resume) => this.clock.defer(resume));
      const group = this.waiting.splice(0, MAX_GROUP);
      try {
        await this.database.snapshot((transaction) => this.answerAll(transaction, group));
      } catch (error) {
        this.cache = new Cache({ withRoutes: false });
        // The first of those that are left has met the fault. Only an outage is the others' as well.
        for (const failed of group.splice(0, error instanceof StoreUnavailable ? group.length : 1))
          failed.reject(error);
        this.waiting.unshift(...group);
      }
    }
    this.running = undefined;
  }

  /** Takes each from `group` once it is answered. */
  private async answerAll(transaction: Transaction, group: Inspection[]): Promise<void> {
    const meta = decodeMeta(transaction.meta);
    if (!this.cache.canCatchUpWith(meta)) this.cache = new Cache({ withRoutes: false });
    await this.cache.catchUp(transaction, meta);
    this.cache.markCurrent(meta);
    const { hubId, settings } = this;
    const { fleet, routes } = this.cache;
    for (let next = group[0]; next; next = group[0]) {
      const change = new Change({ now: transaction.now, hubId, settings, meta, fleet, routes, tasks: new Map() });
      try {
        next.resolve(await next.answer(new UnitOfWork(transaction, change, this.newId)));
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        next.reject(error);
      }
      group.shift();
    }
  }
}
