import type { Clock, Timer } from '../../../../shared/src/clock.js';
import type { Usage } from '../../../../shared/src/result.js';
import type { GrowingSession, LocalSession, RestingSession } from '../local-session.js';
import type { SessionFormat } from './preset.js';
import { SessionTail } from './session-tail.js';

const POLL_MS = 500;

/** What the run fixes of a session, whichever one the CLI turns out to use. */
type Setting = Omit<GrowingSession, 'id' | 'totals' | 'fromByte' | 'isWorthResuming'>;

interface Listeners {
  onSession(session: GrowingSession): void;
  /** Receives what the file shows this launch to have used, if the CLI prints that late. */
  onUsage(usage: Usage): void;
}

/** What the session's file says once the CLI has exited. */
export interface FileAccount {
  used?: Usage;
  totals?: Usage;
  resting?: RestingSession;
  stamp?: string;
}

/** The session of one start of the CLI, as its file shows it. */
export class LaunchSession {
  private current?: { session: GrowingSession; tail: SessionTail };
  private poll?: Timer;
  private isClosed = false;

  constructor(
    private readonly format: SessionFormat,
    private readonly setting: Setting,
    private readonly clock: Clock,
    private readonly listeners: Listeners,
  ) {}

  /** Call it before the CLI starts. Returns the totals that it will count on from: the file's, or else `noted`. */
  async resume(id: string, noted: Usage | undefined): Promise<Usage | undefined> {
    const earlier = new SessionTail(this.format, this.local(id));
    await earlier.catchUp();
    const totals = earlier.totals ?? noted;
    const fromByte = earlier.file?.bytes;
    this.follow({ ...this.setting, id, totals, fromByte, isWorthResuming: true });
    return totals;
  }

  /** Takes what the CLI's events have said so far. */
  notice(id: string | undefined, hasAnswer: boolean): void {
    const { current } = this;
    if (id === undefined) return;
    if (id !== current?.session.id) {
      this.follow({ ...this.setting, id, fromByte: current ? undefined : 0, isWorthResuming: hasAnswer });
    } else if (hasAnswer && !current.session.isWorthResuming) {
      current.session = { ...current.session, isWorthResuming: true };
      this.listeners.onSession(current.session);
    }
  }

  async close(): Promise<FileAccount> {
    this.isClosed = true;
    this.poll?.cancel();
    if (!this.current) return {};
    const { session, tail } = this.current;
    await tail.catchUp();
    const { file, totals } = tail;
    const resting = file && session.isWorthResuming ? { ...this.local(session.id), bytes: file.bytes } : undefined;
    return { used: this.used(), totals, resting, stamp: file?.stamp };
  }

  private local(id: string): LocalSession {
    const { preset, home, fence } = this.setting;
    return { preset, home, fence, id };
  }

  private used(): Usage | undefined {
    return this.current?.session.fromByte === undefined ? undefined : this.current.tail.used;
  }

  private follow(session: GrowingSession): void {
    this.current = { session, tail: new SessionTail(this.format, session, session.fromByte) };
    this.listeners.onSession(session);
    if (this.format.printsUsageLate && !this.poll) this.pollSoon();
  }

  private pollSoon(): void {
    this.poll = this.clock.after(POLL_MS, async () => {
      const tail = this.current?.tail;
      const readBytes = tail?.bytes;
      await tail?.catchUp();
      if (this.isClosed) return;
      const used = this.used();
      if (used && tail?.bytes !== readBytes) this.listeners.onUsage(used);
      this.pollSoon();
    });
  }
}
