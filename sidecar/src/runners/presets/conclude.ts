import { LIMITS } from '../../../../shared/src/limits.js';
import type { ReportedFailure } from '../../../../shared/src/result.js';
import type { Logbook } from '../../attempt/logbook.js';
import type { CommandResult } from '../../execution/command-types.js';
import { lastBytes } from '../../output/text-tail.js';
import type { ErrorPattern } from '../../settings/runner-settings.js';
import type { RunResult } from '../runner.js';
import type { Fault } from './faults.js';
import type { Preset } from './preset.js';
import type { Transcript } from './transcript.js';
import { failureOf, finalFault } from './verdict.js';

/** What else bears on a run's verdict. */
interface Circumstances {
  logbook: Pick<Logbook, 'masker' | 'warn'>;
  /** Its attempt was told to stop. */
  wasStopped: boolean;
  hadSchema: boolean;
  expectOutput: boolean;
  errorPatterns: readonly ErrorPattern[];
  now: number;
  timeZone?: string;
}

const MENDABLE: readonly RunResult['fault'][] = ['schema_rejected', 'schema_unmet', 'session_missing'];

function reportedFailure(preset: Preset, fault: Fault, stopped: boolean, around: Circumstances): ReportedFailure {
  const message = around.logbook.masker.mask(fault.message);
  const failure = failureOf({ ...fault, message }, preset, around.now, around.timeZone);
  const own = around.errorPatterns.find(({ pattern }) => pattern.test(failure.message));
  return { ...failure, ...(own && { code: own.code }), ...(stopped && { terminated_early: true }) };
}

/** What a run comes to, by the CLI's events first and its exit second. */
export function conclude(preset: Preset, transcript: Transcript, ran: CommandResult, around: Circumstances): RunResult {
  const { logbook, wasStopped, hadSchema, expectOutput } = around;
  const { ending, deniedTools } = transcript;
  const answer = logbook.masker.mask(transcript.answer);
  const output = lastBytes(answer, LIMITS.outputBytes);
  const finished = ending !== undefined && ending.kind !== 'fault';
  const interrupted = wasStopped || ran.failure?.code === 'wake_failed';
  const named = interrupted ? undefined : finalFault(transcript, ran.exitCode, ran.stderr);
  // A provider refuses the schema of one of the CLI's own tools in the same words.
  const fault: Fault | undefined =
    named?.kind === 'schema_rejected' && !hadSchema ? { ...named, kind: 'other' } : named;
  const failure = fault ? reportedFailure(preset, fault, ran.stopped, around) : finished ? undefined : ran.failure;
  const empty = finished && output.trim() === '' && transcript.structured === undefined && expectOutput;
  if (deniedTools.size > 0) {
    const tools = [...deniedTools].join(', ');
    logbook.warn(
      'permission_denied',
      `${preset.title} was denied the use of ${tools}. The runner's "args" can allow it.`,
    );
  }
  if (empty && ending.kind === 'answered') logbook.warn('empty_output', `${preset.title} finished without an answer.`);
  if (fault || finished) ran.execution.outcome = fault ? 'failed' : empty ? 'empty' : 'ok';
  ran.execution.output_len = Buffer.byteLength(answer);
  return {
    output,
    truncated: output !== answer,
    exitCode: ending?.kind === 'answered' ? 0 : ran.stopped ? null : ran.exitCode,
    data: transcript.structured ?? undefined,
    sessionId: transcript.session,
    failure,
    fault: MENDABLE.find((kind) => kind === fault?.kind),
    limitReached: ending?.kind === 'limit' ? `${preset.title}: ${ending.message}` : undefined,
  };
}
