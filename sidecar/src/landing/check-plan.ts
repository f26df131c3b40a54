// Which commands a landing runs, and in which order.
import { isDeepStrictEqual } from 'node:util';
import { UserError } from '../../../shared/src/problem.js';
import type { TaskResult } from '../../../shared/src/result.js';
import { fullStep } from '../../../shared/src/setup-steps.js';
import { commandText } from '../../../shared/src/shell.js';
import { LANDING_RUNNER, PROJECT_FILE } from '../../../shared/src/statuses.js';
import type { Command, SetupStep, TaskSpec } from '../../../shared/src/task-spec.js';
import type { Attempt } from '../attempt/attempt.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { RunnerSettings } from '../settings/runner-settings.js';
import { shortName } from '../steps/commands.js';
import { NO_RULES, readBranchRules, type Suite } from './branch-rules.js';
import type { Staged } from './staging.js';

/** A report may have cut a command to this length. */
const SHORTEST_CUT = 200;

const commandsOf = (steps: readonly SetupStep[] = []): Command[] => steps.map((step) => fullStep(step).run);

function besides(commands: readonly Command[], others: readonly Command[]): Command[] {
  const known = new Set(others.map(commandText));
  return commands.filter((command) => !known.has(commandText(command)));
}

/** Each loses the commands that an earlier one has. What follows the last check is dropped. */
function withoutRepeats(suites: readonly Suite[]): Suite[] {
  const lean = suites.map(({ setup, verify, env }, index) => {
    const before = (part: 'setup' | 'verify'): Command[] => suites.slice(0, index).flatMap((suite) => suite[part]);
    return { setup: besides(setup, before('setup')), verify: besides(verify, before('verify')), env };
  });
  return lean.slice(0, lean.findLastIndex(({ verify }) => verify.length > 0) + 1);
}

/** The branch's checks go first, so that no setup of the task's own can make them pass. */
function requiredSuites(runner: RunnerSettings, branch: Suite, task: TaskSpec): Suite[] {
  const { env } = branch;
  const hasOwnSetup = branch.verify.length > 0 && branch.setup.length > 0;
  return [
    { setup: commandsOf(runner.setup), verify: [], env },
    { setup: hasOwnSetup ? branch.setup : commandsOf(task.setup), verify: branch.verify, env },
    { setup: commandsOf(task.setup), verify: runner.verify, env },
    { setup: [], verify: task.verify ?? [], env },
  ];
}

/** Nothing if they cannot be read, and the landing is forced. */
async function rulesOf({ assignment, logbook }: Attempt, { clone, tip, branch }: Staged): Promise<Suite | undefined> {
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
    ({ guard, command }) =>
      !guard && !texts.some((text) => text.slice(0, Math.max(command.length, SHORTEST_CUT)) === command),
  );
  if (!lost) return;
  throw new AttemptFailure(
    'invalid_task',
    `The work's runner has the check "${shortName(lost.command)}", which ${sidecar} lacks. Add it to "verify" of the runner "${LANDING_RUNNER}" there, or land without it by --force.`,
  );
}

/** They become the branch's, so work that breaks them, or their file, would stop every later landing. */
async function ownRulesOf({ clone }: Staged, commit: string): Promise<Suite> {
  return readBranchRules(clone.git, commit).catch((error: unknown) => {
    if (!(error instanceof UserError)) throw error;
    throw new AttemptFailure('checks_failed', `Nothing landed: the work breaks the file of checks. ${error.message}`);
  });
}

/** They run in one checkout, in order. Throws `no_checks` unless there are some, or the landing is forced. */
export async function planChecks(
  attempt: Attempt,
  staged: Staged,
  { commit, runner, work }: { commit: string; runner: RunnerSettings; work: TaskResult | null | undefined },
): Promise<Suite[]> {
  const { task } = attempt.assignment;
  const isForced = task.land?.force === true;
  const rules = await rulesOf(attempt, staged);
  const suites = requiredSuites(runner, rules ?? NO_RULES, task);
  const checks = suites.flatMap((suite) => suite.verify);
  if (runner.name !== task.land?.runner && !isForced) refuseLostChecks(attempt, checks, work, staged.access.sidecar);
  if (rules && checks.length === 0) {
    const lack = `neither the task nor ${PROJECT_FILE} on ${staged.branch} has "verify"`;
    const advice = 'Commit some checks there, or land it unchecked by --force.';
    if (!isForced) throw new AttemptFailure('no_checks', `Nothing landed, since ${lack}. ${advice}`);
    attempt.logbook.warn('no_checks', `It was forced, and ${lack}.`);
  }
  if (!rules) return withoutRepeats(suites);
  const own = await ownRulesOf(staged, commit);
  const isSetUpAlike = isDeepStrictEqual([own.setup, own.env], [rules.setup, rules.env]);
  return isSetUpAlike || own.verify.length === 0 ? withoutRepeats([...suites, own]) : [...withoutRepeats(suites), own];
}
