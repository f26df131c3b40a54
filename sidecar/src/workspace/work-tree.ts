import { createHash } from 'node:crypto';
import { constants, lstatSync, type PathLike, type Stats } from 'node:fs';
import { copyFile, lutimes } from 'node:fs/promises';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { removeFile } from '../execution/clean-up.js';
import { type Fence, pin } from '../sandbox/fence.js';
import { asGitPath, type Git, type GitPath, nulEnded, onDisk, pathOf, recordsIn } from './git.js';
import { EXECUTABLE, editIndex, entryEdit, GITLINK, PLAIN_FILE, removal } from './trees.js';

const NESTING_DEPTH = 8;
const STATS_PER_TURN = 2_000;
const STATUS = ['status', '--porcelain=v2', '-z', '--no-renames', '--untracked-files=all', '--ignore-submodules=all'];
/** How many fields stand before the path, by the kind of record. */
const STATUS_FIELDS: Record<string, number> = { '1': 8, u: 10, '?': 1 };
const UNREADABLE = /^warning: could not open directory '(.*)'|^(.*): Permission denied$/gm;

/** A path at which the files, the index and HEAD do not all agree. */
export interface Change {
  path: GitPath;
  /** As in `git status --short`, with `.` for no change. */
  code: string;
  isUnmerged: boolean;
  /** What the index has, if the file's mode is still the same. */
  indexed?: string;
  /** The index has it as executable, and the file is not. */
  lacksExecutableBit: boolean;
  stats?: Stats;
}

export interface Listing {
  changes: Change[];
  /** Differs once anything listed has changed. */
  stamp: string;
  unreadable: GitPath[];
}

export function statsOf(path: PathLike): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

export function stampOf(path: PathLike, stats: Stats | undefined = statsOf(path)): string {
  return stats ? `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}` : '';
}

function parseChange(record: GitPath): Change | undefined {
  const count = STATUS_FIELDS[record.charAt(0)];
  if (count === undefined) return undefined;
  const fields = record.split(' ');
  const [kind, code = '', , , indexMode, fileMode, , indexId] = fields;
  const indexed = kind === '1' && indexMode === fileMode ? indexId : undefined;
  const lacksExecutableBit = kind === '1' && indexMode === EXECUTABLE && fileMode === PLAIN_FILE;
  return {
    path: fields.slice(count).join(' '),
    code: kind === '?' ? '??' : code,
    isUnmerged: kind === 'u',
    indexed,
    lacksExecutableBit,
  };
}

/** Returns whether there was one. */
async function copyIndex(from: string, to: string, fence: Fence | undefined): Promise<boolean> {
  await removeFile(to);
  const file = pin(from, fence);
  try {
    if (!file?.stats.isFile()) return false;
    await copyFile(file.path, to, constants.COPYFILE_EXCL);
    // Git distrusts entries as new as the index, which is how it sees an edit made in the same instant.
    await lutimes(to, file.stats.atime, file.stats.mtime);
    return true;
  } finally {
    file?.release();
  }
}

/** A folder's files, seen through a copy of its index, which git may refresh and no lock of the agent's holds up. */
export class WorkTree {
  /** Repositories inside it whose files are not its own. */
  readonly apart = new Set<GitPath>();
  /** Repositories inside it whose files count as its own. */
  readonly nested = new Set<GitPath>();

  /** `anyId` gives the length of the repository's ids. */
  constructor(
    readonly folder: string,
    private readonly index: string,
    readonly anyId: string,
    private readonly fence: Fence | undefined,
  ) {}

  /** Takes the agent's index, or if that cannot be read, the files of `commit`. Returns the submodules in it. */
  async seed(git: Git, agentIndex: string | undefined, commit: string | undefined): Promise<Map<GitPath, string>> {
    const view = this.through(git);
    const isCopied = agentIndex !== undefined && (await copyIndex(agentIndex, this.index, this.fence));
    let entries = isCopied ? await view.records('ls-files', '-z', '-v', '--stage').catch(() => undefined) : undefined;
    if (!entries) {
      await removeFile(this.index);
      await view.run('read-tree', commit ?? '--empty');
      entries = await view.records('ls-files', '-z', '-v', '--stage');
    }
    await this.unhide(view, entries);
    const links = entries.filter((entry) => entry.startsWith(GITLINK, 2));
    return new Map(links.map((entry) => [pathOf(entry), entry.split(' ')[2] as string]));
  }

  /** Makes their files count as ordinary ones. */
  forgetLinks(git: Git, paths: readonly GitPath[]): Promise<void> {
    return editIndex(
      this.through(git),
      paths.map((path) => removal(path, this.anyId)),
    );
  }

  async list(git: Git): Promise<Listing> {
    const { records, stderr } = await this.status(this.through(git));
    const hash = createHash('sha256');
    const changes: Change[] = [];
    for (const record of records) {
      const change = parseChange(record);
      if (!change || change.path.endsWith('/')) continue;
      const file = onDisk(this.folder, change.path);
      change.stats = change.code.endsWith('D') && !change.isUnmerged ? undefined : statsOf(file);
      hash.update(`${record}\0${change.stats && stampOf(file, change.stats)}\0`, 'latin1');
      if (changes.push(change) % STATS_PER_TURN === 0) await nextTurn();
    }
    const unlisted = records.flatMap((record) =>
      record.endsWith('/') && !this.apart.has(record.slice(2, -1)) ? record.slice(2) : [],
    );
    const closed = [...stderr.matchAll(UNREADABLE)].map(([, folder, file = '']) => asGitPath(folder ?? file));
    return { changes, stamp: hash.digest('hex'), unreadable: [...closed, ...unlisted] };
  }

  /** A copy of the index to make a tree in. */
  async draft(git: Git): Promise<Git> {
    const draft = `${this.index}.draft`;
    if (!(await copyIndex(this.index, draft, this.fence))) throw new Error(`${this.index} is gone`);
    return git.with({ GIT_INDEX_FILE: draft });
  }

  /** Git does not look at files that are marked assume-unchanged or skip-worktree, and their edits are work too. */
  private async unhide(view: Git, entries: readonly GitPath[]): Promise<void> {
    const assumed = entries.filter((entry) => /^[a-z]/.test(entry)).map(pathOf);
    const skipped = entries
      .filter((entry) => /^s/i.test(entry) && statsOf(onDisk(this.folder, pathOf(entry))))
      .map(pathOf);
    if (assumed.length > 0)
      await view.fed(nulEnded(assumed)).run('update-index', '-z', '--no-assume-unchanged', '--stdin');
    if (skipped.length > 0)
      await view.fed(nulEnded(skipped)).run('update-index', '-z', '--no-skip-worktree', '--stdin');
  }

  private through(git: Git): Git {
    return git.with({ GIT_INDEX_FILE: this.index });
  }

  /** Git lists a new repository as one path, and would drop its files. It looks inside once the index has one of them. */
  private async status(view: Git): Promise<{ records: GitPath[]; stderr: string }> {
    for (let depth = 0; ; depth++) {
      const ran = await view.try(...STATUS);
      if (ran.code !== 0) throw view.failure('git status failed', ran);
      const records = recordsIn(ran.stdout);
      const nested = records.flatMap((record) =>
        record.startsWith('? ') && record.endsWith('/') ? record.slice(2, -1) : [],
      );
      const closed = nested.filter((path) => !this.apart.has(path));
      if (closed.length === 0 || depth === NESTING_DEPTH) return { records, stderr: ran.stderr };
      for (const path of closed) this.nested.add(path);
      const absentFile = { mode: PLAIN_FILE, id: '1'.repeat(this.anyId.length) };
      await editIndex(
        view,
        closed.map((path) => entryEdit(`${path}/.muster-looks-inside`, absentFile)),
      );
    }
  }
}
