import { createHash, randomBytes } from 'node:crypto';
import { mkdirSync, realpathSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Logger } from '../../../shared/src/node/logger.js';
import { Census, type Member, signalGroups } from './census.js';
import { launch } from './launch.js';
import { stopOrphans } from './orphans.js';
import { PipePool } from './pipe-pool.js';
import { Reaper } from './reaper.js';
import { Tree } from './tree.js';
import type { ProcessEnd, Processes, ProcessSpec, RunningProcess } from './types.js';

const STOPPING_POLL_MS = 25;
/** Counting now and then keeps hold of a descendant that sheds its mark and later loses its parent. */
const WATCH_POLL_MS = 2_000;
/** Waking the reaper for each of many short commands would add to the cost of every one. */
const TELLING_PAUSE_MS = 50;

function neverStarted(end: Partial<ProcessEnd>): RunningProcess {
  return { ended: Promise.resolve({ code: null, signal: null, stopped: false, ...end }), stop: () => {} };
}

/** The same for each run on one data folder, and different for a container's folder at the same path. */
function folderId(folder: string): string {
  const { dev, ino } = statSync(folder);
  return createHash('sha256')
    .update(`${realpathSync(folder)}:${dev}:${ino}`)
    .digest('hex')
    .slice(0, 16);
}

/** Starts every process of a sidecar, and sees each tree gone. One count of the processes serves all trees. */
export class Supervisor implements Processes {
  private readonly trees = new Map<string, Tree>();
  private readonly folder: string;
  private readonly folderPrefix: string;
  private readonly prefix: string;
  private readonly census: Census;
  private readonly pipes: PipePool;
  private readonly reaper: Reaper;
  private started = 0;
  private closed = false;
  private sweepRequested = false;
  private poll?: NodeJS.Timeout;
  private watch?: NodeJS.Timeout;
  private tellingPause?: NodeJS.Timeout;
  private isTellingDue = false;

  /** The caller has `dataDir` to itself. */
  constructor(
    dataDir: string,
    private readonly graceMs: number,
    private readonly logger: Logger,
  ) {
    this.folder = join(dataDir, 'processes');
    rmSync(this.folder, { recursive: true, force: true });
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    this.folderPrefix = `${folderId(dataDir)}.`;
    this.prefix = `${this.folderPrefix}${randomBytes(6).toString('hex')}.`;
    this.census = new Census((mark) => mark.startsWith(this.prefix));
    this.pipes = new PipePool(this.folder);
    this.reaper = new Reaper(this.prefix, graceMs);
  }

  /** Stops what an earlier run on this data folder left, in case its reaper died with it. Call it before `start`. */
  async stopLeftovers(): Promise<void> {
    const processes = await stopOrphans(new Census((mark) => mark.startsWith(this.folderPrefix)), this.graceMs);
    if (processes > 0) this.logger.warn({ processes }, 'stopped processes that an earlier run left behind');
  }

  start(spec: ProcessSpec): RunningProcess {
    if (this.closed || spec.signal?.aborted) return neverStarted({ stopped: true });
    const mark = `${this.prefix}${++this.started}`;
    try {
      this.reaper.ensureRunning();
      const tree = new Tree(launch(spec, mark, this.folder, this.pipes), spec, this.graceMs, () => this.requestSweep());
      this.trees.set(mark, tree);
      this.tellLeaders();
      this.watch ??= setInterval(() => this.watchTrees(), WATCH_POLL_MS).unref();
      return tree;
    } catch (error) {
      return neverStarted({ startError: error as NodeJS.ErrnoException });
    }
  }

  /** Stops all that still runs. */
  async close(): Promise<void> {
    this.closed = true;
    const trees = [...this.trees.values()];
    for (const tree of trees) tree.stop();
    await Promise.all(trees.map((tree) => tree.ended));
    clearInterval(this.watch);
    this.pipes.close();
    this.reaper.dismiss();
  }

  private requestSweep(): void {
    if (this.sweepRequested) return;
    this.sweepRequested = true;
    setImmediate(() => this.sweep());
  }

  private sweep(): void {
    this.sweepRequested = false;
    clearTimeout(this.poll);
    const members = this.count();
    let unfinished = false;
    for (const [mark, tree] of this.trees) {
      if (!tree.stopping) continue;
      // With no count to go by, the group is all that can be reached.
      if (!members && tree.pid !== undefined && tree.ownsPid) signalGroups([tree.pid], 'SIGKILL');
      const left = members?.filter((member) => member.mark === mark) ?? [];
      if (!tree.advance(left)) unfinished = true;
      else {
        this.trees.delete(mark);
        if (left.length > 0) this.logger.error({ pids: left.map(({ pid }) => pid) }, 'processes outlasted SIGKILL');
      }
    }
    this.tellLeaders();
    if (unfinished) this.poll = setTimeout(() => this.requestSweep(), STOPPING_POLL_MS);
  }

  private watchTrees(): void {
    // Again, in case the reaper was replaced or was behind.
    this.tellLeaders();
    if (this.trees.size === 0) {
      clearInterval(this.watch);
      this.watch = undefined;
      return;
    }
    const members = this.count() ?? [];
    this.reaper.tellMembers(members);
    for (const [mark, tree] of this.trees) tree.counted(members.filter((member) => member.mark === mark));
  }

  /** At once, unless the reaper has only just been told. Then it hears of all that has changed in one go. */
  private tellLeaders(): void {
    if (this.closed) return;
    this.isTellingDue = this.tellingPause !== undefined;
    if (this.isTellingDue) return;
    this.reaper.tellLeaders(this.leaders().keys());
    this.tellingPause = setTimeout(() => {
      this.tellingPause = undefined;
      if (this.isTellingDue) this.tellLeaders();
    }, TELLING_PAUSE_MS).unref();
  }

  private leaders(): Map<number, string> {
    const leaders = new Map<number, string>();
    for (const [mark, tree] of this.trees) if (tree.pid !== undefined && tree.ownsPid) leaders.set(tree.pid, mark);
    return leaders;
  }

  private count(): Member[] | undefined {
    try {
      return this.census.count(this.leaders());
    } catch (err) {
      this.logger.error({ err }, 'cannot list processes, so only process groups are stopped');
      return undefined;
    }
  }
}
