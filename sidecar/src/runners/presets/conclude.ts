import { LIMITS } from '../../../../shared/src/limits.js';
import type { ReportedFailure, Warning } from '../../../../shared/src/result.js';
import type { Logbook } from '../../attempt/logbook.js';
import type { CommandResult } from '../../execution/command-types.js';
import { lastBytes } from '../../output/text-tail.js';
import type { RunnerSettings } from '../../settings/runner-settings.js';
import { readData } from '../answer.js';
import type { RunResult } from '../runner.js';
import type { Fault } from './faults.js';
import type { Program } from './preset.js';
import type { RunState } from './run-state.js';
import { failureOf, finalFault } from './verdict.js';

/** What else bears on a run's verdict. */
interface Circumstances {
  logbook: Pick<Logbook, 'masker' | 'warn'>;
  /** Its attempt was told to stop. */
  wasStopped: boolean;
  hadSchema: boolean;
  expectOutput: boolean;
  settings: Pick<RunnerSettings, 'error_patterns' | 'args'>;
  /** Another run may have renewed the stored login meanwhile. */
  sharedLogin: boolean;
  now: number;
  timeZone?: string;
}

const MENDABLE: readonly RunResult['fault'][] = ['schema_rejected', 'schema_unmet', 'session_missing'];
const ABOUT_RENEWAL = /refresh|OAuth|invalid_grant/i;

function mendable(fault: Fault | undefined, { sharedLogin }: Circumstances): RunResult['fault'] {
  if (fault?.kind === 'credentials' && (sharedLogin || ABOUT_RENEWAL.test(fault.message))) return 'login_race';
  if (fault?.kind === 'overflow' || fault?.kind === 'outgrown') return 'context_full';
  return MENDABLE.find((kind) => kind === fault?.kind);
}

function inContext(fault: Fault | undefined, { worked }: RunState, { hadSchema }: Circumstances): Fault | undefined {
  // A provider refuses the schema of one of the CLI's own tools in the same words.
  if (fault?.kind === 'schema_rejected' && !hadSchema) return { ...fault, kind: 'other' };
  // The prompt did fit, and another attempt can carry on from the work in a new session.
  if (fault?.kind === 'overflow' && worked) return { ...fault, kind: 'outgrown' };
  return fault;
}

function adviceToAllow(preset: Program, tools: readonly string[], args: readonly string[]): string {
  if (!preset.argumentToAllow) return `The runner's "args" can allow it.`;
  const argument = preset.argumentToAllow(tools, args);
  return argument
    ? `To allow it, add "${argument}" to the runner's "args".`
    : 'The runner allows it already, so the cause is a rule or a hook in its settings, or a path that it protects, such as ".claude".';
}

function warningsOf(preset: Program, state: RunState, { settings }: Circumstances): Warning[] {
  const { title } = preset;
  const warnings: Warning[] = [];
  if (state.deniedTools.size > 0) {
    const tools = [...state.deniedTools];
    const advice = adviceToAllow(preset, tools, settings.args);
    warnings.push({
      code: 'permission_denied',
      message: `${title} was denied the use of ${tools.join(', ')}. ${advice}`,
    });
  }
  if (state.ending?.kind !== 'answered' || state.gaveWay) return warnings;
  if (state.pending.length > 0) {
    const names = state.pending.map(({ name }) => name).join(', ');
    const advice = `The wait is the runner's "background_wait", and at most half of the time that the attempt has left.`;
    warnings.push({
      code: 'background_stopped',
      message: `${title} ended while it still waited for ${names}, so its work may be unfinished. ${advice}`,
    });
  }
  if (state.skippedModel) {
    warnings.push({
      code: 'no_model_call',
      message: `${title} answered by itself, and the prompt never reached the model.`,
    });
  }
  return warnings;
}

function reportedFailure(preset: Program, fault: Fault, stopped: boolean, around: Circumstances): ReportedFailure {
  const message = around.logbook.masker.mask(fault.message);
  const failure = failureOf({ ...fault, message }, preset, around.now, around.timeZone);
  const own = around.settings.error_patterns.find(({ pattern }) => pattern.test(failure.message));
  return { ...failure, ...(own && { code: own.code }), ...(stopped && { terminated_early: true }) };
}

/** What a run comes to, by the CLI's events first and its exit second. */
export function conclude(preset: Program, state: RunState, ran: CommandResult, around: Circumstances): RunResult {
  const { logbook, wasStopped, expectOutput } = around;
  const { ending } = state;
  const answer = logbook.masker.mask(state.answer);
  const output = lastBytes(answer, LIMITS.outputBytes);
  const finished = ending !== undefined && ending.kind !== 'fault';
  const interrupted = wasStopped || state.gaveWay || ran.failure?.code === 'wake_failed';
  const named = interrupted ? undefined : finalFault(state, ran.exitCode, ran.stderr);
  const fault = inContext(named, state, around);
  const failure = fault ? reportedFailure(preset, fault, ran.stopped, around) : finished ? undefined : ran.failure;
  const empty = finished && output.trim() === '' && state.structured === undefined && expectOutput;
  // A run that skipped the model has a warning of its own, unless its prompt is sent again.
  if (empty && ending.kind === 'answered' && !state.skippedModel) {
    logbook.warn('empty_output', `${preset.title} finished without an answer.`);
  }
  if (fault || finished) ran.execution.outcome = fault ? 'failed' : empty ? 'empty' : 'ok';
  ran.execution.output_len = Buffer.byteLength(answer);
  return {
    output,
    truncated: output !== answer,
    exitCode: ending?.kind === 'answered' ? 0 : ran.stopped ? null : ran.exitCode,
    ...(state.structured === undefined || state.structured === null ? {} : readData(state.structured)),
    sessionId: state.session,
    failure,
    ...(state.gaveWay && { gaveWay: true }),
    hasResponded: state.worked,
    fault: mendable(fault, around),
    warnings: warningsOf(preset, state, around),
    editedFiles: [...state.editedFiles],
    limitReached: ending?.kind === 'limit' ? `${preset.title}: ${ending.message}` : undefined,
  };
}
