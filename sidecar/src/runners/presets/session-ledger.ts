import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Usage } from '../../../../shared/src/result.js';
import { removeOldEntries } from '../../execution/clean-up.js';
import type { Executor } from '../../execution/executor.js';
import type { Host } from '../../execution/host.js';

const KEEP_MS = 30 * 86_400_000;

export interface SessionUse {
  /** The task that uses the session. */
  holder: string;
  /** The only folder that it can be resumed in, if there is just one. */
  place?: string;
}

interface Entry extends SessionUse {
  /** What the session has used, as its CLI last added it up. */
  totals?: Usage;
  /** Of its file, as the last run left it. Whoever takes the session next removes this. */
  stamp?: string;
}

/** The sessions that one runner has on this machine. A CLI's totals span a session, so each run's start is kept. */
export class SessionLedger {
  private readonly folder: string;

  constructor(
    private readonly host: Pick<Host, 'dataDir' | 'clock' | 'logger'>,
    private readonly runner: string,
  ) {
    this.folder = join(host.dataDir, 'sessions');
  }

  /** The ledger for one attempt. A sandbox's home goes with its attempt, so that has its own, which goes too. */
  of(executor: Pick<Executor, 'fence' | 'folder'>): SessionLedger {
    const { clock, logger } = this.host;
    return executor.fence ? new SessionLedger({ clock, logger, dataDir: executor.folder.root }, this.runner) : this;
  }

  /**
   * Takes a session over from the task `holder`. If another follow-up has done so first, the session remembers work
   * that this checkout lacks, and is not resumed.
   */
  claim(session: string, holder: string, use: SessionUse): Entry | undefined {
    const entry = this.read(session);
    const isHeld = entry?.holder === holder && entry.place === use.place;
    return isHeld && this.record(session, use, entry.totals) ? entry : undefined;
  }

  /** Whether a run of this runner was the last to write to the session's file, has ended, and has no successor. */
  isAsLeft(session: string, stamp: string): boolean {
    return this.read(session)?.stamp === stamp;
  }

  /** A session that cannot be recorded is not resumed later, which costs tokens and no work. */
  record(session: string, use: SessionUse, totals: Usage | undefined, stamp?: string): boolean {
    try {
      mkdirSync(this.folder, { recursive: true });
      writeFileSync(this.file(session), JSON.stringify({ ...use, totals, stamp } satisfies Entry));
      return true;
    } catch (error) {
      this.host.logger.warn({ err: error }, 'cannot record an agent session');
      return false;
    }
  }

  forgetOld(): Promise<void> {
    return removeOldEntries(this.folder, this.host.clock.now() - KEEP_MS);
  }

  private read(session: string): Entry | undefined {
    try {
      return JSON.parse(readFileSync(this.file(session), 'utf8'));
    } catch {
      return undefined;
    }
  }

  private file(session: string): string {
    return join(this.folder, encodeURIComponent(`${this.runner}.${session}.json`));
  }
}
