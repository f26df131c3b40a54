import { createHash } from 'node:crypto';
import { accessSync, constants, existsSync, lstatSync, type PathLike, type Stats } from 'node:fs';
import { copyFile, rm, stat, utimes } from 'node:fs/promises';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { isByProduct } from './by-products.js';
import { asGitPath, type Git, type GitPath, lineEnded, nulEnded, onDisk } from './git.js';
import { type Bulk, chooseLeftOut, weightOf } from './oversize.js';
import { type Entry, editIndex, entryEdit, GITLINK, removal } from './trees.js';

const NESTING_DEPTH = 8;
const STATS_PER_TURN = 2_000;
const STATUS = ['status', '--porcelain=v2', '-z', '--no-renames', '--untracked-files=all', '--ignore-submodules=all'];
/** How many fields stand before the path, by the kind of record. */
const STATUS_FIELDS: Record<string, number> = { '1': 8, u: 10, '?': 1 };
const UNREADABLE_FOLDER = /could not open directory '(.*)'/g;
const REFUSED_PATH = /Ignoring path (.*)/g;

/** A path at which the files, the index and HEAD do not all agree. */
export interface Change {
  path: GitPath;
  /** As in `git status --short`, with `.` for no change. */
  code: string;
  isUnmerged: boolean;
  /** What the index has, if the file's mode is still the same. */
  indexed?: string;
  stats?: Stats;
}

export interface Listing {
  changes: Change[];
  /** Differs once anything listed has changed. */
  stamp: string;
  unreadable: GitPath[];
}

export interface Built {
  tree: string;
  leftOut: Bulk[];
  byProducts: GitPath[];
  unreadable: GitPath[];
  /** The weight of the new files that are in the tree. */
  newBytes: number;
}

function statsOf(path: PathLike): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

export function stampOf(path: PathLike, stats: Stats | undefined = statsOf(path)): string {
  return stats ? `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}` : '';
}

function isReadable(path: PathLike, stats: Stats): boolean {
  try {
    if (stats.isFile()) accessSync(path, constants.R_OK);
    return stats.isFile() || stats.isSymbolicLink();
  } catch {
    return false;
  }
}

function parseChange(record: GitPath): Change | undefined {
  const count = STATUS_FIELDS[record.charAt(0)];
  if (count === undefined) return undefined;
  const fields = record.split(' ');
  const [kind, code = '', , , indexMode, fileMode, , indexId] = fields;
  const indexed = kind === '1' && indexMode === fileMode ? indexId : undefined;
  return { path: fields.slice(count).join(' '), code: kind === '?' ? '??' : code, isUnmerged: kind === 'u', indexed };
}

async function copyIndex(from: string, to: string): Promise<void> {
  // Git distrusts entries as new as the index, which is how it sees an edit made in the same instant.
  const { atime, mtime } = await stat(from);
  await copyFile(from, to);
  await utimes(to, atime, mtime);
}

const named = (text: string, pattern: RegExp): GitPath[] =>
  [...text.matchAll(pattern)].map(([, path = '']) => asGitPath(path));

/** A folder's files, seen through a copy of its index, which git may refresh and no lock of the agent's holds up. */
export class WorkTree {
  /** Repositories inside it whose files are not its own. */
  readonly apart = new Set<GitPath>();

  /** `anyId` gives the length of the repository's ids. */
  constructor(
    readonly folder: string,
    private readonly index: string,
    private readonly anyId: string,
  ) {}

  /** Takes the agent's index, or if that cannot be read, the files of `commit`. Returns the submodules in it. */
  async seed(git: Git, agentIndex: string | undefined, commit: string | undefined): Promise<Map<GitPath, string>> {
    const view = this.through(git);
    await rm(this.index, { force: true });
    const isCopied = agentIndex !== undefined && existsSync(agentIndex);
    if (isCopied) await copyIndex(agentIndex, this.index);
    let entries = isCopied ? await view.records('ls-files', '-z', '--stage').catch(() => undefined) : undefined;
    if (!entries) {
      await rm(this.index, { force: true });
      await view.run('read-tree', commit ?? '--empty');
      entries = await view.records('ls-files', '-z', '--stage');
    }
    const links = entries.filter((entry) => entry.startsWith(GITLINK));
    return new Map(links.map((entry) => [entry.slice(entry.indexOf('\t') + 1), entry.split(' ')[1] as string]));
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
    return { changes, stamp: hash.digest('hex'), unreadable: [...named(stderr, UNREADABLE_FOLDER), ...unlisted] };
  }

  /** The files as a tree. New ones past `limit` are left out before any is read. `links` are the submodules' commits. */
  async build(
    git: Git,
    listing: Listing,
    limit: number,
    links: ReadonlyMap<GitPath, Entry | undefined>,
  ): Promise<Built> {
    const isUnwanted = ({ code, path }: Change): boolean => code === '??' && isByProduct(this.folder, path);
    const byProducts = listing.changes.filter(isUnwanted).map(({ path }) => path);
    const wanted = listing.changes.filter((change) => !isUnwanted(change));
    const isNew = ({ code, stats, isUnmerged }: Change): boolean =>
      stats !== undefined && !isUnmerged && /[?A]/.test(code);
    const newFiles = wanted.filter(isNew).map(({ path, stats }) => ({ path, bytes: stats?.size ?? 0 }));
    const leftOut = weightOf(newFiles) > limit ? chooseLeftOut(newFiles, limit, await this.newFolders(git)) : [];
    const shed = new Set(leftOut.flatMap(({ files }) => files.map(({ path }) => path)));
    const unreadable = [...listing.unreadable];
    const edits = [...links].map(([path, entry]) => (entry ? entryEdit(path, entry) : removal(path, this.anyId)));
    const edited: Change[] = [];
    for (const change of wanted) {
      const { path, stats, code } = change;
      if (links.get(path)) continue;
      if (!stats || stats.isDirectory() || shed.has(path)) edits.push(removal(path, this.anyId));
      else if (code.endsWith('.')) continue;
      else if (isReadable(onDisk(this.folder, path), stats)) edited.push(change);
      else unreadable.push(path);
    }
    const draft = `${this.index}.draft`;
    await copyIndex(this.index, draft);
    const drafting = git.with({ GIT_INDEX_FILE: draft });
    await editIndex(drafting, edits);
    const paths = await this.withoutUntouched(git, edited);
    const added = await drafting
      .fed(nulEnded(paths))
      .try('update-index', '-z', '--add', '--remove', '--replace', '--stdin');
    if (added.code !== 0) throw git.failure('Cannot read the changed files', added);
    return {
      tree: await drafting.run('write-tree'),
      unreadable: [...unreadable, ...named(added.stderr, REFUSED_PATH)],
      newBytes: weightOf(newFiles.filter(({ path }) => !shed.has(path))),
      ...{ leftOut, byProducts },
    };
  }

  private through(git: Git): Git {
    return git.with({ GIT_INDEX_FILE: this.index });
  }

  /** Git lists a new repository as one path, and would drop its files. It looks inside once the index has one of them. */
  private async status(view: Git): Promise<{ records: GitPath[]; stderr: string }> {
    for (let depth = 0; ; depth++) {
      const ran = await view.try(...STATUS);
      if (ran.code !== 0) throw view.failure('git status failed', ran);
      const records = ran.stdout.toString('latin1').split('\0').slice(0, -1);
      const nested = records.flatMap((record) =>
        record.startsWith('? ') && record.endsWith('/') ? record.slice(2, -1) : [],
      );
      const closed = nested.filter((path) => !this.apart.has(path));
      if (closed.length === 0 || depth === NESTING_DEPTH) return { records, stderr: ran.stderr };
      const absentFile = { mode: '100644', id: '1'.repeat(this.anyId.length) };
      await editIndex(
        view,
        closed.map((path) => entryEdit(`${path}/.muster-looks-inside`, absentFile)),
      );
    }
  }

  private async newFolders(git: Git): Promise<(folder: GitPath) => boolean> {
    const { stdout } = await git.try('ls-tree', '-r', '-d', '-z', '--name-only', 'HEAD');
    const tracked = new Set(stdout.toString('latin1').split('\0'));
    return (folder) => !tracked.has(folder.slice(0, -1));
  }

  /** A file that was committed against its attributes looks changed although its bytes are those of the index. */
  private async withoutUntouched(git: Git, edited: readonly Change[]): Promise<GitPath[]> {
    const suspects = edited.filter(({ indexed, stats, path }) => indexed && stats?.isFile() && !/[\n\r]|^"/.test(path));
    const input = Buffer.from(lineEnded(suspects.map(({ path }) => path)), 'latin1');
    const ids = suspects.length > 0 ? await git.fed(input).lines('hash-object', '--no-filters', '--stdin-paths') : [];
    const untouched = new Set(
      suspects.filter(({ indexed, code }, position) => indexed === ids[position] && code !== '.A'),
    );
    return edited.filter((change) => !untouched.has(change)).map(({ path }) => path);
  }
}
