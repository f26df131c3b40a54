import { type Announcement, type Database, StoreUnavailable, type Transaction } from '../../../hub/src/store/db/sql.js';
import { sleep } from '../../../shared/src/clock.js';
import { checkCache } from '../../store/cache-check.js';
import type { Stage } from './stage.js';
import type { Life } from './timeline.js';

/** A fault that waits for the next write that changes something. */
export interface Trip {
  when: 'before' | 'after';
  /** Without it, the write fails with an error. */
  crash?(): void;
}

export interface AccessHost {
  readonly name: string;
  readonly isShared: boolean;
  storeLostUntil: number;
  trip?: Trip;
  announce(kind: Announcement): void;
}

const never = (): Promise<never> => new Promise(() => {});

/** One hub's way to the one database. It can be slow, fail, and end with the hub; the oracle sees each commit. */
export class DatabaseAccess implements Database {
  readonly shared: boolean;
  readonly read: Database['read'];
  hear?: (kind: Announcement) => void;

  constructor(
    private readonly stage: Stage,
    private readonly database: Database,
    private readonly life: Life,
    private readonly host: AccessHost,
  ) {
    this.shared = host.isShared;
    this.read = database.read;
  }

  async write<T>(work: (transaction: Transaction) => Promise<T>): Promise<T> {
    const { host, stage } = this;
    await this.travel();
    if (stage.timeline.now < host.storeLostUntil) throw new StoreUnavailable('the database is away');
    let hasChanged = false;
    let announced: Announcement | undefined;
    const result = await this.database
      .write(async (transaction) => {
        const value = await work({
          ...transaction,
          save: (changes) => {
            hasChanged ||= changes.some(({ table }) => table.name !== 'meta');
            return transaction.save(changes);
          },
          announce: (kind) => {
            announced = kind;
          },
        });
        if (hasChanged) this.trip('before');
        await checkCache(value, transaction, (difference) => stage.oracle.fail(`at ${host.name}, ${difference}`));
        return value;
      })
      .catch((error) => (this.life.isAlive ? Promise.reject(error) : never()));
    await stage.oracle.committed(hasChanged || announced !== undefined);
    if (announced) host.announce(announced);
    try {
      if (hasChanged) this.trip('after');
    } finally {
      await this.travel();
    }
    return result;
  }

  async snapshot<T>(work: (transaction: Transaction) => Promise<T>): Promise<T> {
    await this.travel();
    if (this.stage.timeline.now < this.host.storeLostUntil) throw new StoreUnavailable('the database is away');
    const result = await this.database.snapshot(work);
    await this.travel();
    return result;
  }

  onAnnouncement(listener: (kind: Announcement) => void): void {
    this.hear = listener;
  }

  async close(): Promise<void> {
    this.hear = undefined;
  }

  /** The way to a shared database takes time, in which other hubs commit. */
  private async travel(): Promise<void> {
    if (!this.life.isAlive) await never();
    if (this.shared) await sleep(this.life, this.stage.chance.below(4));
  }

  private trip(when: Trip['when']): void {
    const { trip } = this.host;
    // An error from a database in the hub's own process means that nothing was committed.
    if (!trip || when !== (trip.crash || this.shared ? trip.when : 'before')) return;
    this.host.trip = undefined;
    this.stage.tell(this.host.name, `fails ${when} a commit`);
    trip.crash?.();
    throw new StoreUnavailable(`the link to the database broke ${when} the commit`);
  }
}
