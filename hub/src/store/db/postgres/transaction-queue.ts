import type { Logger } from '../../../../../shared/src/node/logger.js';
import { type Read, StoreUnavailable, type Transaction } from '../sql.js';
import { Turns } from '../turns.js';
import { type Purpose, Transactor } from './transactor.js';

/** Runs transactions in turn on one connection, which it makes when it is first needed and again after a fault. */
export class TransactionQueue {
  private readonly turns = new Turns();
  private current: Transactor | undefined;
  private isClosed = false;

  constructor(
    private readonly url: string,
    private readonly purpose: Purpose,
    private readonly announcer: string,
    private readonly logger: Logger,
  ) {}

  run<T>(work: (transaction: Transaction) => Promise<T>, likelyReads: readonly Read[]): Promise<T> {
    return this.turns.take(async () => {
      const transactor = this.current ?? (await this.connect());
      try {
        return await transactor.transact(work, likelyReads);
      } catch (error) {
        if (error instanceof StoreUnavailable) this.drop(transactor);
        else await transactor.rollBack().catch(() => this.drop(transactor));
        throw error;
      }
    });
  }

  close(): Promise<void> {
    return this.turns.take(() => {
      this.isClosed = true;
      if (this.current) this.drop(this.current);
    });
  }

  private async connect(): Promise<Transactor> {
    if (this.isClosed) throw new StoreUnavailable('the store is closed');
    const transactor = new Transactor(this.url, this.purpose, this.announcer, (error) => {
      this.logger.debug({ error: error.message }, 'lost the database connection');
      this.drop(transactor);
    });
    try {
      await transactor.connect();
    } catch (error) {
      transactor.abandon();
      throw error;
    }
    this.current = transactor;
    return transactor;
  }

  private drop(transactor: Transactor): void {
    if (this.current === transactor) this.current = undefined;
    transactor.abandon();
  }
}
