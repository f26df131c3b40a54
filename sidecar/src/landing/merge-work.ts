// Makes the one commit that would put the staged work on its branch.
import { LIMITS } from '../../../shared/src/limits.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import { some } from '../steps/work-warnings.js';
import { type Git, shown } from '../workspace/git.js';
import { Merger } from '../workspace/merging.js';
import type { Staged } from './staging.js';

/** Its value is `FROM..COMMIT`: the change that the landed commit stands for, by the work's own commits. */
export const WORK_TRAILER = 'Muster-Work';

const MOST_LANDINGS_READ = 2_000;
const LANDED_LINE = /^(\w+) ([0-9a-f]+)\.\.([0-9a-f]+)$/;

interface LandedWork {
  as: string;
  base: string;
  commit: string;
}

/** The parts of the work, or all of it, that have landed since its base. */
async function landedParts({ clone: { git }, tip, base, commit }: Staged): Promise<LandedWork[]> {
  const format = `--format=%H %(trailers:key=${WORK_TRAILER},valueonly,separator=%x2C)`;
  const search = [`--max-count=${MOST_LANDINGS_READ}`, `--grep=^${WORK_TRAILER}: `];
  const lines = await git.lines('rev-list', ...search, format, tip, `^${base}`, '--');
  const own = new Set(await git.lines('rev-list', commit, `^${base}`, '--'));
  const parts: LandedWork[] = [];
  for (const line of lines) {
    const [, as = '', from = '', part = ''] = LANDED_LINE.exec(line) ?? [];
    if (own.has(part) && (await git.isAncestor(from, part))) parts.push({ as, base: from, commit: part });
  }
  return parts;
}

/** A landed step has another commit on the branch than in the work, so git would merge it a second time. */
async function withoutLanded({ clone, from }: Staged, parts: readonly LandedWork[]): Promise<string> {
  if (parts.length === 0) return from;
  const { commit, conflicts } = await new Merger(clone).merge(from, parts);
  return conflicts.length === 0 ? commit : from;
}

/** The tree to land, or the commit of the branch that has the work already. Throws `merge_conflict`. */
export async function mergeWork(
  staged: Staged,
  say: (line: string) => void,
): Promise<{ tree: string } | { landedAs: string }> {
  const { clone, branch, tip } = staged;
  const { git } = clone;
  const parts = await landedParts(staged);
  const whole = parts.find(({ base, commit }) => commit === staged.commit && base === staged.from);
  if (whole) return { landedAs: whole.as };
  if (parts.length > 0)
    say(`Earlier steps have landed as ${some(parts.map(({ as }) => as.slice(0, 12)))}, so only the rest lands.`);
  const base = await withoutLanded(staged, parts);
  const change = await git.commit(await git.treeOf(staged.commit), [base], 'The work', await git.newestTime([base]));
  const { commit, conflicts } = await new Merger(clone).merge(tip, [{ commit: change, base }]);
  if (conflicts.length > 0) {
    const paths = some(conflicts.map(shown), LIMITS.conflictsNamed);
    throw new AttemptFailure('merge_conflict', `Nothing landed: the work conflicts with ${branch} in ${paths}.`);
  }
  const tree = await git.treeOf(commit);
  return tree === (await git.treeOf(tip)) ? { landedAs: tip } : { tree };
}

/** Under the name of the sidecar's user, if git has one for it. */
export async function commitOnTip(
  { clone, tip }: Staged,
  tree: string,
  message: string,
  time: number,
): Promise<string> {
  const setting = async (key: string): Promise<string> => (await clone.git.try('config', key)).stdout.toString().trim();
  const [name, email] = [await setting('user.name'), await setting('user.email')];
  const identity = {
    GIT_AUTHOR_NAME: name,
    GIT_COMMITTER_NAME: name,
    GIT_AUTHOR_EMAIL: email,
    GIT_COMMITTER_EMAIL: email,
  };
  const git: Git = name && email ? clone.git.with(identity) : clone.git;
  return git.commit(tree, [tip], message, time);
}
