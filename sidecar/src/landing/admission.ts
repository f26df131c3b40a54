import type { LandSpec } from '../../../shared/src/landing.js';
import { LANDING_RUNNER } from '../../../shared/src/statuses.js';
import type { Attempt } from '../attempt/attempt.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { ConfiguredRunner } from '../runners/runner.js';
import { admit } from '../steps/admission.js';
import { gateFor, type Resources } from '../steps/resources.js';
import { refuseOptions } from '../workspace/checkout.js';
import { type GitAccess, gitEnvironment } from '../workspace/git.js';
import { locateRepo } from '../workspace/source-repository.js';

interface Admitted {
  land: LandSpec;
  /** The runner whose environment, setup, checks and sandbox are used. It is never run. */
  configured: ConfiguredRunner;
  repo: string;
  /** For git on folders that no command of the task has seen. */
  access: GitAccess;
}

/** The checks run the agent's code, which must not get more of the machine than the agent had. */
function runnerFor(land: LandSpec, own: ConfiguredRunner, { runners, host }: Resources): ConfiguredRunner {
  const mayRun = (runner: ConfiguredRunner | undefined): boolean =>
    runner !== undefined && Boolean(runner.sandbox || !land.sandbox || land.pull_request);
  const chosen = [runners.get(land.runner), own].find(mayRun);
  if (chosen) return chosen;
  const message = `The work was made in a sandbox, and ${host.name} has none for its checks. Set "sandbox" there.`;
  throw new AttemptFailure('invalid_task', message);
}

/** Throws if this sidecar cannot or may not take the landing. */
export function admitLanding({ assignment, logbook, signal }: Attempt, resources: Resources): Admitted {
  const { host } = resources;
  const { land, workspace } = assignment.task;
  // A hub of the first release lets anyone name this runner.
  if (!land || !workspace) throw new AttemptFailure('invalid_task', `"${LANDING_RUNNER}" is for landings alone.`);
  const own = admit(assignment, resources, host);
  const configured = runnerFor(land, own, resources);
  refuseOptions(workspace);
  const repo = locateRepo(workspace.repo, host.startFolder);
  const gate = gateFor(resources, repo, configured.sandbox !== undefined);
  const [ofWork, ofLanding] = [configured.settings, own.settings];
  const env = gitEnvironment({
    pass_env: [...ofWork.pass_env, ...ofLanding.pass_env],
    env: { ...ofWork.env, ...ofLanding.env },
  });
  const access = { processes: host.processes, env, masker: logbook.masker, sidecar: host.name, signal, gate };
  return { land, configured, repo, access };
}
