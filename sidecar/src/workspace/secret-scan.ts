import { StringDecoder } from 'node:string_decoder';
import { MUSTER_IDENTITY } from '../../../shared/src/repository.js';
import type { Masker } from '../output/masker.js';
import type { Git } from './git.js';

/** More than any secret is long, so that one which spans two reads is seen. */
const OVERLAP = 8_192;
const MESSAGE_START = 'message';
/** A message is indented, so that none of its lines passes for a part of a diff. */
const FORMAT = [
  `--format=${MESSAGE_START}%n %an %ae%n %cn %ce%n%w(0,1,1)%B`,
  '--always',
  '--root',
  '-r',
  '--find-renames',
];
const ADDED_LINES = ['--patch', '--cc', '--text', '--unified=0', '--no-ext-diff', '--no-textconv'];
const OWN_SIGNATURE = ` ${MUSTER_IDENTITY.name} ${MUSTER_IDENTITY.email}`;
const FILE_START = /^diff --\w+ (?:.* b\/)?(.*)/;
const NEW_NAME = /^(?:new file mode|rename to) /;

/** Reads that output in pieces, and notes the first place where a secret is added. */
class Scan {
  found?: string;
  private place = '';
  private header = '';
  private inHeader = false;
  private line = '';
  private isAddition?: boolean;

  constructor(private readonly masker: Masker) {}

  take(piece: string, endsLine: boolean): void {
    if (piece !== '') this.isAddition ??= !this.inHeader && /^[+ ]/.test(piece);
    this.line = this.line.slice(-OVERLAP) + piece;
    if (this.isAddition && this.line !== OWN_SIGNATURE) this.check(this.line, this.place);
    if (!endsLine) return;
    if (!this.isAddition) this.readHeader(this.line);
    this.line = '';
    this.isAddition = undefined;
  }

  private readHeader(line: string): void {
    const file = FILE_START.exec(line)?.[1];
    if (file !== undefined) [this.place, this.header, this.inHeader] = [file, line, true];
    else if (line === MESSAGE_START) [this.place, this.inHeader] = ["a commit's message or author", false];
    else if (line.startsWith('@@')) this.inHeader = false;
    else if (NEW_NAME.test(line)) this.check(this.header, "a file's name");
  }

  private check(text: string, place: string): void {
    if (this.masker.mask(text) !== text) this.found ??= place;
  }
}

/** Where the commits of `range` add a known secret, if they do. What the repository already had does not count. */
export async function findSecret(git: Git, masker: Masker, range: readonly string[]): Promise<string | undefined> {
  const decoder = new StringDecoder();
  const scan = new Scan(masker);
  const read = (chunk: Buffer): void => {
    const pieces = decoder.write(chunk).split('\n');
    for (const [position, piece] of pieces.entries()) scan.take(piece, position < pieces.length - 1);
  };
  const commits = await git.bytes('rev-list', ...range);
  const ran = await git.fed(commits).stream(read, 'diff-tree', '--stdin', ...FORMAT, ...ADDED_LINES);
  if (ran.code !== 0) throw git.failure('Cannot search the commits for secrets', ran);
  return scan.found;
}

/** As `findSecret`, for all that a push sends: also the files of `lfs`, a checkpoint's commit of Git LFS content. */
export async function findSecretInPush(
  git: Git,
  masker: Masker,
  range: readonly string[],
  lfs: string | null,
): Promise<string | undefined> {
  const inCommits = await findSecret(git, masker, range);
  return inCommits ?? (lfs && (await findSecret(git, masker, [lfs])) ? 'a Git LFS file' : undefined);
}
