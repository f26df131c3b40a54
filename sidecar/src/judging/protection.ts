// The guard `protect`.
import { shellQuote } from '../../../shared/src/shell.js';
import { callBounded } from '../workspace/bounded-call.js';
import { type Git, type GitPath, onDisk, shown } from '../workspace/git.js';
import { filesWithMarkers, OWN_MARKER } from '../workspace/merging.js';
import type { Snapshot } from '../workspace/snapshot.js';
import { type Difference, diffEntries, isAbsent } from '../workspace/trees.js';
import { statsOf } from '../workspace/work-tree.js';
import type { Judged } from './guards.js';

const MATCHER = new URL('./match-paths.js', import.meta.url).href;
const MATCH_LIMIT_MS = 10_000;
const PATHS_NAMED = 100;

const ADVICE = {
  added: 'Remove those that were added.',
  hid: 'Bring back those that were hidden by a sparse checkout, or with git update-index --skip-worktree.',
  'edited the submodule': 'Undo your changes inside the submodule.',
};

interface Breach {
  path: string;
  verb: keyof typeof ADVICE | 'deleted' | 'changed';
  /** The commit that has it as it should be. */
  start: string;
}

function verbOf({ was, now }: Difference): Breach['verb'] {
  if (isAbsent(was)) return 'added';
  return isAbsent(now) ? 'deleted' : 'changed';
}

/** Files that are gone from the folder, while git has been told to act as if they were there. */
export async function findHidden(agent: Git, folder: string): Promise<GitPath[]> {
  const { stdout } = await agent.try('ls-files', '-t', '-z');
  const skipped = stdout
    .toString('latin1')
    .split('\0')
    .filter((record) => record.startsWith('S '));
  return skipped.map((record) => record.slice(2)).filter((path) => !statsOf(onDisk(folder, path)));
}

function describe(breaches: readonly Breach[]): Judged {
  const cause = breaches.map(({ verb, path }) => `${verb} ${path}`);
  const named = breaches.slice(0, PATHS_NAMED);
  const old = named.filter(({ verb }) => verb === 'deleted' || verb === 'changed');
  const commands = [...new Set(old.map(({ start }) => start))].map((start) => {
    const paths = old.filter((each) => each.start === start).map(({ path }) => shellQuote(path));
    return `git --literal-pathspecs checkout ${start} -- ${paths.join(' ')}`;
  });
  const lines = [
    'These paths are protected, and must be as they were when the task began:',
    ...cause.slice(0, PATHS_NAMED).map((line) => `  ${line}`),
    breaches.length > named.length && `  and ${breaches.length - named.length} more`,
    ...Object.entries(ADVICE).map(([verb, advice]) => named.some((each) => each.verb === verb) && advice),
    commands.length > 0 && `To put the old ones back: ${commands.join(' && ')}`,
  ];
  return { passed: false, output: lines.filter(Boolean).join('\n'), cause };
}

export class Protection {
  constructor(
    private readonly globs: string[],
    private readonly signal: AbortSignal,
  ) {}

  /** The globs that protect nothing in `commit`, as one with a typing error would. */
  async idleGlobs(git: Git, commit: string): Promise<string[]> {
    const paths = await git.records('ls-tree', '-r', '-z', '--name-only', '--full-tree', commit);
    return this.call('idleGlobs', this.globs, paths.map(shown));
  }

  async covered<T extends { path: string }>(files: readonly T[], globs: string[] = this.globs): Promise<T[]> {
    const matched = new Set(
      files.length > 0
        ? await this.call(
            'matchPaths',
            globs,
            files.map(({ path }) => path),
          )
        : [],
    );
    return files.filter(({ path }) => matched.has(path));
  }

  async judge(git: Git, snapshot: Snapshot, hidden: readonly GitPath[]): Promise<Judged> {
    const { start, asides, protect } = snapshot;
    let changed = await this.changedSince(git, start, snapshot);
    if (protect && protect.start !== start) {
      // The globs that a follow-up inherits are judged against the earlier task's start.
      const inherited = new Set(await this.covered(changed, protect.globs));
      const earlier = await this.covered(await this.changedSince(git, protect.start, snapshot), protect.globs);
      changed = [...earlier, ...changed.filter((each) => !inherited.has(each))];
    }
    const submodules = asides.filter(({ kind }) => kind === 'submodule');
    const breaches = await this.covered<Breach>([
      ...changed,
      ...hidden.map((path) => ({ path: shown(path), verb: 'hid' as const, start })),
      ...submodules.map(({ name }) => ({ path: name, verb: 'edited the submodule' as const, start })),
    ]);
    return breaches.length > 0 ? describe(breaches) : { passed: true, output: '' };
  }

  private async changedSince(git: Git, start: string, { base, agentTree }: Snapshot): Promise<Breach[]> {
    // The agent is told to resolve the conflicts that it starts with.
    const conflicts = new Set(start === base ? [] : await filesWithMarkers(git, start, [base], OWN_MARKER));
    const differences = (await diffEntries(git, start, agentTree)).filter(({ path }) => !conflicts.has(path));
    return differences.map((each) => ({ path: shown(each.path), verb: verbOf(each), start }));
  }

  private call(name: string, globs: string[], paths: string[]): Promise<string[]> {
    return callBounded({ module: MATCHER, name, args: [globs, paths] }, MATCH_LIMIT_MS, this.signal);
  }
}
