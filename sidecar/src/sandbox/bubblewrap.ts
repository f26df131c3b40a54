// Runs one command in a sandbox of its own.
import { argvOf } from '../../../shared/src/shell.js';
import type { ProcessEnd, Processes, ProcessSpec, RunningProcess } from '../process/types.js';
import { type Init, initScript, SIGNS, wrapEnvironment } from './init-script.js';
import { USER } from './layout.js';
import { limitPassed } from './limits.js';
import { type Mount, mountArguments } from './mounts.js';

const LONGEST_COMPLAINT = 2_000;

/**
 * As root of its namespace, Claude Code would refuse to work unattended. With a namespace of its own, a task could mount
 * memory past its limits, and reach much more of the kernel.
 */
const ISOLATION = [
  ...['--unshare-all', '--unshare-user', '--uid', String(USER.id), '--gid', String(USER.id), '--hostname', USER.host],
  ...['--cap-drop', 'ALL', '--disable-userns', '--new-session', '--die-with-parent', '--as-pid-1'],
];

export interface Box extends Omit<Init, 'wrapped'> {
  bwrap: string;
  mounts: readonly Mount[];
}

/** Tells a command that began from one that did not, by what comes first on standard error. */
class Beginning {
  private complaint = '';
  private sign?: string;

  /** Returns what is the command's own. */
  take(chunk: Buffer): Buffer {
    if (this.sign !== undefined) return chunk;
    // Two bytes that are written together come out of a pipe together.
    const at = chunk.indexOf(0);
    const own = at < 0 ? chunk.length : at + 2;
    this.complaint = (this.complaint + chunk.toString('utf8', 0, at < 0 ? undefined : at)).slice(0, LONGEST_COMPLAINT);
    if (at >= 0) this.sign = chunk.toString('latin1', at + 1, own);
    return chunk.subarray(own);
  }

  error({ code, signal, stopped, startError }: ProcessEnd, program: string): NodeJS.ErrnoException | undefined {
    if (this.sign === SIGNS.started || stopped) return undefined;
    if (startError?.code === 'E2BIG' || startError?.code === 'ERR_INVALID_ARG_VALUE') return startError;
    if (this.sign !== undefined) {
      const errno = this.sign === SIGNS.notFound ? 'ENOENT' : 'EACCES';
      return Object.assign(new Error(`spawn ${program} ${errno}`), { code: errno, syscall: `spawn ${program}` });
    }
    const cause = startError?.message ?? (this.complaint.trim() || `bwrap ended with ${signal ?? code}`);
    return new Error(`the sandbox did not start: ${cause}`);
  }
}

/** `spec` names its folder as it is inside. */
export function startInside(machine: Processes, box: Box, spec: ProcessSpec): RunningProcess {
  const command = argvOf(spec.command);
  const env = wrapEnvironment(spec.env);
  const init = ['/bin/sh', '-c', initScript({ ...box, wrapped: Object.keys(env) }), 'sh'];
  const mounts = mountArguments(box.mounts, box.limits.tmpBytes);
  const beginning = new Beginning();
  let limit: string | undefined;
  const running = machine.start({
    ...spec,
    command: [box.bwrap, ...ISOLATION, ...mounts, '--chdir', spec.cwd, '--', ...init, ...command],
    cwd: '/',
    env,
    isSandbox: true,
    onStderr(chunk): void {
      const own = beginning.take(chunk);
      if (own.length > 0) spec.onStderr?.(own);
    },
    onCount(pids): void {
      limit ??= limitPassed(pids, box.limits);
      if (limit) running.stop(0);
    },
  });
  const ended = running.ended.then((end): ProcessEnd => {
    const startError = beginning.error(end, command[0] ?? '');
    if (startError) return { code: null, signal: null, stopped: false, startError };
    return limit ? { code: null, signal: 'SIGKILL', stopped: false, limit } : end;
  });
  return {
    ended,
    stop: (maxGraceMs) => running.stop(maxGraceMs),
    write: (text) => running.write?.(text),
    closeInput: () => running.closeInput?.(),
  };
}
