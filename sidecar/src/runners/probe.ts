import { formatDuration } from '../../../shared/src/duration.js';
import { messageOf } from '../../../shared/src/problem.js';
import { commandText } from '../../../shared/src/shell.js';
import type { Command } from '../../../shared/src/task-spec.js';
import { programOf } from '../execution/command-text.js';
import { startFault } from '../execution/exit-failure.js';
import type { Host } from '../execution/host.js';
import { capture } from '../process/capture.js';
import type { ConfiguredRunner, ProbeContext, ProbeResult } from './runner.js';
import { probeInside, probeSandbox } from './sandbox-probe.js';

export type ProbeHost = Pick<Host, 'processes' | 'clock' | 'secrets' | 'startFolder'>;
export type Probe = (context: ProbeContext) => Promise<ProbeResult>;

const LONGEST_MESSAGE = 1_000;

function commandProbe(command: Command, cwd: string): Probe {
  return async ({ processes, env, signal }) => {
    const {
      startError,
      code,
      signal: killer,
      stdout,
      stderr,
    } = await capture(processes, { command, cwd, env, signal });
    if (code === 0) return { ok: true, message: stdout.trim() || 'its probe passed' };
    const fix = `Run ${commandText(command)} in ${cwd} as the sidecar's user, and mend what it reports.`;
    if (startError) return { ok: false, message: `its probe "${programOf(command)}" ${startFault(startError)}`, fix };
    const said = stderr.trim() || stdout.trim();
    const how = killer ? `was killed by ${killer}` : `exited with code ${code}`;
    return { ok: false, message: `its probe ${how}${said && `: ${said}`}`, fix };
  };
}

/** Runs `probe` where the runner's tasks would run. */
export function asRunner({ sandbox, runner }: ConfiguredRunner, probe: Probe): Probe {
  return sandbox ? (context) => probeInside(sandbox, runner, probe, context) : probe;
}

/** The runner's own `probe` setting, which runs on the machine, or else its preset's. */
export function probeOf(configured: ConfiguredRunner, host: ProbeHost): Probe | undefined {
  const { settings, runner } = configured;
  if (settings.probe !== undefined) return commandProbe(settings.probe, settings.cwd ?? host.startFolder);
  return runner.probe && asRunner(configured, runner.probe.bind(runner));
}

/** All that must pass before the runner takes work. */
export function readinessOf(configured: ConfiguredRunner, host: ProbeHost): Probe | undefined {
  const { sandbox } = configured;
  const own = probeOf(configured, host);
  if (!sandbox) return own;
  return async (context) => {
    const started = await probeSandbox(sandbox, context);
    return started.ok && own ? { ...(await own(context)), caveat: started.caveat } : started;
  };
}

/** Runs a probe until it ends, its time is up or `cancel` aborts. Its processes are gone when this resolves. */
export async function runProbe(
  probe: Probe,
  env: Record<string, string>,
  host: ProbeHost,
  timeoutMs: number,
  cancel?: AbortSignal,
): Promise<ProbeResult> {
  const bound = new AbortController();
  const abort = (): void => bound.abort();
  const timer = host.clock.after(timeoutMs, abort);
  cancel?.addEventListener('abort', abort);
  const result = await probe({ processes: host.processes, env, signal: bound.signal }).catch(
    (error): ProbeResult => ({ ok: false, message: messageOf(error) }),
  );
  timer.cancel();
  cancel?.removeEventListener('abort', abort);
  if (bound.signal.aborted) {
    const message = `its probe did not finish within ${formatDuration(timeoutMs)}`;
    return {
      ok: false,
      message,
      fix: 'Run the probe by hand, and see what it waits for. If it is only slow, raise "probe_timeout".',
    };
  }
  const masker = host.secrets.masker();
  const message = masker.mask(result.message).slice(0, LONGEST_MESSAGE);
  return { ...result, message, fix: result.fix && masker.mask(result.fix) };
}
