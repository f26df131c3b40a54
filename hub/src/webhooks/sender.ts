import { setMaxListeners } from 'node:events';
import { backoffMs } from '../../../shared/src/backoff.js';
import { type Clock, sleep } from '../../../shared/src/clock.js';
import type { Logger } from '../../../shared/src/node/logger.js';
import { StoreUnavailable } from '../store/db/sql.js';
import type { OutboxMessage, OutboxRecords } from '../store/outputs/outbox.js';
import { slackBody } from './chat-text.js';
import type { Notices } from './notices.js';
import { DELIVERY_TIMEOUT_MS, type Failure, type Receiver } from './receiver.js';
import { Throttle } from './throttle.js';

const POLL_MS = 250;
const LEASE_MS = DELIVERY_TIMEOUT_MS + 5_000;
const FIRST_RETRY_MS = 1_000;
const LONGEST_RETRY_MS = 15 * 60_000;
const GIVE_UP_MS = 86_400_000;
const GONE = 410;

/** Empties the outbox. Each receiver has a loop of its own, so a slow one delays only itself. */
export class WebhookSender {
  private readonly stopping = new AbortController();
  /** Those that have answered 410. Settings are read at the start, so a restart is what gives one another try. */
  private readonly gone = new Set<Receiver>();
  private loops: Promise<void>[] = [];

  constructor(
    private readonly receivers: readonly Receiver[],
    private readonly outbox: OutboxRecords,
    private readonly notices: Pick<Notices, 'textOf'>,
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
    const throttle = new Throttle();
    while (!signal.aborted) {
      const step = this.gone.has(receiver) ? this.dropDue(receiver) : this.sendDue(receiver, throttle);
      const flowing = await step.catch((error: unknown) => {
        if (!(error instanceof StoreUnavailable)) this.logger.error({ err: error }, 'sending webhooks failed');
      });
      if (!flowing) await sleep(this.clock, POLL_MS, signal);
    }
  }

  /** Resolves to whether any message left the outbox. */
  private async sendDue(receiver: Receiver, throttle: Throttle): Promise<boolean> {
    if (!(await this.outbox.hasDue(receiver.url, this.clock.now()))) return false;
    const messages = await this.outbox.claim(receiver.url, throttle.atOnce, LEASE_MS);
    const bodies: string[] = [];
    // One at a time, since the tasks that they name may be large.
    for (const { payload } of messages) bodies.push(await this.bodyFor(receiver, payload));
    const failures = await Promise.all(
      messages.map(({ message_id }, index) =>
        receiver.post(message_id, bodies[index] as string, this.clock.now(), this.stopping.signal),
      ),
    );
    if (failures.some((failure) => failure?.status === GONE)) {
      await this.disable(receiver);
      return false;
    }
    const pauseMs = throttle.pauseAfter(failures);
    if (pauseMs > 0) await this.outbox.pause(receiver.url, pauseMs);
    const outcomes = messages.map((message, index) => {
      const failure = failures[index];
      return { id: message.id, retryInMs: failure && this.retryInMs(receiver, message, failure) };
    });
    await this.outbox.settle(outcomes);
    if (pauseMs > 0) await this.dropExpired(receiver);
    return outcomes.some(({ retryInMs }) => retryInMs === undefined);
  }

  private async bodyFor({ format }: Receiver, payload: string): Promise<string> {
    if (format === 'json') return payload;
    const text = await this.notices.textOf(payload);
    return format === 'slack' ? slackBody(text) : text;
  }

  /** The wait before the next try, if there is to be one. */
  private retryInMs(receiver: Receiver, message: OutboxMessage, failure: Failure): number | undefined {
    const { message_id, tries, created_at } = message;
    if (this.stopping.signal.aborted && failure.status === undefined) return 0;
    const facts = { receiver: receiver.origin, webhook_id: message_id, tries, reason: failure.reason };
    if (this.clock.now() - created_at >= GIVE_UP_MS) {
      this.logger.error(facts, 'gave up on a webhook after a day');
      return undefined;
    }
    const ownWaitMs = backoffMs(tries - 1, FIRST_RETRY_MS, LONGEST_RETRY_MS) * (0.75 + Math.random() / 2);
    const waitMs = Math.max(Math.round(ownWaitMs), failure.retryAfterMs ?? 0);
    this.logger.warn({ ...facts, retry_in_ms: waitMs }, 'a webhook was not delivered; it will be tried again');
    return waitMs;
  }

  /** A throttled receiver is tried too seldom for each message to get a last try, and its backlog must not grow. */
  private async dropExpired({ url, origin }: Receiver): Promise<void> {
    const count = await this.outbox.drop(url, this.clock.now() - GIVE_UP_MS);
    if (count > 0) this.logger.error({ receiver: origin, count }, 'gave up on the webhooks that have waited a day');
  }

  private async disable(receiver: Receiver): Promise<void> {
    this.gone.add(receiver);
    this.logger.error(
      { receiver: receiver.origin },
      'a webhook receiver answered 410 Gone, so its messages are dropped until the hub restarts; remove it from webhooks',
    );
    await this.outbox.drop(receiver.url);
  }

  private async dropDue({ url }: Receiver): Promise<boolean> {
    if (await this.outbox.hasDue(url, this.clock.now())) await this.outbox.drop(url);
    return false;
  }
}
