import { type CheckpointPart, type Manifest, partsOf } from '../../../shared/src/checkpoint.js';
import { every, sleep, type Timer } from '../../../shared/src/clock.js';
import { messageOf } from '../../../shared/src/problem.js';
import type { Attempt } from '../attempt/attempt.js';
import type { AttemptFolder } from '../execution/attempt-folder.js';
import { HubRefusal } from '../link/hub-api.js';
import type { Recording } from '../workspace/packing.js';
import type { Resources } from './resources.js';
import type { TranscriptFile } from './transcript-file.js';
import type { TravellingSession } from './travelling-session.js';

/** An iteration waits this long for its checkpoint, unless the hub is away, and then goes on beside it. */
const ITERATION_WAIT_MS = 10_000;

/** What a checkpoint is taken of. */
export interface Subject {
  folder: AttemptFolder;
  session: TravellingSession;
  transcript: TranscriptFile;
  baseline(): Manifest['baseline'];
  /** Resolves to nothing if the task has no workspace. */
  record(signal: AbortSignal, isLast: boolean): Promise<Recording | undefined>;
  /** The number is on disk before it is used. */
  nextSequence(): number;
}

/** Saves one attempt's work, session and transcript to the hub as they change, one checkpoint at a time. */
export class Checkpoints {
  private readonly running = new AbortController();
  private timer?: Timer;
  private queue: Promise<void> = Promise.resolve();
  private waiting = 0;
  private acknowledged: Omit<Manifest, 'sequence'> = { work: null, session: null };
  private lastFault?: string;

  constructor(
    private readonly attempt: Pick<Attempt, 'assignment' | 'logbook' | 'signal' | 'isHubAway'>,
    private readonly resources: Pick<Resources, 'host' | 'hub' | 'checkpointIntervalMs'>,
    private readonly subject: Subject,
  ) {}

  start(): void {
    const { host, checkpointIntervalMs } = this.resources;
    if (this.running.signal.aborted) return;
    this.timer = every(host.clock, checkpointIntervalMs, () => {
      if (this.waiting === 0) void this.enqueue();
    });
  }

  async afterIteration(): Promise<void> {
    const saved = new AbortController();
    void (this.waiting > 1 ? this.queue : this.enqueue()).then(() => saved.abort());
    if (this.attempt.isHubAway) return;
    await sleep(this.resources.host.clock, ITERATION_WAIT_MS, AbortSignal.any([saved.signal, this.attempt.signal]));
  }

  /** Gives up the one that is under way, since the last one is about to take its place. */
  stop(): Promise<void> {
    this.timer?.cancel();
    this.running.abort();
    return this.queue;
  }

  /** Resolves once the hub has the work and the session as they are now. It uploads only the parts that changed. */
  async save(signal: AbortSignal, isLast: boolean): Promise<void> {
    const { subject } = this;
    const sessionFile = subject.folder.file('session.gz');
    // The session goes first, so that it never tells of an edit which the work lacks.
    const heardByRuns = subject.session.heard;
    const packed = await subject.session.pack(sessionFile);
    const transcript = await subject.transcript.pack();
    const recording = await subject.record(signal, isLast);
    const content = {
      work: recording?.work ?? null,
      session: packed?.session ?? null,
      transcript: transcript?.sha256,
      heard: packed ? packed.heard : heardByRuns,
    };
    if (JSON.stringify(content) === JSON.stringify(this.acknowledged)) return;
    const files = {
      patch: '',
      own_patch: '',
      bundle: '',
      ...recording?.files,
      session: sessionFile,
      transcript: transcript?.file ?? '',
    };
    const manifest: Manifest = {
      ...content,
      baseline: subject.baseline(),
      usage: packed?.usage,
      sequence: subject.nextSequence(),
    };
    const held = partsOf(this.acknowledged);
    // Until the answer comes, the hub may have either checkpoint.
    this.acknowledged = { work: null, session: null };
    await this.upload(manifest, files, held, signal).catch((error) => {
      // A hub that was restored from a backup lacks parts that it once had.
      if (error instanceof HubRefusal && error.status === 409) return this.upload(manifest, files, new Map(), signal);
      throw error;
    });
    this.acknowledged = content;
  }

  private async upload(
    manifest: Manifest,
    files: Record<CheckpointPart, string>,
    held: ReadonlyMap<CheckpointPart, string>,
    signal: AbortSignal,
  ): Promise<void> {
    const { hub } = this.resources;
    const { assignment } = this.attempt;
    for (const [part, sha256] of partsOf(manifest)) {
      if (held.get(part) !== sha256) await hub.uploadPart(assignment, part, files[part], signal);
    }
    await hub.saveCheckpoint(assignment, manifest, signal);
  }

  private enqueue(): Promise<void> {
    const { signal } = this.running;
    this.waiting++;
    this.queue = this.queue.then(async () => {
      try {
        if (!signal.aborted) await this.save(signal, false);
        this.lastFault = undefined;
      } catch (error) {
        const fault = messageOf(error);
        if (!signal.aborted && fault !== this.lastFault)
          this.attempt.logbook.say(`A checkpoint was not saved: ${fault}`);
        this.lastFault = fault;
      } finally {
        this.waiting--;
      }
    });
    return this.queue;
  }
}
