import { existsSync } from 'node:fs';
import { LIMITS } from '../../../shared/src/limits.js';
import type { AttemptFolder } from '../execution/attempt-folder.js';
import { CheckoutReader, type Look } from './checkout-reader.js';
import type { Checkout } from './checkout-state.js';
import type { GitAccess, GitPath } from './git.js';
import { movesStamp } from './history.js';
import { Mirror, type Shelf } from './mirror.js';
import { pack, type Recording, TooLarge } from './packing.js';
import { type Snapshot, type SnapshotRules, type Surroundings, takeSnapshot } from './snapshot.js';
import { afterTools, beforeTools } from './tool-files.js';
import { type Difference, diffEntries } from './trees.js';
import { inTurn } from './turns.js';
import { Vault } from './vault.js';

/** For an agent that moves HEAD or its stash while its files are read. */
const READ_TRIES = 3;
/** A repository that does not answer must not hold up the saving of the work. */
const REFRESH_MS = 60_000;
/** Text with short lines, or changes to tracked files, may make a patch too large although its new files fit. */
const NEW_FILE_LIMITS = [1, 1 / 2, 1 / 8, 0].map((share) => share * LIMITS.newFileBytes);

const contentOf = ({ base, commit, head, branch, asides, conflict }: Snapshot): string =>
  JSON.stringify([base, commit, head, branch, asides, conflict]);

/** Records the work in one attempt's checkout, again and again, and changes nothing there. */
export class Recorder {
  private readonly reader: CheckoutReader;
  private readonly local = new Set<string>();
  private latest?: { stamp: string; recording: Recording };

  constructor(
    private readonly shelf: Shelf,
    private readonly folder: AttemptFolder,
    private readonly checkout: Checkout,
    private readonly rules: SnapshotRules,
  ) {
    this.reader = new CheckoutReader(checkout);
  }

  surroundings(access: GitAccess): Surroundings {
    const { checkout, reader, local } = this;
    const mirror = new Mirror(access, this.shelf, checkout.repo);
    const vault = new Vault(access, this.folder, checkout, mirror.path);
    const refreshMirror = (): Promise<boolean> => {
      const signal = AbortSignal.any([access.signal, AbortSignal.timeout(REFRESH_MS)]);
      return new Mirror({ ...access, signal }, this.shelf, checkout.repo).use(async () => true).catch(() => false);
    };
    return { vault, mirror, checkout, reader, local, refreshMirror, now: this.shelf.clock.now() };
  }

  /** The files of a recording stay as they are until the next call. The last one trusts no earlier look. */
  record(access: GitAccess, isLast: boolean): Promise<Recording> {
    return this.reading(access, isLast, async (around) => {
      // A task can reach the folder above its checkout.
      if (this.latest && !existsSync(this.latest.recording.files.patch)) this.latest = undefined;
      for (let tries = 1; ; tries++) {
        const moves = movesStamp(around.vault.agentDir);
        const look = await this.reader.look(around.vault);
        const stamp = look.stamp + look.listing.stamp;
        // The listing says nothing of what is inside a submodule or another worktree.
        const isWhole = look.submodules.size + look.worktrees.length === 0;
        if (!isLast && isWhole && this.latest?.stamp === stamp) return this.latest.recording;
        if (!this.latest || this.latest.recording.historyFault !== undefined) {
          // No bundle has taken the place of what the last snapshot wrote, which may be large.
          this.latest = undefined;
          await around.vault.dropLoose();
        }
        const snapshot = await takeSnapshot(around, this.rules, look, LIMITS.newFileBytes);
        if (tries < READ_TRIES && moves !== movesStamp(around.vault.agentDir)) continue;
        const recording = await this.packWithinLimits(around, look, snapshot);
        const { base, head, commit, asides } = recording.snapshot;
        Object.assign(this.checkout.last, { base, head, commit, asides, lfs: recording.work.lfs });
        this.latest = { stamp, recording };
        return recording;
      }
    });
  }

  /** Call it before setup or the checks run, and `toolsEnd` after, to tell their files from the agent's. */
  toolsBegin(access: GitAccess): Promise<void> {
    return this.reading(access, true, async (around) =>
      beforeTools(this.checkout.tools, ...(await this.changes(around))),
    );
  }

  toolsEnd(access: GitAccess): Promise<void> {
    return this.reading(access, true, async (around) =>
      afterTools(this.checkout.tools, ...(await this.changes(around))),
    );
  }

  private reading<T>(access: GitAccess, isAfresh: boolean, read: (around: Surroundings) => Promise<T>): Promise<T> {
    return inTurn(this.checkout.folder, access.signal, async () => {
      if (isAfresh) this.reader.forget();
      try {
        return await read(this.surroundings(access));
      } catch (error) {
        this.reader.forget();
        throw error;
      }
    });
  }

  private async changes(around: Surroundings): Promise<[Difference[], GitPath[]]> {
    const rules = { ...this.rules, dropsToolFiles: false };
    const unrecorded = { ...around, checkout: { ...this.checkout, last: { ...this.checkout.last } } };
    const { base, tree, leftOut } = await takeSnapshot(
      unrecorded,
      rules,
      await this.reader.look(around.vault),
      LIMITS.newFileBytes,
    );
    return [await diffEntries(around.vault.git, base, tree), leftOut.map(({ path }) => path)];
  }

  private async packWithinLimits(around: Surroundings, look: Look, first: Snapshot): Promise<Recording> {
    for (let snapshot = first; ; ) {
      const earlier = this.latest?.recording;
      if (earlier && contentOf(earlier.snapshot) === contentOf(snapshot)) return { ...earlier, snapshot };
      this.latest = undefined;
      try {
        return await pack(around.vault, this.checkout, snapshot, this.rules.message);
      } catch (error) {
        const { newBytes } = snapshot;
        const limit = NEW_FILE_LIMITS.find((each) => each < newBytes);
        if (!(error instanceof TooLarge) || limit === undefined) throw error;
        snapshot = await takeSnapshot(around, this.rules, look, limit);
      }
    }
  }
}
