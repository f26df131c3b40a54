import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Clock } from '../../../shared/src/clock.js';
import type { AttemptContext, AttemptRef } from '../../../shared/src/messages.js';
import type { Logger } from '../../../shared/src/node/logger.js';
import type { AttemptReport, Execution, Phase, Usage, Warning } from '../../../shared/src/result.js';
import type { LogStream } from '../../../shared/src/task.js';
import type { TaskSpec } from '../../../shared/src/task-spec.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { AttemptScope } from '../attempt/work.js';
import { type Policy, resolvePolicy } from '../detection/policy.js';
import type { HubApi } from '../link/hub-api.js';
import { maskReport } from '../output/mask-report.js';
import type { Masker, StreamMasker } from '../output/masker.js';
import type { Secrets } from '../output/secrets.js';
import type { Processes } from '../process/types.js';
import type { RunnerTask } from '../settings/runner-function.js';
import type { RunnerSettings } from '../settings/runner-settings.js';
import { AttemptFiles } from './attempt-files.js';
import type { RunRequest, RunResult } from './run-types.js';

/** What all jobs of one sidecar share. */
export interface JobHost {
  /** The sidecar's name. */
  agent: string;
  dataDir: string;
  /** Where the sidecar was started. */
  startFolder: string;
  killGraceMs: number;
  processes: Processes;
  hub: HubApi;
  secrets: Secrets;
  clock: Clock;
  logger: Logger;
}

export interface JobRunner {
  run(job: Job, request: RunRequest): Promise<RunResult>;
}

const MAX_PHASES = 1_000;
const MAX_EXECUTIONS = 2_000;

/** One attempt as its runner and its steps see it. It collects the phases, executions and warnings of the report. */
export class Job implements AttemptRef {
  readonly task_id: string;
  readonly generation: number;
  readonly task: TaskSpec;
  readonly settings: RunnerSettings;
  readonly runner: JobRunner;
  /** Set before the first run, so that the task file holds them. */
  dependencies?: AttemptContext['dependencies'];
  readonly masker: Masker;
  private readonly runnerEnv: Record<string, string>;
  private readonly phases: Phase[] = [];
  private readonly executions: Execution[] = [];
  private readonly warnings: Warning[] = [];
  private streams?: Map<LogStream, StreamMasker>;
  private attemptFiles?: AttemptFiles;

  constructor(
    readonly host: JobHost,
    readonly scope: AttemptScope,
    { settings, runner, env }: { settings: RunnerSettings; runner: JobRunner; env: Record<string, string> },
  ) {
    this.task_id = scope.assignment.task_id;
    this.generation = scope.assignment.generation;
    this.task = scope.assignment.task;
    this.settings = settings;
    this.runner = runner;
    this.runnerEnv = env;
    this.masker = host.secrets.masker(this.task.env);
  }

  get signal(): AbortSignal {
    return this.scope.signal;
  }

  get model(): string | undefined {
    return this.task.model ?? this.settings.model;
  }

  get policy(): Policy {
    return resolvePolicy(this.settings, this.task.policy);
  }

  /** Muster's own files for this attempt. They are removed after delivery. */
  get files(): AttemptFiles {
    this.attemptFiles ??= new AttemptFiles(this.host.dataDir, this);
    return this.attemptFiles;
  }

  /** The environment of the task's processes. */
  env(): Record<string, string> {
    return { ...this.runnerEnv, ...this.task.env };
  }

  /** Where to run when there is no workspace. Throws `invalid_task` if that folder is missing. */
  chooseFolder(): string {
    const named = this.task.cwd ?? this.settings.cwd;
    if (named === undefined && !this.settings.preset) return this.host.startFolder;
    if (named === undefined) {
      this.warn('empty_folder', 'The agent ran in an empty folder, which is not kept. Give the task a workspace.');
      return this.files.folder('empty');
    }
    const folder = resolve(this.settings.cwd ?? this.host.startFolder, named);
    if (isFolder(folder)) return folder;
    throw new AttemptFailure(
      'invalid_task',
      `The folder ${folder} does not exist on ${this.host.agent}. Create it, or change "cwd".`,
    );
  }

  taskFor(prompt: string, iteration: number): RunnerTask {
    // Adding keys after a spread is many times slower than this.
    const task: RunnerTask = Object.assign(
      { id: this.task_id, generation: this.generation, iteration, prompt },
      this.task,
    );
    task.prompt = prompt;
    if (this.settings.model !== undefined) task.model = this.model;
    if (this.dependencies) task.dependencies = this.dependencies;
    return task;
  }

  /** Adds to the attempt's log, masked even where a secret spans two calls. */
  log(stream: LogStream, text: string): void {
    this.streams ??= new Map();
    const masker = this.streams.get(stream) ?? this.masker.stream();
    this.streams.set(stream, masker);
    this.scope.log(stream, masker.push(text));
  }

  /** One line of the log in Muster's own voice. */
  say(line: string): void {
    this.scope.log('system', `${this.masker.mask(line)}\n`);
  }

  /** Puts a warning on the result, once. */
  warn(code: string, message: string): void {
    if (!this.warnings.some((each) => each.code === code && each.message === message)) {
      this.warnings.push({ code, message });
    }
  }

  /** Tells the hub the attempt's total so far. It stands if the report names no usage. */
  reportUsage(usage: Usage): void {
    this.scope.progress({ usage });
  }

  /** Tells the hub that a phase has begun, and records how long it takes. */
  async phase<T>(name: string, step: () => Promise<T>, iteration?: number): Promise<T> {
    const startedAt = this.host.clock.monotonic();
    this.scope.progress({ phase: name, iteration });
    try {
      return await step();
    } finally {
      const duration_ms = Math.round(this.host.clock.monotonic() - startedAt);
      if (this.phases.length < MAX_PHASES) this.phases.push({ name, duration_ms, iteration });
    }
  }

  record(execution: Execution): void {
    if (this.executions.length < MAX_EXECUTIONS) this.executions.push(execution);
  }

  /** Ends the log's streams, moves what was collected into `report`, and masks it. */
  seal(report: AttemptReport): AttemptReport {
    for (const [stream, masker] of this.streams ?? []) this.scope.log(stream, masker.end());
    if (this.phases.length > 0) report.phases = [...(report.phases ?? []), ...this.phases.splice(0)];
    if (this.executions.length > 0) report.executions = [...(report.executions ?? []), ...this.executions.splice(0)];
    if (this.warnings.length > 0) {
      report.result = { ...report.result, warnings: [...(report.result?.warnings ?? []), ...this.warnings.splice(0)] };
    }
    return maskReport(report, this.masker);
  }

  removeFiles(): Promise<void> | undefined {
    return this.attemptFiles?.remove();
  }
}

function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}
