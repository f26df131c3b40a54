// Makes an attempt's checkout: the task's ref, or the earlier work that the hub chose, merged.
import type { Aside } from '../../../shared/src/checkpoint.js';
import { LIMITS } from '../../../shared/src/limits.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { Logbook } from '../attempt/logbook.js';
import type { AttemptFolder } from '../execution/attempt-folder.js';
import { removeTree } from '../execution/clean-up.js';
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
import { type GitAccess, shown, withoutLogin } from './git.js';
import { enableLfs, pullLfs, tracksLfs, unpackLfs } from './lfs.js';
import { filesWithMarkers, type Merged, Merger } from './merging.js';
import { Mirror, type Shelf } from './mirror.js';
import { locateRepo } from './source-repository.js';

export interface StartRequest {
  workspace: Workspace;
  taskId: string;
  folder: AttemptFolder;
  sources: readonly EarlierWork[];
  /** The first source is an earlier attempt of this task, or the task that it follows. */
  continues?: 'interrupted' | 'follow_up';
  /** The task follows or starts from another. */
  buildsOnOthers: boolean;
  ontoRef: boolean;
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

/** Where each source goes, and the commit of the task's ref if that is needed. */
interface Bases {
  ofSources: string[];
  tip?: string;
  branches: string[];
}

const MOST_BRANCHES = 5_000;

export class StartingPoint {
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
    this.mirror = new Mirror(access, host, this.repo);
    this.clone = new Clone(access, host.clock, request.folder.checkout, this.repo);
  }

  make(): Promise<Started> {
    return this.mirror.mending(this.logbook, async () => {
      await removeTree(this.clone.folder);
      const bases = await this.mirror.use(async () => {
        const found = await this.findBases();
        await this.clone.makeFrom(this.mirror);
        return found;
      });
      return this.fill(bases, await this.importAll(bases));
    });
  }

  private async findBases(): Promise<Bases> {
    const { mirror } = this;
    const { workspace, sources, ontoRef } = this.request;
    const tip = await mirror.find(workspace.ref ?? 'HEAD');
    if (!tip && (ontoRef || sources.length === 0)) throw mirror.noSuchRef(workspace.ref);
    const ofSources: string[] = [];
    for (const source of sources) ofSources.push(await this.baseOf(source, tip));
    return {
      ofSources,
      tip,
      branches: [...(await mirror.refs()).keys()].filter((ref) => ref.startsWith('refs/heads/')),
    };
  }

  /** The source's own base, unless a force-push has taken that out of the repository. */
  private async baseOf(source: EarlierWork, ownTip: string | undefined): Promise<string> {
    const { mirror } = this;
    const { workspace, ontoRef } = this.request;
    const base = source.base_commit ? await mirror.find(source.base_commit) : undefined;
    const ref = source.checkpoint?.work?.ref ?? workspace.ref;
    const tip = (ref !== undefined && ref !== workspace.ref && (await mirror.find(ref))) || ownTip;
    // Work that is merged onto a ref needs its base only for that merge.
    if (base && (ontoRef || !tip || (await mirror.reaches(base, [tip])))) return base;
    if (!tip) throw mirror.noSuchRef(workspace.ref);
    if (source.base_commit && source.has_patch) {
      const gone = `The repository no longer has ${source.base_commit.slice(0, 12)}, on which ${describeSource(source)}, built`;
      const fetch = source.checkpoint
        ? ` "muster fetch ${source.task_id} --generation ${source.generation}" gets its commits.`
        : '';
      this.logbook.warn('base_replaced', `${gone}. Its patch is applied to ${ref ?? 'HEAD'} instead.${fetch}`);
    }
    return (ontoRef && ownTip) || tip;
  }

  private async importAll({ ofSources }: Bases): Promise<Imported[]> {
    const { sources, continues, folder } = this.request;
    const imported: Imported[] = [];
    for (const [index, source] of sources.entries()) {
      const role = index === 0 ? continues : undefined;
      if (!source.has_patch) {
        const message = `The hub has no patch of ${describeSource(source)}.`;
        if (!role && source.base_commit) throw new AttemptFailure('invalid_task', message);
        if (source.base_commit) this.logbook.warn('patch_not_applied', message);
        continue;
      }
      try {
        imported.push(await importWork(this.clone, folder, source, ofSources[index] as string));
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

  private async fill({ ofSources, tip, branches }: Bases, imported: readonly Imported[]): Promise<Started> {
    const { clone, access, host, repo } = this;
    const { workspace, taskId, continues, ontoRef, sources } = this.request;
    const { git } = clone;
    const bases = imported.length > 0 ? imported.map(({ base }) => base) : [ofSources[0] ?? (tip as string)];
    const [newestBase = ''] = await git.independent(bases);
    const onto = ontoRef ? tip : undefined;
    const base = onto ?? newestBase;
    const works = imported.map(({ commit }) => commit);
    const madeAt = host.clock.now();
    const merged =
      works.length > 0
        ? await new Merger(clone, madeAt).merge(works, newestBase, onto)
        : { commit: base, conflicts: [] };
    const continued = continues && imported[0]?.source === sources[0] ? imported[0] : undefined;
    const isOwn = continued !== undefined && continues === 'interrupted';
    const ownBranch = `muster/${taskId}`;
    const branch = (isOwn && continued.work?.branch) || ownBranch;
    await clone.switchTo(merged.commit, branch);
    const usesLfs = await this.fetchLfs(merged.commit, imported);
    if (workspace.submodules) await clone.addSubmodules();
    // What the agent had not committed is uncommitted again.
    const head = isOwn ? (continued.work?.head ?? base) : merged.commit;
    if (head !== merged.commit) await git.run('reset', '--quiet', '--soft', head);
    const asides = continued?.work?.asides ?? [];
    const carried = await restoreAsides(access, clone, asides, branch);
    // The commits that Muster passed through on its way here would look like work that the agent left behind.
    if (works.length > 1 || onto) await git.run('reflog', 'expire', '--expire=all', 'HEAD');
    this.logbook.say(`Checked out ${withoutLogin(repo)} at ${base.slice(0, 12)}.`);
    const checkout: Checkout = {
      ...{ folder: clone.folder, repo, branch: ownBranch, madeAt, usesLfs, carried },
      ref: workspace.ref ?? imported[0]?.work?.ref ?? null,
      startBase: base,
      branches: branches.length <= MOST_BRANCHES ? branches : undefined,
      startHead: head,
      conflict: await this.conflictOf(merged, imported),
      tools: { written: [], spans: [] },
      last: { base, head, commit: merged.commit, asides },
    };
    return {
      checkout,
      built: imported.filter((each) => each.commit !== each.base).map(({ source }) => source),
      restored: asides.filter((aside) => !carried.includes(aside)),
      hasNewConflicts: merged.conflicts.length > 0,
    };
  }

  private async conflictOf(
    { commit, conflicts }: Merged,
    imported: readonly Imported[],
  ): Promise<Checkout['conflict']> {
    const inherited = imported.flatMap(({ work }) => work?.conflict ?? []);
    const paths = [...new Set([...conflicts.map(shown), ...inherited.flatMap((each) => each.paths)])];
    if (paths.length === 0) return undefined;
    const named = paths.slice(0, LIMITS.conflictsNamed);
    if (conflicts.length === 0) return { commit: inherited[0]?.commit ?? commit, paths: named };
    const { git } = this.clone;
    const marked = new Set(await filesWithMarkers(git, commit, await git.lines('rev-parse', `${commit}^@`)));
    return {
      commit,
      paths: named,
      unmarked: conflicts.filter((path) => !marked.has(path)).slice(0, LIMITS.conflictsNamed),
    };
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
    if (!this.access.env.GIT_LFS_SKIP_SMUDGE) await pullLfs(gitIn(this.access, folder), this.repo);
    return true;
  }
}
