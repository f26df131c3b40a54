// Whether files still show a change that was once made to them, even if they have been edited since.
import type { GitPath, Repository } from './repository.js';
import { type Difference, differences, isAbsent } from './trees.js';

/** Two trees. */
export interface Span {
  from: string;
  to: string;
}

const FILES_READ = 100;

/** The lines that come and go, each with its sign. One with no word, such as a brace, could be anybody's. */
async function linesOf(repository: Repository, { was, now }: Difference): Promise<string[]> {
  const options = ['--unified=0', '--no-color', '--no-ext-diff', '--no-textconv'];
  const patch = (await repository.ask('diff', ...options, was.id, now.id, '--')) ?? '';
  const hunks = patch.split(/^@@/m).slice(1).join('');
  return hunks.split('\n').filter((line) => /^[+-].*[\p{L}\p{N}]/u.test(line));
}

const isAlike = (made: Difference, seen: Difference): boolean =>
  (made.now.id === seen.now.id && made.now.mode === seen.now.mode) || (isAbsent(made.was) && !isAbsent(seen.now));

/** A line or two, such as `return null;`, could be anybody's too. */
async function sharesMostLines(repository: Repository, made: Difference, seen: Difference): Promise<boolean> {
  if ([made.was, made.now, seen.was, seen.now].some(isAbsent)) return false;
  const lines = new Set(await linesOf(repository, made));
  const shared = new Set((await linesOf(repository, seen)).filter((line) => lines.has(line)));
  return shared.size > lines.size / 2;
}

/**
 * Whether what happened over `seen` includes some of `made`: a file, a removal, or most of the lines in one file. It is `unclear` if the same
 * files changed in other ways. Paths in `passedOver` do not count.
 */
export async function traceOf(
  repository: Repository,
  made: Span,
  seen: Span,
  passedOver: ReadonlySet<GitPath> = new Set(),
): Promise<'found' | 'unclear' | 'none'> {
  const changes = new Map((await differences(repository, made.from, made.to)).map((each) => [each.path, each]));
  const pairs = (await differences(repository, seen.from, seen.to)).flatMap((each) => {
    const change = changes.get(each.path);
    return change && !passedOver.has(each.path) ? [[change, each] as const] : [];
  });
  if (changes.size === 0 || pairs.some((pair) => isAlike(...pair))) return 'found';
  for (const pair of pairs.slice(0, FILES_READ)) if (await sharesMostLines(repository, ...pair)) return 'found';
  return pairs.length > 0 ? 'unclear' : 'none';
}
