// From a listing of a folder's changes to a git tree.
import { accessSync, constants, type PathLike, type Stats } from 'node:fs';
import { isByProduct } from './by-products.js';
import { asGitPath, type Git, type GitPath, lineEnded, nulEnded, onDisk } from './git.js';
import { type Bulk, chooseLeftOut, type NewFile, weightOf } from './oversize.js';
import { type Entry, EXECUTABLE, editIndex, entriesAt, entryEdit, removal } from './trees.js';
import { type Change, type Listing, statsOf, type WorkTree } from './work-tree.js';

const REFUSED_PATH = /Ignoring path (.*)/g;
const DISK_FULL = /No space left|quota exceeded/i;
/** Enough to find a few bad files among thousands, by halves. */
const MOST_FAILED_READS = 64;

export interface BuildRules {
  /** New files that weigh more than this together are left out before any is read. */
  limit: number;
  /** The submodules' commits, or nothing for one that is gone. */
  links: ReadonlyMap<GitPath, Entry | undefined>;
  /** The commit that the files began as, if any. */
  start: string | undefined;
  /** Whether setup or a check wrote a file last. Those are left out first. */
  isByTools(stats: Stats): boolean;
}

export interface Built {
  tree: string;
  leftOut: (Bulk & { isByTools?: true })[];
  byProducts: GitPath[];
  unreadable: GitPath[];
  /** The weight of the new files that are in the tree. */
  newBytes: number;
}

function isReadable(path: PathLike, stats: Stats): boolean {
  try {
    if (stats.isFile()) accessSync(path, constants.R_OK);
    return stats.isFile() || stats.isSymbolicLink();
  } catch {
    return false;
  }
}

async function leaveOut(
  git: Git,
  files: readonly (NewFile & { stats: Stats })[],
  rules: BuildRules,
): Promise<Built['leftOut']> {
  if (weightOf(files) <= rules.limit) return [];
  const { stdout } = await git.try('ls-tree', '-r', '-d', '-z', '--name-only', 'HEAD');
  const tracked = new Set(stdout.toString('latin1').split('\0'));
  const isNew = (folder: GitPath): boolean => !tracked.has(folder.slice(0, -1));
  const agents = files.filter(({ stats }) => !rules.isByTools(stats));
  const tools = files.filter(({ stats }) => rules.isByTools(stats));
  const ofAgent = chooseLeftOut(agents, rules.limit, isNew);
  const room = rules.limit - weightOf(agents) + weightOf(ofAgent.flatMap((bulk) => bulk.files));
  return [...ofAgent, ...chooseLeftOut(tools, room, isNew).map((bulk) => ({ ...bulk, isByTools: true as const }))];
}

/** A file that was committed against its attributes looks changed although its bytes are those of the index. */
async function withoutUntouched(git: Git, edited: readonly Change[]): Promise<GitPath[]> {
  const suspects = edited.filter(({ indexed, stats, path }) => indexed && stats?.isFile() && !/[\n\r]|^"/.test(path));
  const input = Buffer.from(lineEnded(suspects.map(({ path }) => path)), 'latin1');
  const ids = suspects.length > 0 ? await git.fed(input).lines('hash-object', '--no-filters', '--stdin-paths') : [];
  const untouched = new Set(
    suspects.filter(({ indexed, code }, position) => indexed === ids[position] && code !== '.A'),
  );
  return edited.filter((change) => !untouched.has(change)).map(({ path }) => path);
}

/** Returns the paths that git would not take. It gives up on all for one of them, such as when a filter fails. */
async function addFiles(drafting: Git, paths: readonly GitPath[]): Promise<GitPath[]> {
  const refused: GitPath[] = [];
  const groups = paths.length > 0 ? [paths] : [];
  let failures = 0;
  for (let group = groups.pop(); group; group = groups.pop()) {
    const added = await drafting
      .fed(nulEnded(group))
      .try('update-index', '-z', '--add', '--remove', '--replace', '--stdin');
    if (added.code === 0) {
      for (const [, path = ''] of added.stderr.matchAll(REFUSED_PATH)) refused.push(asGitPath(path));
      continue;
    }
    if (++failures > MOST_FAILED_READS || DISK_FULL.test(added.stderr))
      throw drafting.failure('Cannot read the changed files', added);
    const half = group.length >> 1;
    if (half === 0) refused.push(...group);
    else groups.push(group.slice(half), group.slice(0, half));
  }
  return refused;
}

/** `git update-index --chmod=+x` changes the index alone, and is meant. `chmod -x` of an old file is meant too. */
async function keepExecutableBits(drafting: Git, edited: readonly Change[], start: string | undefined): Promise<void> {
  const lacking = edited.filter(({ lacksExecutableBit }) => lacksExecutableBit).map(({ path }) => path);
  const before = start ? await entriesAt(drafting, start, lacking) : undefined;
  const paths = lacking.filter((path) => before?.get(path)?.mode !== EXECUTABLE);
  if (paths.length > 0) await drafting.fed(nulEnded(paths)).try('update-index', '-z', '--chmod=+x', '--stdin');
}

export async function buildTree(git: Git, files: WorkTree, listing: Listing, rules: BuildRules): Promise<Built> {
  const { folder, anyId } = files;
  const { links } = rules;
  const isUnwanted = ({ code, path }: Change): boolean => code === '??' && isByProduct(folder, path);
  // The listing passes over a file that has taken the place of a submodule.
  const replacements = [...links].flatMap(([path, entry]): Change[] =>
    entry
      ? []
      : [{ path, code: '.T', isUnmerged: false, lacksExecutableBit: false, stats: statsOf(onDisk(folder, path)) }],
  );
  const wanted = [
    ...listing.changes.filter((change) => !isUnwanted(change) && !links.has(change.path)),
    ...replacements,
  ];
  const newFiles = wanted.flatMap(({ path, code, stats, isUnmerged }) =>
    stats && !isUnmerged && /[?A]/.test(code) ? { path, stats, bytes: stats.size } : [],
  );
  const leftOut = await leaveOut(git, newFiles, rules);
  const shed = new Set(leftOut.flatMap((bulk) => bulk.files.map(({ path }) => path)));
  const unreadable = [...listing.unreadable];
  const edits = [...links].map(([path, entry]) => (entry ? entryEdit(path, entry) : removal(path, anyId)));
  const edited: Change[] = [];
  for (const change of wanted) {
    const { path, stats, code } = change;
    if (!stats || stats.isDirectory() || shed.has(path)) edits.push(removal(path, anyId));
    else if (code.endsWith('.')) continue;
    else if (isReadable(onDisk(folder, path), stats)) edited.push(change);
    else unreadable.push(path);
  }
  const drafting = await files.draft(git);
  await editIndex(drafting, edits);
  const refused = await addFiles(drafting, await withoutUntouched(git, edited));
  await keepExecutableBits(drafting, edited, rules.start);
  return {
    tree: await drafting.run('write-tree'),
    leftOut,
    byProducts: listing.changes.filter(isUnwanted).map(({ path }) => path),
    unreadable: [...unreadable, ...refused],
    newBytes: weightOf(newFiles.filter(({ path }) => !shed.has(path))),
  };
}
