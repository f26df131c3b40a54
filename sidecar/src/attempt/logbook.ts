import type { Clock } from '../../../shared/src/clock.js';
import type { SidecarMessage } from '../../../shared/src/messages.js';
import type { AttemptReport, Execution, Phase, Warning } from '../../../shared/src/result.js';
import type { LogStream } from '../../../shared/src/task.js';
import { maskReport } from '../output/mask-report.js';
import type { Masker, StreamMasker } from '../output/masker.js';

export type Progress = Pick<SidecarMessage<'task_progress'>, 'phase' | 'iteration' | 'usage'>;

/** What reaches the hub while the attempt runs. `log` takes text that is already masked. */
export interface LiveFeed {
  log(stream: LogStream, text: string): void;
  progress(progress: Progress): void;
}

/** A phase, and the command of the task's that runs in it. */
export interface Activity {
  phase: string;
  iteration?: number;
  command?: { text: string; since: number };
}

const MAX_PHASES = 1_000;
const MAX_EXECUTIONS = 2_000;

/** All that an attempt tells of itself, masked: its log, and the phases, executions and warnings of its report. */
export class Logbook {
  /** What the attempt is doing now. */
  activity?: Activity;
  private readonly phases: Phase[] = [];
  private readonly executions: Execution[] = [];
  private readonly warnings: Warning[] = [];
  private streams?: Map<LogStream, StreamMasker>;

  constructor(
    private readonly feed: LiveFeed,
    readonly masker: Masker,
    private readonly clock: Clock,
  ) {}

  get hasPhases(): boolean {
    return this.phases.length > 0;
  }

  /** Those that no report has yet. They are not masked so far. */
  get pendingWarnings(): readonly Warning[] {
    return this.warnings;
  }

  /** Adds to the log, masked even where a secret spans two calls. */
  write(stream: LogStream, text: string): void {
    this.streams ??= new Map();
    const masker = this.streams.get(stream) ?? this.masker.stream();
    this.streams.set(stream, masker);
    this.feed.log(stream, masker.push(text));
  }

  /** One line of the log in Muster's own voice. */
  say(line: string): void {
    this.feed.log('system', `${this.masker.mask(line)}\n`);
  }

  /** Puts a warning on the result, once. */
  warn(code: string, message: string): void {
    if (!this.warnings.some((each) => each.code === code && each.message === message)) {
      this.warnings.push({ code, message });
    }
  }

  /** Tells the hub that a phase has begun, and records how long it takes. */
  async phase<T>(name: string, step: () => Promise<T>, iteration?: number): Promise<T> {
    const startedAt = this.clock.monotonic();
    this.feed.progress({ phase: name, iteration });
    this.activity = { phase: name, iteration };
    try {
      return await step();
    } finally {
      this.activity = undefined;
      const duration_ms = Math.round(this.clock.monotonic() - startedAt);
      if (this.phases.length < MAX_PHASES) this.phases.push({ name, duration_ms, iteration });
    }
  }

  /** Notes, for the message of a timeout, that a check or a setup command runs until `step` ends. */
  async during<T>(text: string, step: () => Promise<T>): Promise<T> {
    const { activity } = this;
    if (activity) this.activity = { ...activity, command: { text, since: this.clock.monotonic() } };
    try {
      return await step();
    } finally {
      this.activity = activity;
    }
  }

  record(execution: Execution): void {
    if (this.executions.length < MAX_EXECUTIONS) this.executions.push(execution);
  }

  /** Ends the log's streams, moves what was collected into `report`, and masks it. */
  seal(report: AttemptReport): AttemptReport {
    for (const [stream, masker] of this.streams ?? []) this.feed.log(stream, masker.end());
    if (this.phases.length > 0) report.phases = [...(report.phases ?? []), ...this.phases.splice(0)];
    if (this.executions.length > 0) report.executions = [...(report.executions ?? []), ...this.executions.splice(0)];
    if (this.warnings.length > 0) {
      report.result = { ...report.result, warnings: [...(report.result?.warnings ?? []), ...this.warnings.splice(0)] };
    }
    return maskReport(report, this.masker);
  }
}
