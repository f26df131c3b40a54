import type { Usage } from '../../../../shared/src/result.js';
import type { LocalSession } from '../local-session.js';
import type { SessionFormat, SessionMeter } from './preset.js';
import { findSessionFile, linesOfFile, type SessionFile } from './session-file.js';

/** Follows a session's file as it grows, from `bytes` on, where its totals were `session.totals`. */
export class SessionTail {
  /** As it was last seen. */
  file?: SessionFile;
  private readonly meter: SessionMeter;
  private reading = Promise.resolve();

  constructor(
    private readonly format: SessionFormat,
    private readonly session: LocalSession,
    /** The end of the last whole line that was read. */
    public bytes = 0,
  ) {
    this.meter = format.meter(session.totals);
  }

  get used(): Usage | undefined {
    return this.meter.used;
  }

  /** Undefined if the lines that were read name none. */
  get totals(): Usage | undefined {
    return this.meter.totals;
  }

  /** Never throws: the file is the CLI's own affair, and its format may change. */
  catchUp(): Promise<void> {
    this.reading = this.reading.then(() => this.read()).catch(() => {});
    return this.reading;
  }

  private async read(): Promise<void> {
    this.file = await findSessionFile(this.format, this.session, this.file?.name);
    if (!this.file) return;
    for await (const line of linesOfFile(this.file.path, this.bytes, this.file.bytes)) {
      this.bytes += line.length;
      this.meter.read(line);
    }
  }
}
