// The step that gives an attempt its checkout, and says what a runner must know of it.

import { workSources } from '../../../shared/src/chains.js';
import { LIMITS } from '../../../shared/src/limits.js';
import type { AttemptContext, Source } from '../../../shared/src/messages.js';
import { UNDELIVERED } from '../../../shared/src/result.js';
import type { Attempt } from '../attempt/attempt.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import { type AttemptFolder, removeOldCheckouts } from '../execution/attempt-folder.js';
import type { Checkout, Workspace } from '../workspace/checkout-state.js';
import { separateHistory, unconfined } from '../workspace/confinement.js';
import { describeSource, type EarlierWork } from '../workspace/earlier-work.js';
import type { GitAccess } from '../workspace/git.js';
import type { SentChanges } from '../workspace/local-changes.js';
import { removeUnusedMirrors } from '../workspace/mirror.js';
import { type Started, StartingPoint } from '../workspace/starting-point.js';
import type { Resources } from './resources.js';
import { describeAside, some } from './work-warnings.js';
import type { WorkingFolder } from './working-folder.js';

interface Request {
  workspace: Workspace;
  context: AttemptContext | undefined;
  folder: AttemptFolder;
  access: GitAccess;
  /** The runner can be asked to resolve a conflict. */
  takesPrompts: boolean;
  hasCachedSetup: boolean;
}

function earlierWork(
  { assignment, signal }: Attempt,
  { hub }: Resources,
  context: AttemptContext | undefined,
): EarlierWork[] {
  if (context?.sources) {
    return context.sources.map((source, index) => ({
      ...source,
      download: (part, file) => hub.downloadPart(assignment, index, part, file, signal),
    }));
  }
  // A hub of the first release has one patch at most.
  if (!context?.previous) return [];
  const source: Source = { ...context.previous, name: null, checkpoint: null };
  return [{ ...source, download: (_part, file) => hub.downloadPatch(assignment, file, signal) }];
}

/** The task's own, unless the earlier work started from them already. */
function localChangesToMerge(
  { assignment, signal }: Attempt,
  { hub }: Resources,
  sources: readonly Source[],
): SentChanges | undefined {
  const sent = assignment.task.local_changes;
  if (!sent || sources.some(({ checkpoint }) => checkpoint?.work?.local?.sent === sent.commit)) return undefined;
  return { ...sent, download: (file) => hub.downloadLocalChanges(assignment, file, signal) };
}

const conflictsIn = ({ conflict }: Checkout): string[] => [...(conflict?.paths ?? []), ...(conflict?.unmarked ?? [])];

/** The tasks among `sources` that could not deliver all of their work. */
function incompleteSources(sources: readonly Source[], context: AttemptContext | undefined): Source[] {
  const incomplete = context?.dependencies.filter(({ result }) =>
    result?.warnings.some(({ code }) => UNDELIVERED.includes(code)),
  );
  return sources.filter(({ task_id }) => incomplete?.some(({ id }) => id === task_id));
}

/** Green checks on half of a job must not pass for the job. */
function unfinishedSource(sources: readonly Source[], context: AttemptContext | undefined): Source | undefined {
  const stopped = context?.dependencies.filter(({ status }) => status !== 'completed' && status !== 'partial_pass');
  return sources.find(({ task_id }) => stopped?.some(({ id }) => id === task_id));
}

function notesOn({ checkout, built, restored }: Started, taskId: string): string[] {
  const others = built
    .filter(({ task_id }) => task_id !== taskId)
    .map(({ name, task_id }) => JSON.stringify(name ?? task_id));
  const conflicts = conflictsIn(checkout);
  const notes = [
    others.length > 0 &&
      `The work of ${some(others)} is committed in the working folder; \`git diff ${checkout.local?.commit ?? checkout.startBase}\` shows it.`,
    restored.length > 0 && `Git has these again, apart from HEAD: ${some(restored.map(describeAside))}.`,
    conflicts.length > 0 &&
      `Merging the earlier work gave conflicts in: ${some(conflicts, LIMITS.conflictsNamed)}. Resolve them first, so that what each side meant is kept and no conflict marker remains. Only edit the files; the merge is concluded for you.`,
  ];
  return notes.filter((note) => typeof note === 'string');
}

/** Earlier work counts even if it changed no file, since an agent's session comes with it. */
function whyUntrusted(checkout: Checkout, sources: readonly Source[], defaultTip?: string): string | undefined {
  if (sources.length > 0) return 'this attempt starts from earlier work';
  if (checkout.local) return 'the checkout has local changes';
  return checkout.startHead === defaultTip
    ? undefined
    : "the checkout is not at the tip of the repository's default branch";
}

export async function checkOut(
  attempt: Attempt,
  resources: Resources,
  request: Request,
): Promise<[Checkout, WorkingFolder]> {
  const { assignment, logbook, signal } = attempt;
  const { host } = resources;
  const { workspace, context, folder, access, takesPrompts } = request;
  await removeOldCheckouts(host.dataDir, host.clock.now());
  await removeUnusedMirrors(host, signal);
  const sources = earlierWork(attempt, resources, context);
  const localChanges = localChangesToMerge(attempt, resources, sources);
  const isOnlySource = localChanges !== undefined && sources.length === 0;
  const startingPoint = new StartingPoint(unconfined(access), host, logbook, {
    ...{ workspace, folder, sources, localChanges },
    taskId: assignment.task_id,
    continues: context?.previous?.kind,
    buildsOnOthers: workSources(assignment.task).length > 0,
    protect: assignment.task.protect,
    ontoRef: context?.onto_ref === true || (isOnlySource && workspace.ref !== undefined),
    findsDefaultTip: request.hasCachedSetup,
  });
  const started = await startingPoint.make();
  const { checkout, built, hasNewConflicts } = started;
  if (access.sandbox) await separateHistory(checkout.folder, access.sandbox().part('objects'));
  if (checkout.local) logbook.say("The checkout has the user's local changes, which the patch leaves out.");
  else if (assignment.task.local_changes) {
    logbook.warn(
      'start_incomplete',
      "The user's local changes are missing, since only the earlier patch could be used.",
    );
  }
  for (const source of built) logbook.say(`Carrying on from the changes of ${describeSource(source)}.`);
  for (const source of incompleteSources(sources, context)) {
    logbook.warn(
      'start_incomplete',
      `This task started from only a part of the work of ${describeSource(source)}. That task's warnings say where the rest is.`,
    );
  }
  const unfinished = assignment.task.catch_up ? unfinishedSource(built, context) : undefined;
  if (unfinished) logbook.warn('start_incomplete', `The work of ${describeSource(unfinished)}, was never finished.`);
  if (hasNewConflicts && !takesPrompts) {
    const paths = some(conflictsIn(checkout));
    throw new AttemptFailure(
      'merge_conflict',
      `The work that this task starts from conflicts in ${paths}. A command cannot resolve that; give the merge to an agent.`,
    );
  }
  const hasEarlierChanges = Boolean(context?.previous) && built[0] !== undefined && built[0] === sources[0];
  return [
    checkout,
    {
      path: checkout.folder,
      kind: 'checkout',
      hasEarlierChanges,
      hasConflicts: checkout.conflict !== undefined,
      origin: { repo: checkout.repo, whyUntrusted: whyUntrusted(checkout, sources, startingPoint.defaultTip) },
      notes: notesOn(started, assignment.task_id),
    },
  ];
}
