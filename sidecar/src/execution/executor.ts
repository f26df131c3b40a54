import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { withoutLogin } from '../../../shared/src/repository.js';
import type { Execution, ReportedFailure } from '../../../shared/src/result.js';
import { argvOf } from '../../../shared/src/shell.js';
import type { Command } from '../../../shared/src/task-spec.js';
import type { Attempt } from '../attempt/attempt.js';
import { type Captured, capture } from '../process/capture.js';
import type { ProcessEnd, Processes, ProcessSpec, RunningProcess } from '../process/types.js';
import { AttemptSandbox, type Folders } from '../sandbox/attempt-sandbox.js';
import { type Fence, writeAnew } from '../sandbox/fence.js';
import { hintOn } from '../sandbox/hints.js';
import type { Sandbox } from '../sandbox/sandbox.js';
import type { RunnerTask } from '../settings/runner-function.js';
import { AttemptFolder } from './attempt-folder.js';
import { CommandOutput } from './command-output.js';
import { commandSummary, toolName } from './command-text.js';
import type { CommandRequest, CommandResult } from './command-types.js';
import { exitFailure } from './exit-failure.js';
import type { Host } from './host.js';
import { neverBegan } from './missing-program.js';
import { RunGuard } from './run-guard.js';
import { stoppingAtFailure } from './stop-at-failure.js';

const HINTED_LENGTH = 8_192;
const RESULT_FILE = 'result.json';

/** The repository's password, and a key that the sandbox has replaced, stay outside. */
function withoutSecrets({ workspace, env, ...task }: RunnerTask, inside: Record<string, string>): RunnerTask {
  return {
    ...task,
    workspace: workspace && { ...workspace, repo: withoutLogin(workspace.repo) },
    env: env && Object.fromEntries(Object.entries(env).filter(([name, value]) => inside[name] === value)),
  };
}

function withLastArgument({ command, lastArgument }: CommandRequest): Command {
  if (lastArgument === undefined) return command;
  // The first word after shell text is its `$0`.
  return [...argvOf(command), ...(typeof command === 'string' ? ['sh'] : []), lastArgument];
}

/** Starts the processes of one attempt's task, and owns the attempt's folder. */
export class Executor implements Processes {
  /** Gives the commit of the repository that the checkout builds on, if there is a checkout. */
  baseCommit?: () => string;
  private ownFolder?: AttemptFolder;
  private ownSandbox?: AttemptSandbox;

  /** `runnerEnv` is the clean environment of the runner's processes. */
  constructor(
    private readonly host: Host,
    private readonly attempt: Attempt,
    private readonly runnerEnv: Record<string, string>,
    private readonly runnerSandbox?: Sandbox,
    private readonly taskEnv: Record<string, string> | undefined = attempt.assignment.task.env,
  ) {}

  get folder(): AttemptFolder {
    this.ownFolder ??= AttemptFolder.of(this.host.dataDir, this.attempt.assignment);
    return this.ownFolder;
  }

  get isSandboxed(): boolean {
    return this.runnerSandbox !== undefined;
  }

  /** Nothing for a runner that has none. Throws where it cannot be had. */
  get sandbox(): AttemptSandbox | undefined {
    if (!this.runnerSandbox || this.ownSandbox) return this.ownSandbox;
    const { root, checkout } = this.folder;
    this.ownSandbox = new AttemptSandbox(this.runnerSandbox, { root, work: checkout }, this.taskEnv);
    return this.ownSandbox;
  }

  /** The environment of the task's own commands. */
  get env(): Record<string, string> {
    return this.sandbox?.env ?? { ...this.runnerEnv, ...this.taskEnv };
  }

  /** What the sidecar may open of the files that the task can write. Nothing if it has no sandbox. */
  get fence(): Fence | undefined {
    return this.sandbox?.fence;
  }

  get resultFile(): string {
    return this.sandbox ? join(this.sandbox.part('outbox'), RESULT_FILE) : this.folder.file(RESULT_FILE);
  }

  /** A path of this machine, as the task's processes name it. */
  inside(path: string): string {
    return this.sandbox?.inside(path) ?? path;
  }

  /** A path that the task's processes have named, as the sidecar must. Open it through the `fence`. */
  outside(path: string): string {
    return this.sandbox?.outside(path) ?? path;
  }

  /** Writes a file for the task's processes to read, and returns their path of it. */
  hand(name: string, text: string): string {
    const path = this.sandbox ? join(this.sandbox.part('inbox'), name) : this.folder.file(name);
    if (this.sandbox) writeAnew(path, text);
    else writeFileSync(path, text, { mode: 0o600 });
    return this.inside(path);
  }

  /** For a helper of Muster's that needs `folders` too. A sandbox shows them at the paths that they have outside. */
  lending(folders: Folders): Processes {
    return this.sandbox?.lending(folders) ?? this;
  }

  /** Starts a process where the task's own run. */
  start(spec: ProcessSpec): RunningProcess {
    return (this.sandbox?.commands ?? this.host.processes).start(spec);
  }

  /** Runs one of the task's commands to its end: logged, masked, watched and recorded. */
  async run(request: CommandRequest): Promise<CommandResult> {
    const { attempt, host } = this;
    const { masker } = attempt.logbook;
    const command = request.kind === 'runner' ? withLastArgument(request) : stoppingAtFailure(request.command);
    const spec = { command, cwd: request.folder, env: this.envFor(request), signal: attempt.signal };
    const startedAt = host.clock.monotonic();
    const guard = new RunGuard(host, attempt, request, (maxGraceMs) => running.stop(maxGraceMs));
    const output = new CommandOutput(attempt, request, guard, () => running.stop());
    const running = this.start({
      ...spec,
      input: request.input,
      keepsInputOpen: request.converse !== undefined,
      onStdout: (chunk) => output.take('stdout', chunk),
      onStderr: (chunk) => output.take('stderr', chunk),
      onExit: () => guard.onExit(),
    });
    request.onStart?.(() => running.stop());
    request.converse?.(running);
    const end = await running.ended;
    guard.onExit();
    output.end();
    if (end.limit) attempt.logbook.warn('sandbox_limit', `A command was killed: it ${end.limit} on ${host.name}.`);
    const runtime_ms = Math.round(host.clock.monotonic() - startedAt);
    const ask = (question: ProcessSpec['command']): Promise<Captured> => capture(this, { ...spec, command: question });
    const [stdout, stderr] = [output.kept.text(), output.errors.text()];
    const isUnstarted = await neverBegan(request.command, end, stderr || stdout, spec.env, ask);
    const failure = guard.conclude(end) ?? exitFailure(host.name, request, { ...end, isUnstarted }, stderr);
    if (failure) this.explain(failure, stderr + stdout.slice(-HINTED_LENGTH));
    const execution: Execution = {
      kind: request.kind,
      tool: toolName(request.command, masker),
      summary: commandSummary(request.command, masker),
      outcome: this.outcomeOf(end, failure),
      runtime_ms,
      exit_code: end.code,
      output_len: output.kept.totalBytes,
      model: request.kind === 'runner' ? request.task.model : undefined,
    };
    attempt.logbook.record(execution);
    return {
      exitCode: end.code,
      output: stdout,
      truncated: output.kept.truncated,
      stderr,
      failure,
      stopped: end.stopped && !failure,
      execution,
    };
  }

  /** Resolves once nothing is left that could write in the attempt's folder. */
  rest(): Promise<void> | undefined {
    return this.ownSandbox?.rest();
  }

  /** Call it last. */
  removeFolder(): Promise<void> | undefined {
    return this.rest()?.then(() => this.remove()) ?? this.remove();
  }

  private remove(): Promise<void> | undefined {
    return this.ownFolder?.remove(this.host.processes)?.then((error) => {
      if (error) this.host.logger.warn({ reason: error.message }, "cannot remove an attempt's folder");
    });
  }

  private explain(failure: ReportedFailure, output: string): void {
    const hint = this.runnerSandbox && failure.code === 'exit_code' && hintOn(output, this.runnerSandbox.limits);
    if (hint) this.attempt.logbook.warn('sandbox_limit', hint);
  }

  private envFor({ task, env }: CommandRequest): Record<string, string> {
    this.folder.make();
    const taskFile = this.hand('task.json', JSON.stringify(this.sandbox ? withoutSecrets(task, this.env) : task));
    return {
      ...this.env,
      ...env,
      MUSTER_TASK_ID: task.id,
      MUSTER_GENERATION: String(task.generation),
      MUSTER_ITERATION: String(task.iteration),
      ...(this.baseCommit && { MUSTER_BASE_COMMIT: this.baseCommit() }),
      MUSTER_TASK_FILE: taskFile,
      MUSTER_RESULT_FILE: this.inside(this.resultFile),
    };
  }

  private outcomeOf(end: ProcessEnd, failure: ReportedFailure | undefined): Execution['outcome'] {
    if (failure) return failure.code === 'no_output' || failure.code === 'stalled' ? 'timeout' : 'failed';
    if (!end.stopped) return 'ok';
    return this.attempt.timedOut ? 'timeout' : 'stopped';
  }
}
