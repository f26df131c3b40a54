// Which commands a landing runs, and in which order.
import { UserError } from '../../../shared/src/problem.js';
import type { TaskResult } from '../../../shared/src/result.js';
import { fullStep } from '../../../shared/src/setup-steps.js';
import { commandText } from '../../../shared/src/shell.js';
import { LANDING_RUNNER, PROJECT_FILE } from '../../../shared/src/statuses.js';
import type { Command, SetupStep } from '../../../shared/src/task-spec.js';
import type { Attempt } from '../attempt/attempt.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { RunnerSettings } from '../settings/runner-settings.js';
import { shortName } from '../steps/commands.js';
import { type BranchRules, NO_RULES, readBranchRules } from './branch-rules.js';
import type { Staged } from './staging.js';

export interface Suite {
  setup: Command[];
  verify: Command[];
}

export interface CheckPlan {
  /** In one checkout, each after the one before. */
  suites: Suite[];
  env: Record<string, string>;
}

const commandsOf = (steps: readonly SetupStep[] = []): Command[] => steps.map((step) => fullStep(step).run);

function besides(commands: readonly Command[], others: readonly Command[]): Command[] {
  const known = new Set(others.map(commandText));
  return commands.filter((command) => !known.has(commandText(command)));
}

/** The branch's checks go first, so that no setup of the task's own can make them pass. */
function suitesOf(runner: RunnerSettings, branch: BranchRules, task: Suite): Suite[] {
  const hasOwnSetup = branch.verify.length > 0 && branch.setup.length > 0;
  const ofRunner = commandsOf(runner.setup);
  const setup = [...ofRunner, ...besides(hasOwnSetup ? branch.setup : task.setup, ofRunner)];
  const rest = [...runner.verify, ...besides(task.verify, runner.verify)];
  return [
    { setup, verify: branch.verify },
    { setup: besides(task.setup, setup), verify: besides(rest, branch.verify) },
  ];
}

/** Nothing if they cannot be read, and the landing is forced. */
async function rulesOf(
  { assignment, logbook }: Attempt,
  { clone, tip, branch }: Staged,
): Promise<BranchRules | undefined> {
  try {
    return await readBranchRules(clone.git, tip);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    const fault = `The checks of ${branch} cannot be read: ${error.message}`;
    if (!assignment.task.land?.force) {
      throw new AttemptFailure(
        'no_checks',
        `Nothing landed. ${fault}\nMend that file, or land without them by --force.`,
      );
    }
    logbook.warn('no_checks', fault);
    return undefined;
  }
}

/** The work's runner may have had checks of its own, on a sidecar with other settings. */
function refuseLostChecks(
  { logbook }: Attempt,
  planned: readonly Command[],
  work: TaskResult | null | undefined,
  sidecar: string,
): void {
  const texts = planned.map((command) => logbook.masker.mask(commandText(command)));
  const lost = work?.verification?.checks.find(
    ({ guard, command }) => !guard && !texts.some((text) => text.startsWith(command)),
  );
  if (!lost) return;
  throw new AttemptFailure(
    'invalid_task',
    `The work's runner has the check "${shortName(lost.command)}", which ${sidecar} lacks. Add it to "verify" of the runner "${LANDING_RUNNER}" there, or land without it by --force.`,
  );
}

/** Throws `no_checks` unless there are some, or the landing is forced. */
export async function planChecks(
  attempt: Attempt,
  staged: Staged,
  runner: RunnerSettings,
  work: TaskResult | null | undefined,
): Promise<CheckPlan> {
  const { land, setup, verify = [] } = attempt.assignment.task;
  const rules = await rulesOf(attempt, staged);
  const suites = suitesOf(runner, rules ?? NO_RULES, { setup: commandsOf(setup), verify });
  const checks = suites.flatMap((suite) => suite.verify);
  if (runner.name !== land?.runner && !land?.force) refuseLostChecks(attempt, checks, work, staged.access.sidecar);
  if (checks.length > 0)
    return {
      suites: suites.slice(0, suites.findLastIndex((each) => each.verify.length > 0) + 1),
      env: rules?.env ?? {},
    };
  const lack = `neither the task nor ${PROJECT_FILE} on ${staged.branch} has "verify"`;
  if (!land?.force) {
    throw new AttemptFailure(
      'no_checks',
      `Nothing landed, since ${lack}. Commit some checks there, or land it unchecked by --force.`,
    );
  }
  if (rules) attempt.logbook.warn('no_checks', `It was not checked, since ${lack}.`);
  return { suites: [], env: {} };
}
