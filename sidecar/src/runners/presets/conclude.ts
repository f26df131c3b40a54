import { LIMITS } from '../../../../shared/src/limits.js';
import type { ReportedFailure } from '../../../../shared/src/result.js';
import type { CommandResult } from '../../execution/command-types.js';
import type { Job } from '../../execution/job.js';
import { lastBytes } from '../../output/text-tail.js';
import type { AgentRun } from './agent-run.js';
import type { Fault } from './faults.js';
import type { Preset } from './preset.js';
import type { Transcript } from './transcript.js';
import { failureOf, finalFault } from './verdict.js';

function reportedFailure(preset: Preset, job: Job, fault: Fault, stopped: boolean): ReportedFailure {
  const message = job.masker.mask(fault.message);
  const failure = failureOf({ ...fault, message }, preset, job.host.clock.now(), job.env().TZ);
  const own = job.settings.error_patterns.find(({ pattern }) => pattern.test(failure.message));
  return { ...failure, ...(own && { code: own.code }), ...(stopped && { terminated_early: true }) };
}

/** What a run comes to, by the CLI's events first and its exit second. */
export function conclude(
  preset: Preset,
  job: Job,
  transcript: Transcript,
  ran: CommandResult,
  hadSchema: boolean,
): AgentRun {
  const { ending, deniedTools } = transcript;
  const answer = job.masker.mask(transcript.answer);
  const output = lastBytes(answer, LIMITS.outputBytes);
  const finished = ending !== undefined && ending.kind !== 'fault';
  const interrupted = job.signal.aborted || ran.failure?.code === 'wake_failed';
  const named = interrupted ? undefined : finalFault(transcript, ran.exitCode, ran.stderr);
  // A provider refuses the schema of one of the CLI's own tools in the same words.
  const fault: Fault | undefined =
    named?.kind === 'schema_rejected' && !hadSchema ? { ...named, kind: 'other' } : named;
  const failure = fault ? reportedFailure(preset, job, fault, ran.stopped) : finished ? undefined : ran.failure;
  const empty = finished && output.trim() === '' && transcript.structured === undefined && job.policy.expectOutput;
  if (deniedTools.size > 0) {
    const tools = [...deniedTools].join(', ');
    job.warn('permission_denied', `${preset.title} was denied the use of ${tools}. The runner's "args" can allow it.`);
  }
  if (empty && ending.kind === 'answered') job.warn('empty_output', `${preset.title} finished without an answer.`);
  if (fault || finished) ran.execution.outcome = fault ? 'failed' : empty ? 'empty' : 'ok';
  ran.execution.output_len = Buffer.byteLength(answer);
  return {
    output,
    truncated: output !== answer,
    exitCode: ending?.kind === 'answered' ? 0 : ran.stopped ? null : ran.exitCode,
    data: transcript.structured ?? undefined,
    sessionId: transcript.session,
    failure,
    fault: fault?.kind,
    limitReached: ending?.kind === 'limit' ? `${preset.title}: ${ending.message}` : undefined,
  };
}
