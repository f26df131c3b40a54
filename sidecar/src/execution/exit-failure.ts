import { existsSync } from 'node:fs';
import { stripVTControlCharacters } from 'node:util';
import { LIMITS } from '../../../shared/src/limits.js';
import type { ReportedFailure } from '../../../shared/src/result.js';
import { lastBytes } from '../output/text-tail.js';
import type { ProcessEnd } from '../process/types.js';
import { programOf } from './command-text.js';
import type { CommandRequest } from './command-types.js';
import { SHELL_FAULTS } from './missing-program.js';

const QUOTED_STDERR_BYTES = 1_000;
const START_FAULTS: Record<string, string> = {
  ENOENT: 'was not found',
  ENOTDIR: 'was not found',
  EACCES: 'is not executable',
  ENOEXEC: 'is not executable',
};

/** Why a program could not be started, as the end of a sentence about it. */
export function startFault(error: NodeJS.ErrnoException): string {
  return START_FAULTS[error.code ?? ''] ?? `could not be started (${error.message})`;
}

function whatToSet(sidecar: string, { setting }: CommandRequest): string {
  if (setting === undefined) return `Install it on ${sidecar}, or correct the command.`;
  return `Set "${setting}" on ${sidecar} to a program that exists and is executable.`;
}

function startFailure(sidecar: string, request: CommandRequest, error: NodeJS.ErrnoException): ReportedFailure {
  if (error.code === 'E2BIG' || error.code === 'ERR_INVALID_ARG_VALUE') {
    const fault =
      error.code === 'E2BIG'
        ? `are too long for this system (${LIMITS.argumentBytes} bytes each at most). Pass large text as the prompt`
        : 'hold a NUL character';
    return { code: 'invalid_task', message: `The command's arguments or variables ${fault}.` };
  }
  // The system blames the program for a missing folder.
  if (!existsSync(request.folder)) {
    return { code: 'invalid_task', message: `The folder ${request.folder} does not exist on ${sidecar}.` };
  }
  const message = `"${programOf(request.command)}" ${startFault(error)}.`;
  return START_FAULTS[error.code ?? ''] && error.syscall?.startsWith('spawn')
    ? { code: 'wake_failed', message: `${message} ${whatToSet(sidecar, request)}` }
    : { code: 'setup_failed', message: `${sidecar} could not start the command: ${error.message}` };
}

/** What a process's own end says, if it is a failure. */
export function exitFailure(
  sidecar: string,
  request: CommandRequest,
  end: ProcessEnd & { isUnstarted: boolean },
  stderr: string,
): ReportedFailure | undefined {
  if (end.startError) return startFailure(sidecar, request, end.startError);
  if (end.limit) return { code: 'exit_code', message: `The command was killed: it ${end.limit} on ${sidecar}.` };
  if (end.stopped || end.code === 0) return undefined;
  const said = lastBytes(stripVTControlCharacters(stderr), QUOTED_STDERR_BYTES).trim();
  const quote = said ? ` Standard error ends:\n${said}` : '';
  const fault = SHELL_FAULTS[end.code ?? 0];
  if (end.isUnstarted) {
    return {
      code: 'wake_failed',
      message: `A program ${fault} (exit code ${end.code}). ${whatToSet(sidecar, request)}${quote}`,
    };
  }
  const how = end.signal ? `was killed by ${end.signal}, which Muster did not send` : `exited with code ${end.code}`;
  const hint = fault ? `, as a shell does when a program ${fault}` : '';
  return { code: 'exit_code', message: `The command ${how}${hint}.${quote}` };
}
