import picomatch from 'picomatch';

/** As in `.gitignore`, a folder stands for all that is in it, and a wildcard with no folder matches at any depth. */
function matcherOf(glob: string): (path: string) => boolean {
  const plain = glob.replace(/^\.?\//, '').replace(/(?<!\/)\/+$/, '') || '**';
  const isAnywhere = !glob.includes('/') && /[*?]/.test(glob);
  const anchored = isAnywhere ? `**/${plain}` : plain;
  const matches = picomatch([anchored, `${anchored}/**`], { dot: true, nonegate: true });
  // A name such as `app/[id]` or `app/(shop)` is also a pattern that does not match itself.
  return (path) => `${path}/`.startsWith(`${plain}/`) || plain === '.' || matches(path.replace(/[\r\n]/g, ' '));
}

/** The last glob that matches a path decides, and one that begins with `!` is an exception. */
export function matchPaths(globs: string[], paths: string[]): string[] {
  const rules = globs.map((glob) => ({
    isException: glob.startsWith('!'),
    matches: matcherOf(glob.replace(/^!/, '')),
  }));
  return paths.filter((path) => rules.findLast(({ matches }) => matches(path))?.isException === false);
}

/** The globs, exceptions apart, that match none of `paths`. */
export function idleGlobs(globs: string[], paths: string[]): string[] {
  return globs.filter((glob) => !glob.startsWith('!') && !paths.some(matcherOf(glob)));
}
