// Whether a runner's sandbox starts on this machine, and how to mend it if not.
import { existsSync, mkdtempSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { formatBytes } from '../../../shared/src/limits.js';
import { messageOf } from '../../../shared/src/problem.js';
import { removeTree } from '../execution/clean-up.js';
import { capture } from '../process/capture.js';
import { AttemptSandbox } from '../sandbox/attempt-sandbox.js';
import { limitProcesses } from '../sandbox/init-script.js';
import { WORKSPACE } from '../sandbox/layout.js';
import type { Sandbox } from '../sandbox/sandbox.js';
import type { ProbeContext, ProbeResult, Runner } from './runner.js';

const PROFILE = fileURLToPath(new URL('../../../../deploy/apparmor/muster-bwrap', import.meta.url));
const APPARMOR_SWITCH = '/proc/sys/kernel/apparmor_restrict_unprivileged_userns';
const TURN_OFF = 'To run tasks with no sandbox, turn "sandbox" off.';
/** It prints only if a process can start past the limit. */
const PAST_THE_LIMIT = `${limitProcesses(1)}; (echo unlimited); :`;

function remedyFor(fault: string): string {
  if (process.platform !== 'linux') return `Run the sidecar in a Linux virtual machine. ${TURN_OFF}`;
  if (/is not installed|Unknown option/.test(fault)) {
    return 'Install bubblewrap 0.8 or later and socat, as with "apt-get install bubblewrap socat".';
  }
  if (!/bwrap/.test(fault)) return `Correct the sandbox's settings. ${TURN_OFF}`;
  if (existsSync(APPARMOR_SWITCH) && readFileSync(APPARMOR_SWITCH, 'utf8').trim() === '1') {
    const install = `sudo install -m 644 ${PROFILE} /etc/apparmor.d/ && sudo apparmor_parser -r /etc/apparmor.d/muster-bwrap`;
    return `AppArmor keeps bwrap from making a user namespace. Give it a profile: ${install}`;
  }
  return `Allow user namespaces: "sysctl user.max_user_namespaces" must be above 0, and a container must be privileged. ${TURN_OFF}`;
}

/** Runs `probe` in a sandbox like an attempt's. */
export async function probeInside(
  sandbox: Sandbox,
  runner: Pick<Runner, 'provider'>,
  probe: (context: ProbeContext) => Promise<ProbeResult>,
  { signal }: ProbeContext,
): Promise<ProbeResult> {
  const root = mkdtempSync(join(tmpdir(), 'muster-probe-'));
  let inner: AttemptSandbox | undefined;
  try {
    inner = new AttemptSandbox(sandbox, { root, work: join(root, 'work') });
    await inner.open({ provider: runner.provider?.bind(runner), say: () => {}, warn: () => {} });
    return await probe({ processes: inner.commands, env: inner.env, signal, sandboxFolder: WORKSPACE });
  } finally {
    inner?.close();
    await removeTree(root);
  }
}

function describe({ limits }: Sandbox, limitsProcesses: boolean): ProbeResult {
  const { processes, memoryBytes, tmpBytes } = limits;
  const message = `it starts, with at most ${processes} processes, ${formatBytes(memoryBytes)} of memory and ${formatBytes(tmpBytes)} in /tmp`;
  const caveats = [
    !limitsProcesses && 'The kernel does not limit the processes of root, so run the sidecar as another user.',
    `The ${limitsProcesses ? 'sum of memory is' : 'sums of memory and processes are'} counted every 2s, so a burst can pass the limit.`,
  ];
  return { ok: true, message, caveat: { text: caveats.filter(Boolean).join(' '), needsAction: !limitsProcesses } };
}

export async function probeSandbox(sandbox: Sandbox, outer: ProbeContext): Promise<ProbeResult> {
  const start = async ({ processes, env, signal }: ProbeContext): Promise<ProbeResult> => {
    const { startError, stdout } = await capture(processes, { command: PAST_THE_LIMIT, cwd: '/', env, signal });
    if (startError) throw startError;
    return describe(sandbox, stdout === '');
  };
  return probeInside(sandbox, {}, start, outer).catch((error) => {
    const fault = messageOf(error).replace(/^the sandbox did not start: /, '');
    return { ok: false, message: `its sandbox cannot start: ${fault}`, fix: remedyFor(fault) };
  });
}
