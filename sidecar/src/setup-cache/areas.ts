// The two folders in which a step's `paths` may lie.
import { posix } from 'node:path';
import { shellQuote } from '../../../shared/src/shell.js';
import type { Helpers } from './helpers.js';

export const AREA_NAMES = ['checkout', 'home'] as const;
export type AreaName = (typeof AREA_NAMES)[number];

export interface Area {
  name: AreaName;
  /** As the task's processes name it. */
  root: string;
  /** From the root. A name in one may hold `*`. */
  patterns: string[];
}

const IN_HOME = '~/';
const MOST_PATHS = 2_000;

export const isInHome = (path: string): boolean => path.startsWith(IN_HOME);

/** Without `./`, doubled slashes and a closing one. */
export const plainPath = (path: string): string => posix.normalize(path).replace(/\/$/, '');

export const inCheckout = (paths: readonly string[]): string[] =>
  paths.filter((path) => !isInHome(path)).map(plainPath);

/** `home` is absent if the home is not the attempt's own. */
export function areasOf(paths: readonly string[], checkout: string, home: string | undefined): Area[] {
  const inHome = paths.filter(isInHome).map((path) => plainPath(path.slice(IN_HOME.length)));
  const areas: Area[] = [{ name: 'checkout', root: checkout, patterns: inCheckout(paths) }];
  return home === undefined ? areas : [...areas, { name: 'home', root: home, patterns: inHome }];
}

/** A path that a helper has found, as a user would write it in `paths`. */
export function shownIn({ name }: Pick<Area, 'name'>, path: string): string {
  return (name === 'home' ? IN_HOME : '') + plainPath(path);
}

/** Words for a shell, which expands each `*`. They begin with `./`, so that no program takes one for an option. */
export function shellWords({ patterns }: Area): string {
  const word = (pattern: string): string =>
    `./${pattern}`
      .split('*')
      .map((part) => part && shellQuote(part))
      .join('*');
  return patterns.map(word).join(' ');
}

/** What the area's patterns match now, without what lies inside another match. */
export async function presentPaths(helpers: Helpers, area: Area): Promise<string[]> {
  if (area.patterns.length === 0) return [];
  const found = await helpers.names({
    does: 'list the paths',
    args: [area.root],
    text: `cd "$1"
      for path in ${shellWords(area)}; do
        if [ -L "$path" ]; then echo "$path is a link" >&2; exit 1; fi
        if [ -e "$path" ]; then printf '%s\\0' "$path"; fi
      done`,
  });
  if (found.length > MOST_PATHS) throw new Error(`"paths" matches more than ${MOST_PATHS} files and folders`);
  return [...new Set(found)].filter((path) => !found.some((other) => path.startsWith(`${other}/`)));
}
