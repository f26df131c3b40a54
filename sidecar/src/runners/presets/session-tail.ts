import type { Usage } from '../../../../shared/src/result.js';
import type { LocalSession } from '../local-session.js';
import type { HomeFile } from './cli-home.js';
import type { SessionFormat, SessionMeter } from './preset.js';
import { findSessionFile, linesOfFile } from './session-file.js';

/** Follows a session's file as it grows, from `fromByte` on, where its totals were `session.totals`. */
export class SessionTail {
  /** As it was last seen. */
  file?: HomeFile;
  /** The end of the last whole line that was read. */
  bytes: number;
  private readonly meter: SessionMeter;
  private reading = Promise.resolve();

  constructor(
    private readonly format: SessionFormat,
    private readonly session: LocalSession,
    private readonly fromByte = 0,
  ) {
    this.meter = format.meter(session.totals);
    this.bytes = this.meter.skip ? 0 : fromByte;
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
    for await (const line of linesOfFile(this.file, this.bytes, this.file.bytes)) {
      if (this.bytes >= this.fromByte) this.meter.read(line);
      else this.meter.skip?.(line);
      this.bytes += line.length;
    }
  }
}
