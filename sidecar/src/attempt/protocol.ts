import { every, type Timer } from '../../../shared/src/clock.js';
import {
  type HubMessage,
  PROTOCOL_VERSION,
  type ReportEntry,
  type RunnerOffer,
  type SidecarMessage,
} from '../../../shared/src/messages.js';
import type { UserError } from '../../../shared/src/problem.js';
import { attemptKey } from '../link/attempt-key.js';
import { Connection, type ConnectionOptions } from '../link/connection.js';
import { Journal, type JournalStorage } from '../link/journal.js';
import { LogSpool } from '../link/log-spool.js';
import { Outbox, stateReport } from '../link/outbox.js';
import type { Assignment, AttemptHost } from './attempt.js';
import { Roster } from './roster.js';

export interface ProtocolOptions
  extends ConnectionOptions,
    Pick<AttemptHost, 'createPipeline' | 'killGraceMs' | 'secrets'> {
  identity: Omit<SidecarMessage<'hello'>, 'type' | 'protocol' | 'draining' | 'blocked'>;
  storage: JournalStorage;
  /** Attempts that an earlier run left on disk with something to deliver. */
  unfinished?: readonly Assignment[];
  /** Why the machine should take no work now, if it should not. */
  whyNoWork?(): string | undefined;
  /** After each reconciliation. */
  onConnected?(): void;
  /** It has drained, or was refused. */
  onClosed?(refusal?: UserError): void;
}

const TICK_MS = 5_000;
const TICKS_TO_RECONCILE = 12;
/** Long enough to hand back an assignment that crossed the news of the drain. */
const LINGER_MS = 100;
/** How long a sidecar with nothing left to run waits for the hub to take its results. The journal keeps the rest. */
const FAREWELL_MS = { drain: 15_000, stop: 2_000 };

/** The sidecar's side of the protocol. It touches no socket, file, process or timer but through its options. */
export class SidecarProtocol {
  private readonly connection: Connection;
  private readonly journal: Journal;
  private readonly spool = new LogSpool();
  private readonly roster: Roster;
  private readonly timers: Timer[] = [];
  private runners: RunnerOffer[];
  /** There from `welcome` until the link is lost. */
  private outbox?: Outbox;
  private reported = new Map<string, ReportEntry>();
  /** The availability that `hello` named, which may change before `welcome`. */
  private greeted = '';
  private ticksUnreconciled = 0;
  private flushRequested = false;
  private leaving?: { how: keyof typeof FAREWELL_MS; since: number; idleSince?: number };
  private farewell?: Timer;
  private obstacle?: string;
  private closed = false;

  constructor(private readonly options: ProtocolOptions) {
    const { clock } = options;
    this.runners = options.identity.runners;
    this.journal = new Journal(options.storage, clock, () => this.onJournalChange());
    this.roster = new Roster({
      ...options,
      journal: this.journal,
      spool: this.spool,
      isLinked: () => this.isLinked,
      post: (message) => this.post(message),
      postResult: (key) => {
        this.outbox?.postResult(key);
        this.requestFlush();
      },
      changed: () => this.requestFlush(),
    });
    this.connection = new Connection(options, {
      opened: () => this.greet(),
      received: (messages) => this.receive(messages),
      lost: () => {
        this.outbox = undefined;
        this.requestFlush();
      },
      refused: (error) => this.close(error),
    });
  }

  get isLinked(): boolean {
    return this.outbox?.reconciled === true;
  }

  /** The address in use, or the next to be tried. */
  get address(): string {
    return this.connection.address;
  }

  start(): void {
    if (this.closed) return;
    this.journal.flush();
    this.checkMachine();
    for (const assignment of this.options.unfinished ?? []) this.roster.resume(assignment);
    this.timers.push(every(this.options.clock, TICK_MS, () => this.tick()));
    this.connection.open();
  }

  offer(runners: RunnerOffer[]): void {
    this.runners = runners;
    this.post({ type: 'agent_update', runners });
  }

  /** Takes no more work, and closes once the running attempts have ended and been delivered. */
  drain(timeoutMs?: number | null): void {
    if (this.leaving || this.closed) return;
    const { clock, logger } = this.options;
    this.leaving = { how: 'drain', since: clock.monotonic() };
    logger.info({ running: this.roster.runningCount }, 'draining');
    this.post({ type: 'agent_update', draining: true });
    if (typeof timeoutMs === 'number') this.timers.push(clock.after(timeoutMs, () => this.stop()));
  }

  /** Stops the running attempts, hands them back, and closes. */
  stop(): void {
    // A journal that has been removed is then written again before the end.
    this.journal.check();
    this.drain();
    if (this.leaving?.how !== 'drain') return;
    this.leaving.how = 'stop';
    this.options.logger.info({ running: this.roster.runningCount }, 'handing back the running attempts');
    this.roster.releaseAll();
    this.requestFlush();
  }

  private get availability(): Pick<SidecarMessage<'hello'>, 'runners' | 'draining' | 'blocked'> {
    return { runners: this.runners, draining: this.leaving !== undefined, blocked: this.blocked };
  }

  private get blocked(): string | null {
    return this.journal.problem ?? this.obstacle ?? null;
  }

  private checkMachine(): void {
    const obstacle = this.options.whyNoWork?.();
    // Its figures may differ each time.
    if ((obstacle === undefined) === (this.obstacle === undefined)) return;
    this.obstacle = obstacle;
    if (obstacle === undefined) this.options.logger.info('taking work again');
    else this.options.logger.error({ reason: obstacle }, 'taking no work');
    this.post({ type: 'agent_update', blocked: this.blocked });
  }

  private greet(): void {
    const hello = { ...this.options.identity, ...this.availability, protocol: PROTOCOL_VERSION };
    this.greeted = JSON.stringify(this.availability);
    this.connection.send({ type: 'hello', ...hello });
  }

  private receive(messages: readonly HubMessage[]): void {
    for (const message of messages) {
      if (message.type === 'task_assign') this.roster.assign(message);
      else if (message.type === 'result_ack') this.acknowledge(attemptKey(message));
      else if (message.type === 'log_ack') this.spool.acknowledge(attemptKey(message), message.seq);
      else if (message.type === 'task_cancel') this.roster.cancel(message);
      else if (message.type === 'task_told') this.roster.told(message, message.last_message);
      else if (message.type === 'state_report_ack') this.reconcile(message);
      else if (message.type === 'welcome') this.report();
    }
    this.checkMachine();
    this.roster.startAdmitted(!this.leaving && this.obstacle === undefined);
    this.requestFlush();
  }

  private acknowledge(key: string): void {
    this.roster.acknowledge(key);
    this.outbox?.acknowledged(key);
  }

  private report(): void {
    if (this.outbox) return;
    const entries = this.roster.report();
    this.reported = new Map(entries.map((entry) => [attemptKey(entry), entry]));
    this.outbox = new Outbox(this.journal, this.spool, this.options.clock);
    this.ticksUnreconciled = 0;
    if (this.greeted !== JSON.stringify(this.availability)) this.post({ type: 'agent_update', ...this.availability });
    for (const piece of stateReport(entries)) this.post(piece);
  }

  private reconcile({ decisions }: HubMessage<'state_report_ack'>): void {
    for (const decision of decisions) {
      const entry = this.reported.get(attemptKey(decision));
      this.reported.delete(attemptKey(decision));
      if (entry) this.roster.reconcile(entry, decision.action);
    }
    if (!this.outbox || this.outbox.reconciled) return;
    this.outbox.reconciled = true;
    this.connection.established();
    this.options.logger.info({ hub: this.address }, 'connected to the hub');
    this.options.onConnected?.();
  }

  private onJournalChange(): void {
    const { problem } = this.journal;
    if (problem === undefined) this.options.logger.info('the journal can be written again; taking work');
    else this.options.logger.error({ reason: problem }, 'taking no work until the journal can be written');
    this.post({ type: 'agent_update', blocked: this.blocked });
  }

  private tick(): void {
    this.journal.check();
    this.checkMachine();
    if (!this.outbox) return;
    this.outbox.tick();
    this.requestFlush();
    if (!this.outbox.reconciled && ++this.ticksUnreconciled >= TICKS_TO_RECONCILE) {
      this.connection.drop('the hub did not answer the state report');
    }
  }

  private post(message: SidecarMessage): void {
    this.outbox?.post(message);
    this.requestFlush();
  }

  private requestFlush(): void {
    if (this.flushRequested) return;
    this.flushRequested = true;
    this.options.clock.defer(() => this.flush());
  }

  private flush(): void {
    this.flushRequested = false;
    if (this.closed) return;
    this.journal.flush();
    if (this.outbox) this.connection.sendEncoded(this.outbox.take());
    this.leaveIfDone();
  }

  private leaveIfDone(): void {
    const { leaving } = this;
    if (!leaving || this.roster.runningCount > 0) return;
    const { clock } = this.options;
    leaving.idleSince ??= clock.monotonic();
    const owesNothing = this.spool.isEmpty && ![...this.journal.entries.values()].some(({ report }) => report);
    const lingerUntil = this.outbox ? leaving.since + LINGER_MS : 0;
    const leftMs = (owesNothing ? lingerUntil : leaving.idleSince + FAREWELL_MS[leaving.how]) - clock.monotonic();
    this.farewell?.cancel();
    if (leftMs <= 0) this.close();
    else this.farewell = clock.after(leftMs, () => this.requestFlush());
  }

  private close(refusal?: UserError): void {
    if (this.closed) return;
    this.closed = true;
    this.outbox = undefined;
    for (const timer of [...this.timers, this.farewell]) timer?.cancel();
    this.connection.close();
    this.journal.close();
    const { entries, problem } = this.journal;
    if (entries.size > 0) {
      const outlook = problem === undefined ? 'the next start reports them' : 'they could not be saved';
      this.options.logger.warn({ attempts: entries.size }, `the hub has not acknowledged all attempts; ${outlook}`);
    }
    this.options.onClosed?.(refusal);
  }
}
