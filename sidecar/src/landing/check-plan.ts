// Which commands a landing runs. The branch's checks get nothing of the task's, whose setup or variables could make them pass.
import { isDeepStrictEqual } from 'node:util';
import { UserError } from '../../../shared/src/problem.js';
import type { TaskResult } from '../../../shared/src/result.js';
import { fullStep } from '../../../shared/src/setup-steps.js';
import { commandText } from '../../../shared/src/shell.js';
import { LANDING_RUNNER, PROJECT_FILE } from '../../../shared/src/statuses.js';
import type { Command } from '../../../shared/src/task-spec.js';
import type { Attempt } from '../attempt/attempt.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { RunnerSettings } from '../settings/runner-settings.js';
import { shortName } from '../steps/commands.js';
import { NO_RULES, readBranchRules, type Suite } from './branch-rules.js';
import type { Staged } from './staging.js';

/** A report may have cut a command to this length. */
const SHORTEST_CUT = 200;

export interface CheckPlan {
  /** Each runs in a checkout of its own. */
  suites: Suite[];
  /** What the tip itself must pass. */
  ofBranch: Suite;
  /** The task has setup or variables that the branch's checks do not get. */
  isTaskApart: boolean;
}

function besides(commands: readonly Command[], others: readonly Command[]): Command[] {
  const known = new Set(others.map(commandText));
  return commands.filter((command) => !known.has(commandText(command)));
}

const areSetUpAlike = (first: Suite, second: Suite): boolean =>
  isDeepStrictEqual([first.setup.map(commandText), first.env], [second.setup.map(commandText), second.env]);

/** Those that are set up alike become one. */
function joined(suites: readonly Suite[]): Suite[] {
  const distinct: Suite[] = [];
  for (const suite of suites.filter(({ verify }) => verify.length > 0)) {
    const twin = distinct.find((each) => areSetUpAlike(each, suite));
    if (twin) twin.verify = [...twin.verify, ...besides(suite.verify, twin.verify)];
    else distinct.push({ ...suite });
  }
  return distinct;
}

/** Nothing if they cannot be read, and the landing is forced. */
async function rulesOf({ assignment, logbook }: Attempt, { clone, tip, branch }: Staged): Promise<Suite | undefined> {
  try {
    return await readBranchRules(clone.git, tip);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    const fault = `The checks of ${branch} cannot be read: ${error.message}`;
    const advice = 'Mend that file, or land without them by --force.';
    if (!assignment.task.land?.force) throw new AttemptFailure('no_checks', `Nothing landed. ${fault}\n${advice}`);
    logbook.warn('no_checks', fault);
    return undefined;
  }
}

/** They become the branch's, so work that breaks them, or their file, would stop every later landing. */
function ownRulesOf({ clone }: Staged, commit: string): Promise<Suite> {
  return readBranchRules(clone.git, commit).catch((error: unknown) => {
    if (!(error instanceof UserError)) throw error;
    throw new AttemptFailure('checks_failed', `Nothing landed: the work breaks the file of checks. ${error.message}`);
  });
}

/** The work's runner may have had checks of its own, on a sidecar with other settings. */
function refuseLostChecks(planned: readonly string[], work: TaskResult | null | undefined, sidecar: string): void {
  const isPlanned = (command: string): boolean =>
    planned.some((text) => text.slice(0, Math.max(command.length, SHORTEST_CUT)) === command);
  const lost = work?.verification?.checks.find(({ guard, command }) => !guard && !isPlanned(command));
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
  { commit, runner, work }: { commit: string; runner: RunnerSettings; work: TaskResult | null | undefined },
): Promise<CheckPlan> {
  const { assignment, logbook } = attempt;
  const { land, setup = [], verify = [], env = {} } = assignment.task;
  const rules = await rulesOf(attempt, staged);
  const ofBranch = rules ?? NO_RULES;
  // The task took most of its checks from that file, whose setup may have changed since.
  const ownChecks = besides([...runner.verify, ...besides(verify, runner.verify)], ofBranch.verify);
  const ofTask: Suite = { setup: setup.map((step) => fullStep(step).run), verify: ownChecks, env };
  const required = [...ofBranch.verify, ...ownChecks].map((command) => logbook.masker.mask(commandText(command)));
  if (runner.name !== land?.runner && !land?.force) refuseLostChecks(required, work, staged.access.sidecar);
  if (rules && required.length === 0) {
    const lack = `neither the task nor ${PROJECT_FILE} on ${staged.branch} has "verify"`;
    const advice = 'Commit some checks there, or land it unchecked by --force.';
    if (!land?.force) throw new AttemptFailure('no_checks', `Nothing landed, since ${lack}. ${advice}`);
    logbook.warn('no_checks', `It was forced, and ${lack}.`);
  }
  const ofWork = rules ? await ownRulesOf(staged, commit) : NO_RULES;
  return { suites: joined([ofBranch, ofTask, ofWork]), ofBranch, isTaskApart: !areSetUpAlike(ofBranch, ofTask) };
}
