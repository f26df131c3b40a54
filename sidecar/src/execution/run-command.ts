import { writeFileSync } from 'node:fs';
import type { Execution, ReportedFailure } from '../../../shared/src/result.js';
import type { LogStream } from '../../../shared/src/task.js';
import { POLICIES, type Policy } from '../detection/policy.js';
import { textStream } from '../output/text-stream.js';
import { TextTail } from '../output/text-tail.js';
import type { ProcessEnd } from '../process/types.js';
import { commandSummary, toolName } from './command-text.js';
import type { CommandRequest, CommandResult } from './command-types.js';
import { exitFailure } from './exit-failure.js';
import type { Job } from './job.js';
import { RunGuard } from './run-guard.js';

export const RESULT_FILE = 'result.json';
const KEPT_STDERR_BYTES = 8_192;

function environment(job: Job, request: CommandRequest): Record<string, string> {
  const taskFile = job.files.path('task.json');
  const prompt = request.input ?? job.task.prompt ?? '';
  writeFileSync(taskFile, JSON.stringify(job.taskFor(prompt, request.iteration)), { mode: 0o600 });
  return {
    ...job.env(),
    ...request.env,
    MUSTER_TASK_ID: job.task_id,
    MUSTER_GENERATION: String(job.generation),
    MUSTER_ITERATION: String(request.iteration),
    MUSTER_TASK_FILE: taskFile,
    MUSTER_RESULT_FILE: job.files.path(RESULT_FILE),
  };
}

function policyFor(job: Job, request: CommandRequest): Policy {
  if (request.kind !== 'runner') return POLICIES.off;
  return request.read ? { ...job.policy, killOnError: false } : job.policy;
}

function outcomeOf(job: Job, end: ProcessEnd, failure: ReportedFailure | undefined): Execution['outcome'] {
  if (failure) return failure.code === 'no_output' || failure.code === 'stalled' ? 'timeout' : 'failed';
  if (!end.stopped) return 'ok';
  return job.scope.timedOut ? 'timeout' : 'stopped';
}

/** Runs one of a task's commands to its end: logged, masked, watched and recorded. */
export async function runCommand(job: Job, request: CommandRequest): Promise<CommandResult> {
  const { clock, processes } = job.host;
  const env = environment(job, request);
  const startedAt = clock.monotonic();
  const guard = new RunGuard(job, policyFor(job, request), (maxGraceMs) => running.stop(maxGraceMs));
  const reader = request.read?.(guard);
  const output = new TextTail();
  const errors = new TextTail(KEPT_STDERR_BYTES);
  const keep = (stream: LogStream, text: string, held?: string): void => {
    job.scope.log(stream, text);
    if (stream === 'stdout' || request.kind !== 'runner') output.add(text);
    if (stream === 'stdout') return;
    errors.add(text);
    guard.stderr(text, held);
  };
  const stdout = textStream(
    job.masker,
    reader ? { rawLine: (line) => reader.stdout(line) } : { masked: (text) => keep('stdout', text) },
  );
  const stderr = textStream(job.masker, {
    masked: (text, held) => keep('stderr', text, held),
    rawLine: reader?.stderr?.bind(reader),
  });
  let readFault: unknown;
  // An exception in a stream's handler would end the whole sidecar.
  const feed = (stream: typeof stdout, chunk: Buffer): void => {
    guard.activity();
    try {
      stream.write(chunk);
    } catch (error) {
      readFault ??= error;
      running.stop();
    }
  };
  const running = processes.start({
    command: request.command,
    cwd: request.folder,
    env,
    input: request.input,
    signal: job.signal,
    onStdout: (chunk) => feed(stdout, chunk),
    onStderr: (chunk) => feed(stderr, chunk),
    onExit: () => guard.onExit(),
  });
  const end = await running.ended;
  guard.onExit();
  stdout.end();
  stderr.end();
  const failure = guard.conclude(end) ?? exitFailure(job, request, end, errors.text());
  if (readFault) throw readFault;
  const execution: Execution = {
    kind: request.kind,
    tool: toolName(request.command, job.masker),
    summary: commandSummary(request.command, job.masker),
    outcome: outcomeOf(job, end, failure),
    runtime_ms: Math.round(clock.monotonic() - startedAt),
    exit_code: end.code,
    output_len: output.totalBytes,
    model: request.kind === 'runner' ? job.model : undefined,
  };
  job.record(execution);
  return {
    exitCode: end.code,
    output: output.text(),
    truncated: output.truncated,
    stderr: errors.text(),
    failure,
    stopped: end.stopped && !failure,
    execution,
  };
}
