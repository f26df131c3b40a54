import { statfsSync } from 'node:fs';
import { every, type Timer } from '../../shared/src/clock.js';
import { formatBytes } from '../../shared/src/limits.js';
import { keptIn, removeOldCheckouts } from './execution/attempt-folder.js';
import type { Host } from './execution/host.js';
import type { CacheStore } from './setup-cache/store.js';
import { removeUnusedMirrors } from './workspace/mirror.js';

const TIDY_MS = 3_600_000;
/** A busy sidecar is asked thousands of times a second. */
const FRESH_MS = 20;
/** The disk is nearly full below the smaller of these. */
const LEAST_FREE = { bytes: 256 * 1024 * 1024, share: 0.1 };
/** With the disk nearly full, a mirror that was not used for this long gives way. */
const SPARE_MIRROR_MS = 86_400_000;

/** Looks after the sidecar's `data_dir` while it runs. */
export class Housekeeping {
  private readonly stopping = new AbortController();
  private timer?: Timer;
  private checkedAt = Number.NEGATIVE_INFINITY;
  private shortage?: string;

  constructor(
    private readonly host: Pick<Host, 'dataDir' | 'clock'>,
    private readonly setupCache: CacheStore,
  ) {}

  start(): void {
    void this.tidy();
    this.timer = every(this.host.clock, TIDY_MS, () => void this.tidy());
  }

  stop(): void {
    this.timer?.cancel();
    this.stopping.abort();
  }

  whyNoWork(): string | undefined {
    const now = this.host.clock.monotonic();
    if (now - this.checkedAt < FRESH_MS) return this.shortage;
    const wasShort = this.shortage !== undefined;
    this.checkedAt = now;
    this.shortage = this.findShortage();
    if (this.shortage !== undefined && !wasShort) void this.tidy();
    return this.shortage;
  }

  private findShortage(): string | undefined {
    const { dataDir } = this.host;
    try {
      const { bsize, blocks, bavail, files, ffree } = statfsSync(dataDir);
      const least = Math.min(LEAST_FREE.bytes, blocks * bsize * LEAST_FREE.share);
      const advice = `Make room; checkouts that were kept are listed in ${keptIn(dataDir)}`;
      if (files > 0 && ffree < Math.min(1_000, files * LEAST_FREE.share))
        return `the disk of ${dataDir} is nearly full: it can take only ${ffree} more files. ${advice}`;
      if (bavail * bsize >= least) return undefined;
      return `the disk of ${dataDir} is nearly full: it has less than ${formatBytes(least)} free. ${advice}`;
    } catch {
      // The journal speaks for a folder that is missing.
      return undefined;
    }
  }

  private async tidy(): Promise<void> {
    const { host, shortage } = this;
    await this.setupCache.trim(() => this.findShortage() !== undefined);
    await removeOldCheckouts(host.dataDir, host.clock.now());
    await removeUnusedMirrors(host, this.stopping.signal, shortage ? SPARE_MIRROR_MS : undefined).catch(() => {});
  }
}
