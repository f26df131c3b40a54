// Makes an attempt's checkout: the task's ref, or the earlier work that the hub chose, merged.

import type { Aside } from '../../../shared/src/checkpoint.js';
import { LIMITS } from '../../../shared/src/limits.js';
import { withoutLogin } from '../../../shared/src/repository.js';
import { taskBranch } from '../../../shared/src/task-rules.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { Logbook } from '../attempt/logbook.js';
import type { AttemptFolder } from '../execution/attempt-folder.js';
import { removeTree } from '../execution/clean-up.js';
import { type Bases, type Footing, findBases } from './bases.js';
import { Clone, refuseOptions } from './checkout.js';
import { type Checkout, gitIn, type Workspace } from './checkout-state.js';
import {
  DoesNotApply,
  describeSource,
  type EarlierWork,
  type Imported,
  importWork,
  restoreAsides,
} from './earlier-work.js';
import { type GitAccess, shown } from './git.js';
import { enableLfs, tracksLfs, unpackLfs } from './lfs.js';
import { pullAllowedLfs } from './lfs-servers.js';
import { importLocalChanges, mergeLocalChanges, requireBase, type SentChanges } from './local-changes.js';
import { filesWithMarkers, type Merged, Merger } from './merging.js';
import { Mirror, type Shelf } from './mirror.js';
import { locateRepo } from './source-repository.js';
import { addSubmodules } from './submodules.js';
import { findStarts } from './task-start.js';

export interface StartRequest {
  workspace: Workspace;
  taskId: string;
  folder: AttemptFolder;
  sources: readonly EarlierWork[];
  /** Absent if the task has none, or if they are in the work of a source. */
  localChanges?: SentChanges;
  /** The first source is an earlier attempt of this task, or the task that it follows. */
  continues?: 'interrupted' | 'follow_up';
  /** The task follows or starts from another. */
  buildsOnOthers: boolean;
  ontoRef: boolean;
  protect?: string[];
  /** Whether `defaultTip` is wanted, whatever the task's ref. */
  findsDefaultTip?: boolean;
}

export interface Started {
  checkout: Checkout;
  /** The sources whose changes are in the checkout. */
  built: EarlierWork[];
  /** The stashes, branches and the like that were put back. */
  restored: Aside[];
  /** Muster's merge has conflicts of its own, and not only ones that earlier work left. */
  hasNewConflicts: boolean;
}

const MOST_BRANCHES = 5_000;

export class StartingPoint {
  /** The tip of the repository's default branch, once `make` has found it. */
  defaultTip?: string;
  private readonly repo: string;
  private readonly mirror: Mirror;
  private readonly clone: Clone;

  constructor(
    private readonly access: GitAccess,
    private readonly host: Shelf & { startFolder: string },
    private readonly logbook: Pick<Logbook, 'say' | 'warn'>,
    private readonly request: StartRequest,
  ) {
    refuseOptions(request.workspace);
    this.repo = locateRepo(request.workspace.repo, host.startFolder);
    access.gate?.require(this.repo, 'The repository');
    this.mirror = new Mirror(access, host, this.repo);
    this.clone = new Clone(access, host.clock, request.folder.checkout, this.repo);
  }

  make(): Promise<Started> {
    return this.mirror.mending(this.logbook, async () => {
      await removeTree(this.clone.folder);
      const { workspace, sources, ontoRef, localChanges, findsDefaultTip } = this.request;
      const bases = await this.mirror.use(findsDefaultTip ? 'HEAD' : (workspace.ref ?? 'HEAD'), async () => {
        if (findsDefaultTip) this.defaultTip = await this.mirror.find('HEAD');
        const found = await findBases(this.mirror, workspace, sources, ontoRef);
        if (localChanges) await requireBase(this.mirror, localChanges);
        await this.clone.makeFrom(this.mirror);
        return found;
      });
      const { branches } = this.mirror;
      return this.fill(bases, await this.importAll(bases), branches.length <= MOST_BRANCHES ? branches : undefined);
    });
  }

  private warnOfReplacement(source: EarlierWork, { replacement }: Footing): void {
    if (!replacement || !source.base_commit) return;
    const gone = `The repository's history lacks ${source.base_commit.slice(0, 12)}, on which ${describeSource(source)}, built`;
    const fetch = source.checkpoint
      ? ` "muster fetch ${source.task_id} --generation ${source.generation}" gets its commits.`
      : '';
    this.logbook.warn('base_replaced', `${gone}. Its changes were applied to ${replacement.ref} instead.${fetch}`);
  }

  private async importAll({ ofSources }: Bases): Promise<(Imported & Footing)[]> {
    const { sources, continues, folder } = this.request;
    const imported: (Imported & Footing)[] = [];
    for (const [index, source] of sources.entries()) {
      const role = index === 0 ? continues : undefined;
      if (!source.has_patch) {
        const message = `The hub has no patch of ${describeSource(source)}.`;
        if (!role && source.base_commit) throw new AttemptFailure('invalid_task', message);
        if (source.base_commit) this.logbook.warn('patch_not_applied', message);
        continue;
      }
      try {
        const footing = ofSources[index] as Footing;
        imported.push({ ...footing, ...(await importWork(this.clone, folder, source, footing.base)) });
        this.warnOfReplacement(source, footing);
      } catch (error) {
        if (!(error instanceof DoesNotApply)) throw error;
        const message = `The changes of ${describeSource(source)}, do not apply: ${error.message}`;
        // A task that builds on another makes no sense without its changes. A retry can start again.
        if (role !== 'interrupted' || this.request.buildsOnOthers) throw new AttemptFailure('invalid_task', message);
        this.logbook.warn('patch_not_applied', message);
        this.logbook.say(`${message}\nThis attempt starts without them.`);
      }
    }
    return imported;
  }

  private async fill(
    { ofSources, tip }: Bases,
    imported: readonly (Imported & Footing)[],
    branches: string[] | undefined,
  ): Promise<Started> {
    const { clone, access, host, repo } = this;
    const { workspace, taskId, continues, ontoRef, sources, buildsOnOthers, protect = [] } = this.request;
    const { git } = clone;
    const { localChanges, folder } = this.request;
    const sent = localChanges && (await importLocalChanges(clone, folder, localChanges));
    const ofWork = imported.length > 0 ? imported : ofSources.slice(0, 1);
    const footings: readonly Footing[] = sent ? [sent] : ofWork;
    const anchors = ontoRef ? [] : footings.map((each) => each.replacement?.tip ?? each.base);
    const [base = tip as string] = await git.independent(anchors);
    const continued = continues && imported[0]?.source === sources[0] ? imported[0] : undefined;
    const own = continues === 'interrupted' ? continued : undefined;
    const local = await mergeLocalChanges(clone, base, { own: sent, imported }, this.logbook);
    const others = imported.filter(({ source }) => source.task_id !== localChanges?.holds_work_of);
    // Setup runs again, and might stumble over its own files, or write them twice.
    const pieces = own ? [{ ...own, commit: own.work?.before_setup ?? own.commit }] : others;
    const merged = await this.mergeWork(base, local?.commit, pieces);
    const ownBranch = taskBranch(taskId);
    const branch = own?.work?.branch ?? ownBranch;
    await clone.switchTo(merged.commit, branch);
    const usesLfs = await this.fetchLfs(merged.commit, imported);
    if (workspace.submodules) await addSubmodules(access, clone.folder, repo);
    // What the agent had not committed is uncommitted again.
    const head = own?.base === base ? (own.work?.head ?? base) : merged.commit;
    if (head !== merged.commit) await git.run('reset', '--quiet', '--soft', head);
    const asides = continued?.work?.asides ?? [];
    const carried = await restoreAsides(access, clone, asides, branch);
    // The commits that Muster passed through on its way here would look like work that the agent left behind.
    if (pieces.length > 0 || local) await git.run('reflog', 'expire', '--expire=all', 'HEAD');
    this.logbook.say(`Checked out ${withoutLogin(repo)} at ${base.slice(0, 12)}.`);
    const starts = await findStarts(git, folder.file('earlier.index'), {
      merged: { commit: merged.commit, base },
      own,
      followed: imported.length === 1 && !sent ? continued : undefined,
      protect,
    });
    const checkout: Checkout = {
      ...{ folder: clone.folder, repo, branch: ownBranch, branches, madeAt: host.clock.now(), usesLfs, carried },
      ref: workspace.ref ?? imported[0]?.work?.ref ?? null,
      startBase: base,
      startHead: head,
      ...starts,
      local,
      inherits: buildsOnOthers && head !== (local?.commit ?? base),
      conflict: await this.conflictOf(merged, imported, own),
      asidesAtStart: own ? 0 : asides.length,
      tools: { written: [], spans: [] },
      last: { base, head, commit: merged.commit, asides },
    };
    return {
      checkout,
      built: others
        .filter((each) => each.commit !== (each.work?.local?.commit ?? each.base))
        .map(({ source }) => source),
      restored: asides.filter((aside) => !carried.includes(aside)),
      hasNewConflicts: merged.conflicts.length > 0,
    };
  }

  /** Of work that started from other local changes than `local`, only the agents' part comes along. */
  private mergeWork(base: string, local: string | undefined, pieces: readonly Imported[]): Promise<Merged> {
    const merger = new Merger(this.clone);
    // The agent may have rewritten the commits of the local changes, which would then conflict with themselves.
    if (local && pieces.length === 1 && pieces[0]?.work?.local?.commit === local) return merger.merge(base, pieces);
    const changes = pieces.map(({ commit, base, work }) => ({ commit, base: work?.local?.commit ?? base }));
    return merger.merge(local ?? base, changes);
  }

  /** Markers pass from task to task. A conflict without any has been warned of, and passes only within its task. */
  private async conflictOf(
    { commit, conflicts }: Merged,
    imported: readonly Imported[],
    own: Imported | undefined,
  ): Promise<Checkout['conflict']> {
    const { git } = this.clone;
    const inherited = imported.flatMap(({ work }) => (work?.conflict?.paths.length ? work.conflict : []));
    const isNew = conflicts.length > 0;
    const marked = isNew ? await filesWithMarkers(git, commit, await git.lines('rev-parse', `${commit}^@`)) : [];
    const named = (paths: string[]): string[] => [...new Set(paths)].slice(0, LIMITS.conflictsNamed);
    const paths = named([...marked.map(shown), ...inherited.flatMap((each) => each.paths)]);
    const unmarked = named([
      ...conflicts.filter((path) => !marked.includes(path)).map(shown),
      ...(own?.work?.conflict?.unmarked ?? []),
    ]);
    if (paths.length + unmarked.length === 0) return undefined;
    return { commit: (!isNew && inherited[0]?.commit) || commit, paths, unmarked };
  }

  /** Returns whether the checkout uses Git LFS. */
  private async fetchLfs(commit: string, imported: readonly Imported[]): Promise<boolean> {
    const { git, folder } = this.clone;
    for (const content of imported.flatMap(({ work }) => work?.lfs ?? [])) {
      await unpackLfs(git, content, this.request.folder.file('earlier.index'));
    }
    if (!(await tracksLfs(git, commit))) return false;
    if (!(await enableLfs(git))) {
      const lack = `The repository uses Git LFS, which is not installed on ${this.access.sidecar}`;
      this.logbook.warn('lfs_missing', `${lack}. The checkout has pointers in place of those files.`);
      return false;
    }
    if (this.access.env.GIT_LFS_SKIP_SMUDGE) return true;
    await pullAllowedLfs(gitIn(this.access, folder), folder, this.repo, this.access.gate);
    return true;
  }
}
