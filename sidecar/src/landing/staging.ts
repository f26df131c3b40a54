// Brings the accepted work and its branch into one clone, in which no command of the task ever runs.
import type { Source } from '../../../shared/src/messages.js';
import type { Attempt } from '../attempt/attempt.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { AttemptFolder } from '../execution/attempt-folder.js';
import { removeTree } from '../execution/clean-up.js';
import type { Resources } from '../steps/resources.js';
import { some } from '../steps/work-warnings.js';
import { findBases } from '../workspace/bases.js';
import { Clone } from '../workspace/checkout.js';
import { commitPatch, DoesNotApply, type EarlierWork, type Imported, importWork } from '../workspace/earlier-work.js';
import { type GitAccess, shown } from '../workspace/git.js';
import { lfsContentIn } from '../workspace/lfs.js';
import { diffEntries } from '../workspace/trees.js';
import type { Remote } from './remote.js';

export interface Staged {
  /** Git may use the sidecar's credentials here. */
  clone: Clone;
  /** With no sandbox. */
  access: GitAccess;
  /** For scratch files. */
  folder: AttemptFolder;
  remote: Remote;
  /** The branch that the work is for, and where it is now. */
  branch: string;
  tip: string;
  /** The commit of the repository that the work builds on. */
  base: string;
  /** The change is from the tree of `from` to that of `commit`. `from` is `base`, with any local changes that stay out. */
  from: string;
  commit: string;
  /** A commit whose files are the work's new Git LFS objects. */
  lfs: string | null;
}

export interface StagingRequest {
  attempt: Attempt;
  resources: Resources;
  access: GitAccess;
  folder: AttemptFolder;
  remote: Remote;
  source: Source;
  /** As for `Remote.findBranch`. */
  named: string | undefined;
  /** Told as soon as the branch is known. It may throw. */
  onBranch(branch: string): void;
}

const refused = (message: string): AttemptFailure => new AttemptFailure('landing_refused', message);

/** A person reviewed the patch, and the commits came beside it from a checkout that the agent could write. */
async function requireAsShown(
  clone: Clone,
  folder: AttemptFolder,
  { source, base, commit, work }: Imported,
): Promise<void> {
  if (!work) return;
  const asShown = await commitPatch(clone, folder, source, work.local?.commit ?? base).catch((error: unknown) => {
    throw error instanceof DoesNotApply
      ? refused(`The work's patch does not fit its commits: ${error.message}`)
      : error;
  });
  const differences = await diffEntries(clone.git, asShown, commit);
  // The patch has the content of a Git LFS file, and the commit its pointer.
  const contents = await lfsContentIn(
    clone.git,
    work.lfs,
    differences.map(({ now }) => now.id),
  );
  const unseen = differences.filter(({ was, now }) => was.mode !== now.mode || contents.get(now.id) !== was.id);
  if (unseen.length === 0) return;
  const paths = some(unseen.map(({ path }) => shown(path)));
  throw refused(`The work's commits differ from the patch that was reviewed, in ${paths}. Nothing was pushed.`);
}

async function importAccepted(clone: Clone, folder: AttemptFolder, work: EarlierWork, base: string): Promise<Imported> {
  const imported = await importWork(clone, folder, work, base).catch((error: unknown) => {
    if (!(error instanceof DoesNotApply)) throw error;
    throw new AttemptFailure(
      'merge_conflict',
      `The work's base is gone, and its patch does not apply: ${error.message}`,
    );
  });
  await requireAsShown(clone, folder, imported);
  return imported;
}

export function stage(request: StagingRequest): Promise<Staged> {
  const { attempt, resources, access, folder, remote, source } = request;
  const { assignment, signal, logbook } = attempt;
  const { mirror, repo } = remote;
  const clone = new Clone(access, resources.host.clock, folder.file('stage'), repo);
  const download: EarlierWork['download'] = (part, file) =>
    resources.hub.downloadPart(assignment, 0, part, file, signal);
  return mirror.mending(logbook, async () => {
    await removeTree(clone.folder);
    const { branch, tip, base } = await mirror.use(request.named ?? 'HEAD', async () => {
      const target = await remote.findBranch(request.named);
      request.onBranch(target.branch);
      const { ofSources } = await findBases(mirror, { repo, ref: target.branch }, [source], true);
      await clone.makeFrom(mirror);
      return { ...target, base: ofSources[0]?.base ?? target.tip };
    });
    const { commit, work } = await importAccepted(clone, folder, { ...source, download }, base);
    const saved = source.checkpoint?.work;
    const withLocal = assignment.task.land?.local_changes === true;
    if (!work && (saved?.lfs || (withLocal && saved?.local))) {
      throw refused("The work's commits cannot be used here, and its patch is not all of it. Follow it up with --ref.");
    }
    if (saved?.local && !withLocal) logbook.say("The user's local changes, which the work started from, are left out.");
    const from = withLocal ? base : (work?.local?.commit ?? base);
    return { clone, access, folder, remote, branch, tip, base, from, commit, lfs: work?.lfs ?? null };
  });
}
