// A task's work as commits in the clone, and how much of it the user has already.

import type { Authorship } from './commits.js';
import { mergeTrees } from './merge.js';
import type { GitPath, Repository } from './repository.js';
import { changedPaths } from './trees.js';

export interface Change {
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
const STAGES_TRIED = 30;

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

export class Course {
  private constructor(
    private readonly repository: Repository,
    readonly base: Stage,
    readonly end: Stage,
    /** After the base, oldest first. */
    private readonly stages: readonly Stage[],
  ) {}

  static async of(repository: Repository, { base, start, commit }: Change): Promise<Course> {
    const stage = async (id: string): Promise<Stage> => ({ commit: id, tree: await repository.treeOf(id) });
    const end = await stage(commit);
    const line = await lineOfCommits(repository, base, commit);
    const tried = line?.filter((each, index) => index >= line.length - STAGES_TRIED || each.commit === start);
    return new Course(repository, await stage(base), end, tried ?? [...(start ? [await stage(start)] : []), end]);
  }

  /** The paths that any stage changes. */
  async touched(): Promise<Set<GitPath>> {
    const paths = new Set<GitPath>();
    for (const { tree } of this.stages) {
      for (const path of await changedPaths(this.repository, this.base.tree, tree)) paths.add(path);
    }
    return paths;
  }

  /**
   * The last stage whose changes `ours` has, or else the base. A merge from there brings only the rest, so that a
   * follow-up does not conflict with the step that it corrects.
   */
  async reachedBy(ours: string, isKnown?: (commit: string) => Promise<boolean>): Promise<Stage> {
    const { repository, base } = this;
    const changedHere = await changedPaths(repository, base.tree, ours);
    if (changedHere.size === 0) return base;
    for (const stage of this.stages.toReversed()) {
      if (await isKnown?.(stage.commit)) return stage;
      const paths = [...(await changedPaths(repository, base.tree, stage.tree))];
      if (paths.length === 0 || !paths.every((path) => changedHere.has(path))) continue;
      const { tree, conflicts } = await mergeTrees(repository, { base: base.tree, ours, theirs: stage.tree });
      if (tree === ours && conflicts.length === 0) return stage;
    }
    return base;
  }
}
