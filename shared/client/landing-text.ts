// How the CLI, the report and the dashboard word a landing, and what they offer for one, so that they agree.
import type { Landed, LandInput } from '../src/landing.js';
import { isEnded } from '../src/statuses.js';
import type { Task } from '../src/task.js';
import { failureOf } from './result-text.js';

const COMMIT_CHARACTERS = 12;

/** Such as `as 3f2a9c01d4e7 on main`. */
export function landedText({ commit, branch }: Pick<Landed, 'commit' | 'branch'>): string {
  return `as ${commit.slice(0, COMMIT_CHARACTERS)} on ${branch}`;
}

/** What has become of a landing, said of its work. */
export function landingState(landing: Task): string {
  const { status, result, spec } = landing;
  if (!isEnded(status)) {
    if (spec.land?.pull_request) return 'waits for its pull request';
    return status === 'queued' ? 'waits to land' : 'is landing';
  }
  if (status === 'completed') {
    const { branch, commit } = result?.landing ?? {};
    if (branch && commit) return `landed ${landedText({ branch, commit })}`;
    return result?.pull_request ? `has the pull request ${result.pull_request}` : 'has nothing to land';
  }
  const cause = failureOf(landing)?.code ?? status;
  // The push may have arrived, and only a look at the remote can tell.
  if (cause === 'landing_unknown') return `may or may not have landed (${cause})`;
  return `${spec.land?.pull_request ? 'got no pull request' : 'did not land'} (${cause})`;
}

/** The branch that a landing is for, as far as is known. */
export function branchOf({ result, spec }: Task): string {
  return result?.landing?.branch ?? spec.land?.onto ?? spec.workspace?.ref ?? 'the default branch';
}

export function hasFailed({ status }: Task): boolean {
  return isEnded(status) && status !== 'completed';
}

/** Whether to offer a landing. The hub has more to check, and says why if it refuses. */
export function isLandable({ status, spec, result, landed }: Task): boolean {
  const undoesEarlierWork = Boolean(result?.own_changes?.files);
  const hasWork = spec.workspace !== undefined && !spec.land && (result?.changes?.files !== 0 || undoesEarlierWork);
  return hasWork && !landed && (status === 'completed' || status === 'partial_pass');
}

/** A command has no agent to give the work back to. */
export function isFixable({ spec }: Task): boolean {
  return spec.command === undefined;
}

export type Choices = Pick<LandInput, 'onto' | 'pull_request' | 'fix' | 'force' | 'local_changes'>;

export function choicesOf({ onto, pull_request, fix, force, local_changes }: Choices): Choices {
  return { onto, pull_request, fix, force, local_changes };
}

/** The option that answers the cause of a failed landing, if one does. */
export function remedyFor(landing: Task, work: Task): 'fix' | 'force' | undefined {
  const code = failureOf(landing)?.code;
  if (landing.spec.land?.pull_request) return undefined;
  if (code === 'no_checks' || code === 'undoes_landed') return 'force';
  return (code === 'merge_conflict' || code === 'checks_failed') && isFixable(work) ? 'fix' : undefined;
}

/** For another try: what was asked before, and the option that answers the failure. */
export function choicesAfter(landing: Task, work: Task): Choices {
  const remedy = remedyFor(landing, work);
  return { ...(landing.spec.land && choicesOf(landing.spec.land)), ...(remedy && { [remedy]: true }) };
}

/** A pull request runs no checks, so it goes with neither `fix` nor `force`. */
export function toggled(choices: Choices, name: Exclude<keyof Choices, 'onto'>): Choices {
  const next = { ...choices, [name]: !choices[name] || undefined };
  if (name === 'pull_request') return { ...next, fix: undefined, force: undefined };
  return name === 'local_changes' ? next : { ...next, pull_request: undefined };
}

/** The ids of the landings of those `tasks` that have not landed, unless they are among `tasks` themselves. */
export function unlistedLandings(tasks: readonly Task[]): string[] {
  const listed = new Set(tasks.map(({ id }) => id));
  return tasks.flatMap(({ landed, landing_id: id }) => (id && !landed && !listed.has(id) ? id : []));
}
