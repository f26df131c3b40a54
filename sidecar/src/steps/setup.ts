import { parseDuration } from '../../../shared/src/duration.js';
import { messageOf } from '../../../shared/src/problem.js';
import { type FullStep, fullStep } from '../../../shared/src/setup-steps.js';
import { commandText } from '../../../shared/src/shell.js';
import type { TaskSpec } from '../../../shared/src/task-spec.js';
import type { Attempt } from '../attempt/attempt.js';
import type { Executor } from '../execution/executor.js';
import type { ConfiguredRunner } from '../runners/runner.js';
import { CachedStep } from '../setup-cache/cached-step.js';
import { runCached } from '../setup-cache/run-cached.js';
import { type Place, runSetupCommand, shortName } from './commands.js';
import type { Resources } from './resources.js';
import type { WorkingFolder } from './working-folder.js';

/** These differ from one login to the next, and say nothing of what a step makes. */
const OF_THE_LOGIN = /^(?:SSH_AUTH_SOCK|TERM|XDG_SESSION_\w+|XDG_VTNR)$/;

interface Around {
  attempt: Attempt;
  executor: Executor;
  configured: ConfiguredRunner;
  resources: Pick<Resources, 'host' | 'setupCache'>;
}

/** The runner's, then the task's. */
export function setupSteps({ settings }: ConfiguredRunner, task: TaskSpec): FullStep[] {
  return [...settings.setup, ...(task.setup ?? [])].map(fullStep);
}

/** What all of an attempt's steps depend on. An entry never passes to a sandbox that may read or reach other things. */
function conditionsOf({ attempt, configured, resources }: Around, repo: string): unknown {
  const { env, workspace } = attempt.assignment.task;
  const variables = Object.entries({ ...configured.env, ...env }).filter(([name]) => !OF_THE_LOGIN.test(name));
  const { sandbox, preset, services } = configured.settings;
  const walls = sandbox ? [sandbox.network, sandbox.read, sandbox.write, preset, services] : resources.host.dataDir;
  return [repo, workspace?.submodules === true, variables.sort(), walls];
}

/** The first step that fails ends the attempt. */
export async function runSetup(around: Around, place: Place, origin: WorkingFolder['origin']): Promise<void> {
  const { attempt, executor, configured, resources } = around;
  const { logbook, signal, assignment } = attempt;
  const { setupCache: store, host } = resources;
  const { clock } = host;
  const say = (line: string): void => logbook.say(`Setup cache: ${line}`);
  // The other half is for running the step after all.
  const waitsUntil = clock.monotonic() + parseDuration(assignment.task.timeout) / 2;
  /** For each earlier step its key, or else its command. */
  const earlier: unknown[] = [];
  let whyOff = origin ? undefined : 'the task has no workspace';
  if (store.limitBytes === 0) whyOff = '"setup_cache_size" is 0';

  for (const { run: command, cache } of setupSteps(configured, assignment.task)) {
    const run = (): Promise<void> => runSetupCommand(attempt, executor, command, place);
    const name = shortName(logbook.masker.mask(commandText(command)));
    const leaveUnused = (reason: unknown): undefined => {
      signal.throwIfAborted();
      say(`not used for "${name}", since ${messageOf(reason)}.`);
    };
    if (cache && whyOff) leaveUnused(whyOff);
    const step =
      cache && !whyOff && new CachedStep({ executor, store, clock, signal, checkout: place.folder }, command, cache);
    const key = step && origin && (await step.key([conditionsOf(around, origin.repo), earlier]).catch(leaveUnused));
    earlier.push(key ? { key } : command);
    if (!step || !key) await run();
    else
      await runCached({
        step,
        key,
        name,
        whyUntrusted: origin?.whyUntrusted,
        waitsUntil,
        fills: store.fills,
        clock,
        signal,
        run,
        say,
      });
  }
}
