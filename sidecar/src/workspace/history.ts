// What the agent has done in git: where HEAD is, what is under way, and which commits stand apart.

import { join } from 'node:path';
import type { Aside } from '../../../shared/src/checkpoint.js';
import { readSmallFile } from '../execution/small-file.js';
import type { Fence } from '../sandbox/fence.js';
import { type Git, linesIn } from './git.js';
import { stampOf } from './work-tree.js';

const REFLOG_ENTRIES = 10_000;
const STATE_FILE_BYTES = 64 * 1024;
const OBJECT_ID = /^[0-9a-f]{40,64}$/;
const LEFT_DETACHED = /^checkout: moving from ([0-9a-f]{40,64}) to /;
const MADE_HERE =
  /^(?:commit|cherry-pick|revert|am)\b|\((?:pick|continue|squash|fixup|reword|edit|merge)\):|: Merge made/;
const FETCHED = /^fetch\b/;
const REBASE_FOLDERS = ['rebase-merge', 'rebase-apply'];
/** One of these changes whenever HEAD moves or a stash is made or dropped. */
const MOVES = ['HEAD', 'logs/HEAD', 'logs/refs/stash', 'MERGE_HEAD', 'reftable/tables.list', ...REBASE_FOLDERS];
const OTHER_CHANGES = ['index', 'packed-refs', 'refs/heads', 'refs/tags', 'worktrees', 'info/exclude'];

export type SideCommit = Omit<Aside, 'ref'>;

export interface History {
  head?: string;
  branch?: string;
  /** The other parents of a merge that has not been committed. */
  merging: string[];
  /** Where the branch was before a rebase that has not ended. */
  rebasing?: string;
  /** Any of these may hold work that HEAD lacks. */
  sides: SideCommit[];
  /** The commits of its remote-tracking branches, and those that it fetched into others. */
  remote: string[];
  /** The commits that were made in this checkout, as far as its reflog tells. */
  made: Set<string>;
}

export const NO_HISTORY: History = { merging: [], sides: [], remote: [], made: new Set() };

const stampsIn = (gitDir: string, names: readonly string[]): string =>
  names.map((name) => stampOf(join(gitDir, name))).join();
export const movesStamp = (gitDir: string): string => stampsIn(gitDir, MOVES);
export const repositoryStamp = (gitDir: string): string => stampsIn(gitDir, [...MOVES, ...OTHER_CHANGES]);

function readCommits(gitDir: string, names: readonly string[], fence: Fence | undefined): string[] {
  const files = names.map((name) => join(gitDir, name));
  const lines = files.flatMap((file) => readSmallFile(file, STATE_FILE_BYTES, fence)?.split('\n') ?? []);
  return lines.filter((line) => OBJECT_ID.test(line));
}

/** Newest first. A ref with no reflog has no entries. */
async function reflogOf(git: Git, ...refs: string[]): Promise<{ commit: string; message: string }[]> {
  const format = ['--no-show-signature', '--format=%H %gs', `--max-count=${REFLOG_ENTRIES}`];
  const { stdout } = await git.try('log', '--walk-reflogs', ...format, ...refs, '--');
  return linesIn(stdout).map((line) => ({
    commit: line.slice(0, line.indexOf(' ')),
    message: line.slice(line.indexOf(' ') + 1),
  }));
}

/** Nothing if `gitDir` is no longer a repository that git can read. */
export async function readHistory(git: Git, gitDir: string, fence?: Fence): Promise<History | undefined> {
  const commitsIn = (...names: string[]): string[] => readCommits(gitDir, names, fence);
  const format =
    '--format=%(if)%(*objectname)%(then)%(*objectname) %(*objecttype)%(else)%(objectname) %(objecttype)%(end) %(refname) %(HEAD)';
  const listed = await git.try('for-each-ref', format, 'refs/heads', 'refs/tags', 'refs/remotes', 'refs/stash');
  if (listed.code !== 0) return undefined;
  const refs = listed.stdout
    .toString()
    .split('\n')
    .map((line) => line.split(' '));
  const under = (prefix: string): { commit: string; name: string; isHead: boolean }[] =>
    refs.flatMap(([commit = '', type, ref = '', mark]) =>
      type === 'commit' && ref.startsWith(prefix)
        ? { commit, name: ref.slice(prefix.length), isHead: mark === '*' }
        : [],
    );
  const branches = under('refs/heads/');
  const current = branches.find(({ isHead }) => isHead);
  const head = current?.commit ?? (await git.commitOf('HEAD'));
  const moves = await reflogOf(git, 'HEAD', '--branches');
  const stashes = under('refs/stash').length > 0 ? await reflogOf(git, 'refs/stash') : [];
  const autostashes = commitsIn('MERGE_AUTOSTASH', ...REBASE_FOLDERS.map((folder) => `${folder}/autostash`));
  const [rebasing] = commitsIn(...REBASE_FOLDERS.map((folder) => `${folder}/orig-head`));
  const detached = moves.flatMap(({ message }) => LEFT_DETACHED.exec(message)?.[1] ?? []);
  return {
    head,
    branch: current?.name,
    merging: commitsIn('MERGE_HEAD'),
    rebasing,
    sides: [
      ...autostashes.map((commit): SideCommit => ({ kind: 'stash', name: 'autostash', commit })),
      ...stashes.map(({ commit, message }): SideCommit => ({ kind: 'stash', name: message, commit })),
      ...branches.map(({ commit, name }): SideCommit => ({ kind: 'branch', name, commit })),
      ...under('refs/tags/').map(({ commit, name }): SideCommit => ({ kind: 'tag', name, commit })),
      ...[...(head && !current && !rebasing ? [head] : []), ...detached].map(
        (commit): SideCommit => ({ kind: 'detached', name: commit.slice(0, 12), commit }),
      ),
    ],
    remote: [...under('refs/remotes/'), ...moves.filter(({ message }) => FETCHED.test(message))].map(
      ({ commit }) => commit,
    ),
    made: new Set(moves.filter(({ message }) => MADE_HERE.test(message)).map(({ commit }) => commit)),
  };
}

/** The commits that were made on HEAD, whether or not anything still holds them. */
export async function commitsMadeIn(git: Git): Promise<string[]> {
  return (await reflogOf(git, 'HEAD')).filter(({ message }) => MADE_HERE.test(message)).map(({ commit }) => commit);
}
