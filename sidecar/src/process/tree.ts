import type { Readable } from 'node:stream';
import { type Member, signalGroups } from './census.js';
import type { Launched } from './launch.js';
import type { ProcessEnd, ProcessSpec, RunningProcess } from './types.js';

/** A process in an uninterruptible wait, or one that became another user's, outlasts SIGKILL. */
const GIVE_UP_AFTER_KILL_MS = 2_000;
/** Once the tree is gone, only a process that escaped it can keep the output open. */
const DRAIN_MS = 500;

/** One process that we started, with all its descendants. The supervisor calls `advance` while it is stopping. */
export class Tree implements RunningProcess {
  readonly ended: Promise<ProcessEnd>;
  readonly pid: number | undefined;
  private readonly end: ProcessEnd = { code: null, signal: null, stopped: false };
  private readonly onAbort = (): void => this.stop();
  private resolve!: (end: ProcessEnd) => void;
  private exited = false;
  private asked = false;
  private gone = false;
  private killAt = Number.POSITIVE_INFINITY;

  constructor(
    private readonly launched: Launched,
    private readonly spec: ProcessSpec,
    private readonly graceMs: number,
    private readonly requestSweep: () => void,
  ) {
    const { child } = launched;
    this.pid = child.pid;
    this.ended = new Promise((resolve) => {
      this.resolve = resolve;
    });
    child.on('error', (startError) => this.onExit({ startError }));
    child.on('exit', (code, signal) => this.onExit({ code, signal }));
    spec.signal?.addEventListener('abort', this.onAbort);
  }

  get stopping(): boolean {
    return this.killAt !== Number.POSITIVE_INFINITY;
  }

  /** After the leader's exit has been followed up once, its id may become a stranger's. */
  get ownsPid(): boolean {
    return !this.exited || !this.asked;
  }

  stop(maxGraceMs: number = this.graceMs): void {
    if (this.gone) return;
    if (!this.exited) this.end.stopped = true;
    this.killAt = Math.min(this.killAt, performance.now() + Math.min(maxGraceMs, this.graceMs));
    this.requestSweep();
  }

  /** Takes the next step in stopping, given who is left. Returns true when there is nothing more to do. */
  advance(members: readonly Member[]): boolean {
    const overdueMs = performance.now() - this.killAt;
    if ((this.exited && members.length === 0) || (this.asked && overdueMs > GIVE_UP_AFTER_KILL_MS)) {
      signalGroups(groupsOf(members), 'SIGKILL');
      this.finish();
      return true;
    }
    const groups = groupsOf(members);
    if (!this.exited && this.pid !== undefined) groups.push(this.pid);
    const spared = this.spec.isSandbox ? this.pid : undefined;
    if (!this.asked)
      signalGroups(
        groups.filter((group) => group !== spared),
        'SIGTERM',
      );
    else if (overdueMs >= 0) signalGroups(groups, 'SIGKILL');
    this.asked = true;
    return false;
  }

  write(text: string): void {
    this.launched.child.stdin?.write(text);
  }

  closeInput(): void {
    this.launched.child.stdin?.end();
  }

  counted(members: readonly Member[]): void {
    this.spec.onCount?.(members.map(({ pid }) => pid));
  }

  private onExit(end: Partial<ProcessEnd>): void {
    this.exited = true;
    Object.assign(this.end, end);
    this.spec.onExit?.();
    this.stop();
  }

  private finish(): void {
    this.gone = true;
    this.spec.signal?.removeEventListener('abort', this.onAbort);
    const streams = this.launched.releaseOutputs();
    if (streams.length === 0) this.resolve(this.end);
    else void drain(streams).then(() => this.resolve(this.end));
  }
}

async function drain(streams: readonly Readable[]): Promise<void> {
  const cutOff = (): void => {
    for (const stream of streams) stream.destroy();
  };
  // The extra turn reads what is waiting, in case this process stalled for the whole of the wait.
  const timer = setTimeout(() => setImmediate(cutOff), DRAIN_MS);
  await Promise.all(streams.map((stream) => new Promise((closed) => stream.once('close', closed))));
  clearTimeout(timer);
}

const groupsOf = (members: readonly Member[]): number[] => members.map(({ group }) => group);
