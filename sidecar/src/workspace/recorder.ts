import { existsSync, statfsSync } from 'node:fs';
import { LIMITS } from '../../../shared/src/limits.js';
import type { AttemptFolder } from '../execution/attempt-folder.js';
import { removeTree } from '../execution/clean-up.js';
import { CheckoutReader, type Look } from './checkout-reader.js';
import type { Checkout } from './checkout-state.js';
import type { GitAccess } from './git.js';
import { movesStamp } from './history.js';
import { Mirror, type Shelf } from './mirror.js';
import { Packer, type Recording, TooLarge } from './packing.js';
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
const SMALLER_LIMITS = [1 / 2, 1 / 8].map((share) => share * LIMITS.newFileBytes);
/** A new file is stored as an object, in a patch, in a bundle and in the vault's pack. */
const COPIES_ON_DISK = 5;

const contentOf = ({ base, commit, head, branch, asides, conflict, beforeSetup }: Snapshot): string =>
  JSON.stringify([base, commit, head, branch, asides, conflict, beforeSetup]);

/** Records the work in one attempt's checkout, again and again, and changes nothing there. */
export class Recorder {
  private readonly reader: CheckoutReader;
  private readonly learnt: Surroundings['learnt'] = { local: new Set() };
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
    const { checkout, reader, learnt } = this;
    const mirror = new Mirror(access, this.shelf, checkout.repo);
    const vault = new Vault(access, this.folder, checkout, mirror.path);
    const refreshMirror: Surroundings['refreshMirror'] = () => {
      const signal = AbortSignal.any([access.signal, AbortSignal.timeout(REFRESH_MS)]);
      const bounded = new Mirror({ ...access, signal }, this.shelf, checkout.repo);
      const ref = checkout.ref ?? 'HEAD';
      return bounded.use(ref, async () => ({ tip: await bounded.find(ref) })).catch(() => undefined);
    };
    return { access, vault, mirror, checkout, reader, learnt, refreshMirror, now: this.shelf.clock.now() };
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
        const snapshot = await takeSnapshot(around, this.rules, look, this.newFileLimit());
        if (tries < READ_TRIES && moves !== movesStamp(around.vault.agentDir)) continue;
        // Once the run is over, nothing is left that could remove `.git`.
        const recording = await this.packWithinLimits(around, look, snapshot, !(isLast && look.isIntact));
        const { base, head, commit, asides } = recording.snapshot;
        Object.assign(this.checkout.last, { base, head, commit, asides, lfs: recording.work.lfs });
        this.latest = { stamp, recording };
        return recording;
      }
    });
  }

  /** Shows `judge` the work as it is now, and records nothing. No checkpoint drops its objects meanwhile. */
  inspect<T>(access: GitAccess, judge: (vault: Vault, snapshot: Snapshot) => Promise<T>): Promise<T> {
    return this.reading(access, true, async (around) => judge(around.vault, await this.peek(around)));
  }

  /** Call it before setup or the checks run, and `toolsEnd` after, to tell their files from the agent's. */
  async toolsBegin(access: GitAccess): Promise<void> {
    const { tools } = this.checkout;
    const from = this.shelf.clock.now();
    await this.reading(access, true, async (around) => beforeTools(tools, await this.changes(around)));
    tools.spans.push({ from });
  }

  toolsEnd(access: GitAccess, kind: 'setup' | 'check'): Promise<void> {
    const { tools } = this.checkout;
    for (const span of tools.spans) span.to ??= this.shelf.clock.now();
    return this.reading(access, true, async (around) => {
      afterTools(tools, await this.changes(around));
      if (kind === 'setup') this.checkout.setupBranch = this.reader.branch;
    });
  }

  /** For a checkout that is kept. The copies of its files would only fill the disk. */
  async shrink(access: GitAccess): Promise<void> {
    const { vault } = this.surroundings(access);
    await vault.dropLoose();
    for (const scratch of [vault.file(''), vault.index('')]) await removeTree(scratch);
  }

  private newFileLimit(): number {
    const { bavail, bsize } = statfsSync(this.folder.root);
    return Math.min(LIMITS.newFileBytes, (bavail * bsize) / COPIES_ON_DISK);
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

  private async peek(around: Surroundings): Promise<Snapshot> {
    const rules = { ...this.rules, dropsToolFiles: false };
    const unrecorded = { ...around, checkout: { ...this.checkout, last: { ...this.checkout.last } } };
    return takeSnapshot(unrecorded, rules, await this.reader.look(around.vault), this.newFileLimit());
  }

  private async changes(around: Surroundings): Promise<Difference[]> {
    const { start, tree } = await this.peek(around);
    return diffEntries(around.vault.git, start, tree);
  }

  private async packWithinLimits(
    around: Surroundings,
    look: Look,
    first: Snapshot,
    mustOutliveGit: boolean,
  ): Promise<Recording> {
    for (let snapshot = first; ; ) {
      const earlier = this.latest?.recording;
      if (earlier && contentOf(earlier.snapshot) === contentOf(snapshot)) return { ...earlier, snapshot };
      this.latest = undefined;
      const packer = new Packer(around.vault, this.checkout, snapshot, this.rules.message);
      try {
        return await packer.packWhole(mustOutliveGit);
      } catch (error) {
        if (!(error instanceof TooLarge)) throw error;
        const { newBytes } = snapshot;
        const limit = SMALLER_LIMITS.find((each) => each < newBytes);
        if (limit === undefined) return packer.packWithoutLargest(LIMITS.newFileBytes / 2);
        snapshot = await takeSnapshot(around, this.rules, look, limit);
      }
    }
  }
}
