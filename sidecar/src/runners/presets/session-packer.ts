import { createWriteStream, existsSync } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import type { SavedSession } from '../../../../shared/src/checkpoint.js';
import type { Usage } from '../../../../shared/src/result.js';
import type { Masker } from '../../output/masker.js';
import type { GrowingSession, RestingSession } from '../local-session.js';
import { priced } from '../prices.js';
import type { HomeFile } from './cli-home.js';
import { tokensIn, withEarlier } from './metering.js';
import type { SessionFormat } from './preset.js';
import { PRESETS } from './preset-runner.js';
import { writeArchive } from './session-archive.js';
import { findSessionFile, linesOfFile } from './session-file.js';

type Source = RestingSession | GrowingSession;

interface Packed {
  session: SavedSession;
  /** What the run in progress has used, by the packed lines. */
  used?: Usage;
  /** Those lines hold a response to that run's prompt, and so the prompt too. */
  hasResponse: boolean;
}

/** Packs one attempt's session again and again, and does the work only when something has changed. */
export class SessionPacker {
  private last?: { source: Source; file: HomeFile; target: string; packed?: Packed };
  /** A session only grows, so one that is past a limit is not read again. */
  private oversizedId?: string;

  constructor(private readonly masker: Masker) {}

  /** `source` must be a new object whenever it changes. If this throws, `target` is as it was. */
  async pack(source: Source, target: string): Promise<Packed | undefined> {
    if (source.id === this.oversizedId) return undefined;
    const format = PRESETS[source.preset].sessions;
    const last = this.last?.source === source ? this.last : undefined;
    const file = await findSessionFile(format, source, last?.file.name);
    if (!file) return undefined;
    if (last?.file.stamp === file.stamp && last.target === target && existsSync(target)) return last.packed;
    const draft = `${target}.new`;
    try {
      const packed = await this.write(format, source, file, draft);
      if (packed) await rename(draft, target);
      this.last = { source, file, target, packed };
      return packed;
    } catch (error) {
      if (error instanceof RangeError) this.oversizedId = source.id;
      throw error;
    } finally {
      await rm(draft, { force: true });
    }
  }

  private async write(
    format: SessionFormat,
    source: Source,
    file: HomeFile,
    draft: string,
  ): Promise<Packed | undefined> {
    const growing = 'bytes' in source ? undefined : source;
    const toByte = 'bytes' in source ? Math.min(source.bytes, file.bytes) : file.bytes;
    const fromByte = growing?.fromByte ?? Number.POSITIVE_INFINITY;
    const meter = format.meter(source.totals);
    let readBytes = 0;
    async function* metered(): AsyncGenerator<Buffer> {
      for await (const line of linesOfFile(file, 0, toByte)) {
        if (readBytes >= fromByte) meter.read(line);
        else meter.skip?.(line);
        readBytes += line.length;
        yield line;
      }
    }
    const sha256 = await writeArchive(metered(), this.masker, createWriteStream(draft, { mode: 0o600 }));
    if (readBytes === 0) return undefined;
    const { id, preset } = source;
    const used = meter.used && priced(meter.used, growing?.prices, growing?.model);
    return {
      session: { id, preset, path: file.name, totals: meter.totals ?? source.totals ?? null, sha256 },
      used: withEarlier(growing?.usedEarlier, used),
      hasResponse: tokensIn(used) > 0,
    };
  }
}
