// A task's work as commits in the clone, and how much of it the user has already.

import { BUNDLE_REFS } from '../../../shared/src/checkpoint.js';
import type { Authorship } from './commits.js';
import { mergeTrees } from './merge.js';
import type { GitPath, Repository } from './repository.js';
import { changedPaths } from './trees.js';

export interface Change {
  taskId: string;
  /** The task's changes are those from `base` to `commit`, which need not descend from it. */
  base: string;
  commit: string;
  /** The work of earlier tasks, if this one builds on any. */
  start?: string;
  /** `base` holds edits that the user may not have committed. */
  isOnLocalChanges: boolean;
  /** Names the work in markers and in the reflog. */
  label: string;
  /** For one commit that holds all of it. */
  summary: Authorship;
}

/** A state that the work went through. */
export interface Stage {
  commit: string;
  tree: string;
}

const MOST_COMMITS = 200;

/** The commits that lead from `from` to `to`, oldest first. Nothing unless they are one line with no merge. */
export async function lineOfCommits(repository: Repository, from: string, to: string): Promise<Stage[] | undefined> {
  const options = ['--topo-order', `--max-count=${MOST_COMMITS}`, '--format=%H %T %P'];
  const lines = (await repository.run(['rev-list', ...options, to, `^${from}`, '--'])).split('\n');
  const stages: Stage[] = [];
  let expected = to;
  for (const line of lines.filter((each) => each && !each.startsWith('commit '))) {
    const [commit = '', tree = '', parent = '', ...others] = line.split(' ');
    if (commit !== expected || others.length > 0) return undefined;
    stages.unshift({ commit, tree });
    expected = parent;
  }
  return expected === from ? stages : undefined;
}

/** The states that the work went through. */
export class Course {
  private constructor(
    private readonly repository: Repository,
    readonly base: Stage,
    readonly end: Stage,
    /** After the base, oldest first. */
    private readonly stages: readonly Stage[],
    /** The commits at which a task ended, and which the user may therefore have applied. */
    private readonly results: ReadonlySet<string | undefined>,
  ) {}

  static async of(repository: Repository, { base, start, commit }: Change): Promise<Course> {
    const stage = async (id: string): Promise<Stage> => ({ commit: id, tree: await repository.treeOf(id) });
    const end = await stage(commit);
    const line = (await lineOfCommits(repository, base, commit)) ?? [end];
    const isStartApart = start !== undefined && !line.some((each) => each.commit === start);
    const stages = isStartApart ? [await stage(start), ...line] : line;
    const fetched = await repository.run(['for-each-ref', '--format=%(objectname)', `${BUNDLE_REFS}*/work`]);
    return new Course(repository, await stage(base), end, stages, new Set([start, commit, ...fetched.split('\n')]));
  }

  /** The paths that any stage changes. */
  async touched(): Promise<Set<GitPath>> {
    const paths = new Set<GitPath>();
    for (const { tree } of this.stages) {
      for (const path of await changedPaths(this.repository, this.base.tree, tree)) paths.add(path);
    }
    return paths;
  }

  /** The last stage that is in the history of `head`, or that `messages` name. Else the base. */
  async lastKnown(head: string, messages: string): Promise<Stage> {
    for (const stage of this.stages.toReversed()) {
      if (messages.includes(stage.commit)) return stage;
      if (!this.results.has(stage.commit)) continue;
      if ((await this.repository.ask('merge-base', '--is-ancestor', stage.commit, head)) !== undefined) return stage;
    }
    return this.base;
  }

  /**
   * The last result after `from` that the tree `ours` has, or else `from`. A merge from there brings only the rest, so
   * that a follow-up can correct or take back what an earlier step did.
   */
  async reachedBy(ours: string, from: Stage): Promise<Stage> {
    let reached = from;
    for (const stage of this.stages.slice(this.stages.findIndex(({ commit }) => commit === from.commit) + 1)) {
      if (!this.results.has(stage.commit)) continue;
      const differing = await changedPaths(this.repository, reached.tree, ours);
      const needed = [...(await changedPaths(this.repository, reached.tree, stage.tree))];
      // This spares most merges.
      if (!needed.every((path) => differing.has(path))) continue;
      const { tree, conflicts } = await mergeTrees(this.repository, { base: reached.tree, ours, theirs: stage.tree });
      if (tree === ours && conflicts.length === 0) reached = stage;
    }
    return reached;
  }
}
