import { StringDecoder } from 'node:string_decoder';
import type { Masker } from '../output/masker.js';
import type { Git } from './git.js';

/** More than any secret is long, so that one which spans two reads is seen. */
const OVERLAP = 8_192;
const FILE_LINE = /^\+\+\+ b\/(.*)/;
/** A removed line, or the head of a hunk, which quotes a line that was there before. */
const OLD_TEXT = /^[-@]/;

/** Where the commits of `range` add a known secret, if they do: in a file, by its name, or in a message. */
export async function findSecret(git: Git, masker: Masker, range: readonly string[]): Promise<string | undefined> {
  const decoder = new StringDecoder();
  let found: string | undefined;
  let place = '';
  let line = '';
  let isOld: boolean | undefined;
  const take = (piece: string, isEnd: boolean): void => {
    if (isOld === undefined && piece !== '') isOld = OLD_TEXT.test(piece);
    line = line.slice(-OVERLAP) + piece;
    if (line.startsWith('commit ')) place = 'a commit message';
    else if (line.startsWith('diff --')) place = "a file's name";
    else if (isEnd) place = FILE_LINE.exec(line)?.[1]?.trim() ?? place;
    if (!isOld && masker.mask(line) !== line) found ??= place;
    if (isEnd) [line, isOld] = ['', undefined];
  };
  const read = (chunk: Buffer): void => {
    const pieces = decoder.write(chunk).split('\n');
    for (const [position, piece] of pieces.entries()) take(piece, position < pieces.length - 1);
  };
  const format = [
    '--pretty=raw',
    '--root',
    '-r',
    '--patch',
    '--cc',
    '--text',
    '--unified=0',
    '--no-ext-diff',
    '--no-textconv',
  ];
  const ran = await git
    .fed(await git.bytes('rev-list', ...range))
    .stream(read, 'diff-tree', '--stdin', '--always', '--find-renames', ...format);
  if (ran.code !== 0) throw git.failure('Cannot search the commits for secrets', ran);
  return found;
}
