import { type Clock, sleep } from '../../../shared/src/clock.js';
import type { Logger } from '../../../shared/src/node/logger.js';
import type { HubSettings } from '../settings.js';
import { StoreUnavailable } from '../store/db/sql.js';
import type { LocalChangeRecords } from '../store/outputs/local-changes.js';
import type { ExpiryRecords, Journal } from '../store/queue/expiry.js';
import type { TaskStore } from '../store/store.js';

const PASS_INTERVAL_MS = { least: 250, most: 10 * 60_000 };
/** A rest this many times as long as the step before it leaves most of the hub's time to the queue. */
const REST_FACTOR = 4;
const LONGEST_REST_MS = 1_000;
const ABANDONED_UPLOAD_MS = 3_600_000;
const ABANDONED_BATCH_MS = 10 * 60_000;
const UNUSED_LOCAL_CHANGES_MS = 86_400_000;
const ORPHANED_WEBHOOK_MS = 86_400_000;

/** Removes what is older than `retention`, in small steps. Several hubs may do so at once. */
export class Retention {
  private readonly stopping = new AbortController();
  /** How far each journal has been cleared. */
  private readonly cleared = new Map<Journal, number>();
  private loop?: Promise<void>;

  constructor(
    private readonly tasks: TaskStore,
    private readonly expiry: ExpiryRecords,
    private readonly localChanges: LocalChangeRecords,
    private readonly settings: Pick<HubSettings, 'retention' | 'expensive_failure_window' | 'webhooks'>,
    private readonly clock: Clock,
    private readonly logger: Logger,
  ) {}

  start(): void {
    this.loop = this.run();
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await this.loop;
  }

  private async run(): Promise<void> {
    const { signal } = this.stopping;
    const interval = Math.min(Math.max(this.settings.retention / 10, PASS_INTERVAL_MS.least), PASS_INTERVAL_MS.most);
    while (!signal.aborted) {
      await this.pass(this.clock.now()).catch((error: unknown) => {
        if (!(error instanceof StoreUnavailable)) this.logger.error({ err: error }, 'retention failed');
      });
      await sleep(this.clock, interval, signal);
    }
  }

  private async pass(now: number): Promise<void> {
    const { retention, expensive_failure_window, webhooks } = this.settings;
    const cutoff = now - retention;
    await this.repeat(() => this.expiry.trimReservations(now - ABANDONED_BATCH_MS));
    await this.removeTasks(cutoff);
    await this.walk(0, (after) => this.expiry.trimBatches(after, cutoff));
    for (const table of ['events', 'runtime_events', 'friction_events'] as const) await this.trim(table, cutoff);
    await this.trim('artifacts', now - ABANDONED_UPLOAD_MS);
    await this.repeat(() => this.localChanges.trim(now - UNUSED_LOCAL_CHANGES_MS));
    await this.repeat(() => this.expiry.trimByTime('waste', now - Math.max(retention, expensive_failure_window)));
    await this.repeat(() => this.expiry.trimByTime('activity', cutoff));
    const urls = webhooks.map(({ url }) => url);
    await this.repeat(() => this.expiry.trimOutbox(urls, now - ORPHANED_WEBHOOK_MS));
  }

  private async removeTasks(cutoff: number): Promise<void> {
    let removed = 0;
    await this.walk(0, async (after) => {
      const step = await this.expiry.nextTasks(after, cutoff);
      if (step?.seqs.length) removed += await this.tasks.forget(step.seqs, cutoff);
      return step?.next;
    });
    if (removed > 0) this.logger.info({ tasks: removed }, 'removed tasks that were past their retention');
  }

  private async trim(table: Journal, cutoff: number): Promise<void> {
    const start = this.cleared.get(table) ?? 0;
    this.cleared.set(table, await this.walk(start, (after) => this.expiry.trimJournal(table, after, cutoff)));
  }

  /** Resolves to the last place reached. */
  private async walk(start: number, step: (after: number) => Promise<number | undefined>): Promise<number> {
    let place = start;
    await this.repeat(async () => {
      const next = await step(place);
      place = next ?? place;
      return next !== undefined;
    });
    return place;
  }

  private async repeat(step: () => Promise<boolean>): Promise<void> {
    const { signal } = this.stopping;
    while (!signal.aborted) {
      const began = this.clock.monotonic();
      if (!(await step())) return;
      await sleep(this.clock, Math.min((this.clock.monotonic() - began) * REST_FACTOR, LONGEST_REST_MS), signal);
    }
  }
}
