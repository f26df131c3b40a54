// `muster land --pr`: the work goes to its branch as a task's push would take it there, and gets its pull request.
import type { LandSpec, Story } from '../../../shared/src/landing.js';
import type { AttemptContext } from '../../../shared/src/messages.js';
import type { AttemptReport } from '../../../shared/src/result.js';
import { taskBranch } from '../../../shared/src/task-rules.js';
import type { Attempt } from '../attempt/attempt.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import { NamedBranch } from '../publishing/named-branch.js';
import { destinationOf, requireForge, syncPullRequest } from '../publishing/pull-request.js';
import type { Resources } from '../steps/resources.js';
import type { Outgoing } from '../workspace/push.js';
import type { Staged } from './staging.js';

function outgoingOf({ clone: { git }, access, folder, remote, tip, base, from, commit, lfs }: Staged): Outgoing {
  const { masker, gate } = access;
  const scratch = (name: string): string => folder.file(name);
  return { git, online: git, repo: remote.repo, base, from, commit, lfs, masker, gate, trusted: tip, scratch };
}

/** It runs no checks: the pull request shows those of the work. */
export async function propose(
  { assignment, logbook, signal }: Attempt,
  { host, policies }: Resources,
  { task_id, generation, local_changes }: LandSpec,
  context: AttemptContext,
  staged: Staged,
): Promise<AttemptReport> {
  const { repo } = staged.remote;
  const story = context.story as Story;
  const [work] = context.dependencies;
  const branch = assignment.task.workspace?.branch ?? taskBranch(story.thread_id);
  policies.requirePush(repo, branch);
  const settings = requireForge(policies, repo, branch, host.name);
  const by = {
    attempt: { task_id, generation },
    story,
    sources: story.sources ?? [],
    now: host.clock.now(),
    withLocalChanges: local_changes,
  };
  const access = { settings, host, signal, say: (line: string) => logbook.say(line) };
  const aim = { repo, branch, story, base: staged.branch };
  const outgoing = { ...outgoingOf(staged), local: context.sources?.[0]?.checkpoint?.work?.local?.sent };
  const named = new NamedBranch(outgoing, branch, by, destinationOf(access, aim, true));
  logbook.say(`Pushing to ${branch}.`);
  const commit = await logbook.phase('push', () => named.push());
  if (commit === undefined)
    throw new AttemptFailure('landing_refused', 'The work changes no file, or has all been merged.');
  logbook.say(`Pushed to ${branch}.`);
  const outcome = { story, result: work?.result ?? {}, isPartial: work?.status === 'partial_pass' };
  const { url, sentence } = await syncPullRequest(
    access,
    { ...outcome, ...aim, commit, isAskedFor: true },
    logbook.masker,
  );
  logbook.say(sentence);
  return { outcome: 'completed', result: { output: sentence, branch, pull_request: url } };
}
