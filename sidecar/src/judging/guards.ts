// The checks that Muster makes itself. They compare trees, so it makes no difference what the agent has committed.
import type { CheckResult } from '../../../shared/src/result.js';
import { shellQuote } from '../../../shared/src/shell.js';
import type { TaskInput } from '../../../shared/src/task-spec.js';
import { callBounded } from '../workspace/bounded-call.js';
import { type Git, shown } from '../workspace/git.js';
import { filesWithMarkers, OWN_MARKER } from '../workspace/merging.js';
import type { Snapshot } from '../workspace/snapshot.js';
import { type Difference, diffEntries, isAbsent } from '../workspace/trees.js';

const MATCHER = new URL('./match-paths.js', import.meta.url).href;
const MATCH_LIMIT_MS = 10_000;
const PATHS_NAMED = 100;

export type Guard = 'must_change' | 'protect';
export type Judged = Pick<CheckResult, 'passed' | 'output'> & {
  /** What is wrong, briefly. */
  cause?: string[];
};

/** Each with the name that it has among the checks. */
export function guardsOf({ must_change, protect = [] }: TaskInput): { guard: Guard; command: string }[] {
  return [
    ...(must_change ? [{ guard: 'must_change' as const, command: 'must_change' }] : []),
    ...(protect.length > 0 ? [{ guard: 'protect' as const, command: `protect ${protect.join(' ')}` }] : []),
  ];
}

function match(name: string, globs: string[], paths: string[], signal: AbortSignal): Promise<string[]> {
  return callBounded({ module: MATCHER, name, args: [globs, paths] }, MATCH_LIMIT_MS, signal);
}

/** The globs that protect nothing in `commit`, as one with a typing error would. */
export async function findIdleGlobs(git: Git, commit: string, globs: string[], signal: AbortSignal): Promise<string[]> {
  const paths = await git.records('ls-tree', '-r', '-z', '--name-only', '--full-tree', commit);
  return match('idleGlobs', globs, paths.map(shown), signal);
}

async function judgeChange(git: Git, { start, agentTree }: Snapshot): Promise<Judged> {
  if ((await git.treeOf(start)) !== agentTree) return { passed: true, output: '' };
  const output = 'This task must change a file, and none has changed. Files that git ignores do not count.';
  return { passed: false, output, cause: ['no file was changed'] };
}

function verbOf({ was, now }: Difference): string {
  if (isAbsent(was)) return 'added';
  return isAbsent(now) ? 'deleted' : 'changed';
}

async function judgeProtection(git: Git, snapshot: Snapshot, signal: AbortSignal): Promise<Judged> {
  const { base, agentTree, asides, protect } = snapshot;
  const { globs, start } = protect ?? { globs: [], start: base };
  const verbs = new Map((await diffEntries(git, start, agentTree)).map((each) => [shown(each.path), verbOf(each)]));
  for (const { kind, name } of asides) if (kind === 'submodule') verbs.set(name, 'changed');
  // The agent is told to resolve the conflicts that it starts with.
  for (const path of start === base ? [] : await filesWithMarkers(git, start, [base], OWN_MARKER))
    verbs.delete(shown(path));
  const paths = verbs.size > 0 ? await match('matchPaths', globs, [...verbs.keys()], signal) : [];
  if (paths.length === 0) return { passed: true, output: '' };
  const cause = paths.map((path) => `${verbs.get(path)} ${path}`);
  const named = paths.slice(0, PATHS_NAMED);
  const old = named.filter((path) => verbs.get(path) !== 'added');
  const lines = [
    'These paths are protected, and must be as they were when the task began:',
    ...cause.slice(0, PATHS_NAMED).map((line) => `  ${line}`),
    paths.length > named.length && `  and ${paths.length - named.length} more`,
    old.length < named.length && 'Remove those that were added.',
    old.length > 0 && `To put the old ones back: git checkout ${start} -- ${old.map(shellQuote).join(' ')}`,
  ];
  return { passed: false, output: lines.filter(Boolean).join('\n'), cause };
}

export function judgeGuard(guard: Guard, git: Git, snapshot: Snapshot, signal: AbortSignal): Promise<Judged> {
  return guard === 'protect' ? judgeProtection(git, snapshot, signal) : judgeChange(git, snapshot);
}
