import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Usage } from '../../../../shared/src/result.js';
import type { Job } from '../../execution/job.js';
import { removeOldEntries } from '../../workspace/clean-up.js';

const KEEP_MS = 30 * 86_400_000;

interface Entry {
  /** The task that used the session last. */
  holder: string;
  /** The only folder that it can be resumed in, if there is just one. */
  place?: string;
  /** What the session has used, as its CLI last added it up. */
  totals?: Usage;
}

/** The sessions that one runner has on this machine. A CLI's totals span a session, so each run's start is kept. */
export class SessionLedger {
  private readonly folder: string;

  constructor(
    private readonly job: Job,
    private readonly place: string | undefined,
  ) {
    this.folder = join(job.host.dataDir, 'sessions');
  }

  /**
   * Takes a session over from the task `holder`. If another follow-up has done so first, the session remembers work
   * that this checkout lacks, and is not resumed.
   */
  claim(session: string, holder: string): Entry | undefined {
    try {
      const entry: Entry = JSON.parse(readFileSync(this.file(session), 'utf8'));
      return entry.holder === holder && entry.place === this.place && this.record(session, entry.totals)
        ? entry
        : undefined;
    } catch {
      return undefined;
    }
  }

  /** A session that cannot be recorded is not resumed later, which costs tokens and no work. */
  record(session: string, totals: Usage | undefined): boolean {
    try {
      mkdirSync(this.folder, { recursive: true });
      writeFileSync(
        this.file(session),
        JSON.stringify({ holder: this.job.task_id, place: this.place, totals } satisfies Entry),
      );
      return true;
    } catch (error) {
      this.job.host.logger.warn({ err: error }, 'cannot record an agent session');
      return false;
    }
  }

  forgetOld(): Promise<void> {
    return removeOldEntries(this.folder, this.job.host.clock.now() - KEEP_MS);
  }

  private file(session: string): string {
    return join(this.folder, encodeURIComponent(`${this.job.settings.name}.${session}.json`));
  }
}
