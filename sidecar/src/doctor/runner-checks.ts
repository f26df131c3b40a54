import { existsSync, realpathSync } from 'node:fs';
import type { Command } from '../../../shared/src/task-spec.js';
import { TIERS } from '../../../shared/src/tier.js';
import { programOf } from '../execution/command-text.js';
import type { Host } from '../execution/host.js';
import { lookUp } from '../execution/missing-program.js';
import { capture } from '../process/capture.js';
import { configureRunner, environmentOf } from '../runners/configure.js';
import { asRunner, type Probe, type ProbeHost, probeOf, runProbe } from '../runners/probe.js';
import type { ProbeResult } from '../runners/runner.js';
import { probeSandbox } from '../runners/sandbox-probe.js';
import { isInside } from '../sandbox/fence.js';
import { isReady } from '../services/readiness.js';
import type { RunnerSettings, ServiceSettings } from '../settings/runner-settings.js';
import type { Finding } from './finding.js';

const MODEL_PROBE_MS = 120_000;

/** Looks the program up as its own shell would, without running it. */
async function findProgram(
  command: Command,
  cwd: string,
  env: Record<string, string>,
  { processes }: Pick<ProbeHost, 'processes'>,
): Promise<ProbeResult> {
  const program = programOf(command);
  if (typeof command === 'string' && /[$~`*]/.test(program)) {
    return { ok: true, message: `not checked: only a shell can tell what ${program} is` };
  }
  const { code } = await capture(processes, { command: lookUp(program), cwd, env });
  if (code === 0) return { ok: true, message: `${program} is there` };
  const fix = 'Install it, make it executable, or correct the command.';
  return { ok: false, message: `${program} was not found, or is not executable`, fix };
}

function missingFolder(name: string, cwd: string): Finding[] | undefined {
  if (existsSync(cwd)) return undefined;
  return [{ name, ok: false, message: `its folder ${cwd} does not exist`, fix: 'Create it, or change "cwd".' }];
}

export async function checkRunner(
  settings: RunnerSettings,
  { tokens, models, services }: { tokens: readonly string[]; models: boolean; services: readonly ServiceSettings[] },
  host: Host,
): Promise<Finding[]> {
  const name = `runner ${settings.name}`;
  const { command, preset, cwd = host.startFolder } = settings;
  const missing = missingFolder(name, cwd);
  if (missing) return missing;
  const configured = await configureRunner(settings, tokens, host, services);
  const { runner, env, sandbox } = configured;
  const check = (probe: Probe, timeoutMs = settings.probe_timeout): Promise<ProbeResult> =>
    runProbe(probe, env, host, timeoutMs);
  const findings: Finding[] = [];
  if (sandbox) {
    const { caveat, ...started } = await check((context) => probeSandbox(sandbox, context));
    const message = [started.message, caveat?.text].filter(Boolean).join('. ');
    findings.push({ name: `${name} sandbox`, ...started, message });
    if (!started.ok) return findings;
    if (settings.cwd !== undefined && !isInside(sandbox.plan().view.fence, realpathSync(cwd))) {
      const fix = `Add it to the sandbox's "read" or "write", or leave "cwd" out.`;
      return [...findings, { name, ok: false, message: `its folder ${cwd} is not in its sandbox`, fix }];
    }
  }
  let result: ProbeResult = { ok: true, message: 'it is built in' };
  if (command !== undefined && !preset) {
    const find: Probe = (context) => findProgram(command, context.sandboxFolder ?? cwd, context.env, context);
    result = await check(asRunner(configured, find));
  }
  const probe = probeOf(configured, host);
  if (result.ok && probe) result = await check(probe);
  findings.push({ name, ...result });
  if (result.ok && models && runner.probeModel) {
    const probeModel = runner.probeModel.bind(runner);
    for (const tier of typeof settings.model === 'object' ? TIERS : [undefined]) {
      const ofTier = asRunner(configured, (context) => probeModel({ ...context, tier }));
      findings.push({
        name: [name, tier, 'model'].filter(Boolean).join(' '),
        ...(await check(ofTier, MODEL_PROBE_MS)),
      });
    }
  }
  const unset = settings.pass_env.filter((each) => !each.endsWith('*') && env[each] === undefined);
  if (unset.length > 0) {
    const fix =
      "Set them in the sidecar's environment, or take them out of pass_env. A token of the sidecar's is never passed.";
    findings.push({ name: `${name} pass_env`, ok: false, message: `not set: ${unset.join(', ')}`, fix });
  }
  return findings;
}

/** It starts no service: that may load a model for minutes. */
export async function checkService(settings: ServiceSettings, host: ProbeHost): Promise<Finding[]> {
  const name = `service ${settings.name}`;
  const { command, ready, cwd = host.startFolder } = settings;
  if (await isReady(ready)) return [{ name, ok: true, message: `it answers at ${ready}` }];
  const missing = missingFolder(name, cwd);
  if (missing) return missing;
  const found = await findProgram(command, cwd, environmentOf(settings, []), host);
  return [{ name, ...found, ...(found.ok && { message: `${found.message}, and is started when a task needs it` }) }];
}
