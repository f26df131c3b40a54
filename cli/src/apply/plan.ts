// Works out what applying a change would do. It writes only objects.
import { UserError } from '../../../shared/src/problem.js';
import { pathsOfRecord } from './applied.js';
import { type Change, Course, lineOfCommits, type Stage } from './change.js';
import { type Checkout, readCheckout } from './checkout.js';
import { ownCommit } from './commits.js';
import { doubtsAbout } from './doubts.js';
import { type Earlier, earlierIn, type Past, withLeftovers } from './earlier.js';
import { type Merged, mergeTrees } from './merge.js';
import type { GitPath, Repository } from './repository.js';

export interface Plan {
  change: Change;
  checkout: Checkout;
  /** The paths that the work changes on its way. */
  touched: Set<GitPath>;
  /** How far HEAD has the work already, and where the work ends. */
  reached: Stage;
  end: Stage;
  /** The user's files with the work merged in. */
  files: Merged;
  /** The tree of the work as far as the files had it. */
  from: string;
  /** For the user to hear. */
  doubts: string[];
}

export interface Stop {
  /** The first commit that conflicts, and those after it. */
  rest: string[];
  merged: Merged;
}

interface Replay {
  /** Each commit that has something to add, with the tree that it gives. */
  picks: Stage[];
  stopped?: Stop;
}

const COMMITS_SEARCHED = 1_000;

/** A shallow clone may lack the commit that joins them. */
async function requireRelated(repository: Repository, head: string, base: string): Promise<void> {
  if (await repository.ask('merge-base', head, base)) return;
  if ((await repository.run(['rev-parse', '--is-shallow-repository'])) === 'true') return;
  throw new UserError('this checkout shares no history with the work; --worktree DIR opens the work beside it');
}

/** All of the work after `from`, as one commit. */
async function squash({ repository }: Checkout, { summary }: Change, from: Stage, end: Stage): Promise<Stage> {
  return { tree: end.tree, commit: await ownCommit(repository, end.tree, [from.commit], summary) };
}

/** What was merged, or picked with a conflict, may read otherwise in HEAD than in the work. The history tells. */
async function reachedByHistory(checkout: Checkout, change: Change, course: Course): Promise<Stage> {
  const { repository, head, committed } = checkout;
  const search = ['--format=%B', '--fixed-strings', '--grep=(cherry picked from', `--max-count=${COMMITS_SEARCHED}`];
  const picked = await repository.run(['rev-list', ...search, head, `^${change.base}`, '--']);
  const reached = await course.reachedBy(committed, await course.lastKnown(head, picked));
  for (const from of picked ? new Set([course.base, reached]) : []) {
    if (picked.includes((await squash(checkout, change, from, course.end)).commit)) return course.end;
  }
  return reached;
}

/** The history still names work that was reverted, so a record comes first. With no `past`, only content counts. */
async function reachedByHead(checkout: Checkout, change: Change, course: Course, past?: Past): Promise<Stage> {
  const earlier = past && (await earlierIn(checkout, 'committed', change, past));
  if (earlier && !earlier.stage && earlier.none.length === 0) return reachedByHistory(checkout, change, course);
  return course.reachedBy(checkout.committed, earlier?.stage ?? course.base);
}

/** `reached` is how far HEAD has the work. The files may be further on. */
async function mergeIntoFiles(
  checkout: Checkout,
  change: Change,
  course: Course,
  reached: Stage,
  earlier: Earlier,
): Promise<Pick<Plan, 'files' | 'from'>> {
  const { repository, files, committed } = checkout;
  const mergeFrom = async ({ tree }: Stage): Promise<Pick<Plan, 'files' | 'from'>> => {
    const base = await withLeftovers(repository, tree, earlier);
    const merged = await mergeTrees(repository, { base, ours: files, theirs: course.end.tree }, change.label);
    return { files: merged, from: base };
  };
  if (earlier.stage) return mergeFrom(await course.reachedBy(files, earlier.stage));
  if (files === committed) return mergeFrom(reached);
  const merged = await mergeFrom(await course.reachedBy(files, reached));
  if (reached === course.base) return merged;
  // HEAD also seems to have work that only takes out what was never committed: local changes, or an earlier step.
  const byContent = await course.reachedBy(files, course.base);
  if (byContent.tree === course.base.tree && !change.isOnLocalChanges) return merged;
  const other = await mergeFrom(byContent);
  return other.files.conflicts.length <= merged.files.conflicts.length ? other : merged;
}

/** With no `past`, all of the work is merged, whatever was applied before. */
export async function makePlan(repository: Repository, change: Change, past?: Past): Promise<Plan> {
  const course = await Course.of(repository, change);
  const touched = await course.touched();
  for (const record of past?.records ?? [])
    for (const path of await pathsOfRecord(repository, record)) touched.add(path);
  const checkout = await readCheckout(repository, touched);
  await requireRelated(repository, checkout.head, change.base);
  const reached = await reachedByHead(checkout, change, course, past);
  const earlier = past ? await earlierIn(checkout, 'files', change, past) : { found: [], unclear: [], none: [] };
  const merged = await mergeIntoFiles(checkout, change, course, reached, earlier);
  const doubts = past ? await doubtsAbout(checkout, change, earlier, merged.from) : [];
  return { change, checkout, touched, reached, end: course.end, ...merged, doubts };
}

async function replay({ checkout, reached }: Plan, commits: readonly Stage[]): Promise<Replay> {
  const picks: Stage[] = [];
  const steps = commits
    .map(({ commit, tree }, index) => ({ commit, base: (commits[index - 1] ?? reached).tree, theirs: tree }))
    .filter(({ base, theirs }) => base !== theirs);
  for (const [index, { commit, base, theirs }] of steps.entries()) {
    const ours = picks.at(-1)?.tree ?? checkout.committed;
    const merged = await mergeTrees(checkout.repository, { base, ours, theirs });
    if (merged.conflicts.length > 0) {
      return { picks, stopped: { rest: steps.slice(index).map((step) => step.commit), merged } };
    }
    if (merged.tree !== ours) picks.push({ commit, tree: merged.tree });
  }
  return { picks };
}

/** The agent's commits on HEAD. One takes their place if they are no line, or do what their sum does not. */
export async function planCommits(plan: Plan): Promise<Replay> {
  const { checkout, change, reached, end } = plan;
  const line = await lineOfCommits(checkout.repository, reached.commit, end.commit);
  const oneByOne = line && (await replay(plan, line));
  const asOne = await replay(plan, [await squash(checkout, change, reached, end)]);
  if (!oneByOne) return asOne;
  const endsAlike = !oneByOne.stopped && oneByOne.picks.at(-1)?.tree === asOne.picks.at(-1)?.tree;
  return endsAlike || asOne.stopped ? oneByOne : asOne;
}
