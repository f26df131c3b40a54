import { setMaxListeners } from 'node:events';
import { backoffMs } from '../../../shared/src/backoff.js';
import { type Clock, sleep } from '../../../shared/src/clock.js';
import type { Logger } from '../../../shared/src/node/logger.js';
import { StoreUnavailable } from '../store/db/sql.js';
import type { OutboxMessage, OutboxRecords } from '../store/outputs/outbox.js';
import { DELIVERY_TIMEOUT_MS, type Receiver } from './receiver.js';

const POLL_MS = 250;
const AT_ONCE = 16;
const LEASE_MS = DELIVERY_TIMEOUT_MS + 5_000;
const FIRST_RETRY_MS = 1_000;
const LONGEST_RETRY_MS = 15 * 60_000;
const GIVE_UP_MS = 86_400_000;

/** Empties the outbox. Each receiver has a loop of its own, so a slow one delays only itself. */
export class WebhookSender {
  private readonly stopping = new AbortController();
  private loops: Promise<void>[] = [];

  constructor(
    private readonly receivers: readonly Receiver[],
    private readonly outbox: OutboxRecords,
    private readonly clock: Clock,
    private readonly logger: Logger,
  ) {
    setMaxListeners(0, this.stopping.signal);
  }

  start(): void {
    this.loops = this.receivers.map((receiver) => this.serve(receiver));
  }

  /** Cuts off what is being sent, which stays in the outbox. */
  async stop(): Promise<void> {
    this.stopping.abort();
    await Promise.all(this.loops);
  }

  private async serve(receiver: Receiver): Promise<void> {
    const { signal } = this.stopping;
    while (!signal.aborted) {
      const flowing = await this.sendDue(receiver).catch((error: unknown) => {
        if (!(error instanceof StoreUnavailable)) this.logger.error({ err: error }, 'sending webhooks failed');
      });
      if (!flowing) await sleep(this.clock, POLL_MS, signal);
    }
  }

  /** Resolves to whether any message left the outbox. */
  private async sendDue(receiver: Receiver): Promise<boolean> {
    if (!(await this.outbox.hasDue(receiver.url, this.clock.now()))) return false;
    const messages = await this.outbox.claim(receiver.url, AT_ONCE, LEASE_MS);
    const outcomes = await Promise.all(
      messages.map(async (message) => ({ id: message.id, retryInMs: await this.send(receiver, message) })),
    );
    await this.outbox.settle(outcomes);
    return outcomes.some(({ retryInMs }) => retryInMs === undefined);
  }

  /** Resolves to the wait before the next try, if there is to be one. */
  private async send(receiver: Receiver, message: OutboxMessage): Promise<number | undefined> {
    const { message_id, payload, tries, created_at } = message;
    const { signal } = this.stopping;
    const reason = await receiver.post(message_id, payload, this.clock.now(), signal);
    if (reason === undefined) return undefined;
    if (signal.aborted) return 0;
    const facts = { receiver: receiver.origin, webhook_id: message_id, tries, reason };
    if (this.clock.now() - created_at >= GIVE_UP_MS) {
      this.logger.error(facts, 'gave up on a webhook after a day');
      return undefined;
    }
    this.logger.warn(facts, 'a webhook was not delivered; it will be tried again');
    const wait = backoffMs(tries - 1, FIRST_RETRY_MS, LONGEST_RETRY_MS);
    return Math.round(wait * (0.75 + Math.random() / 2));
  }
}
