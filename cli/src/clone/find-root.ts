import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';

/** The top of the work tree that `folder` is in. It needs no git, which a machine that only submits may lack. */
export function findRoot(folder = '.'): string | undefined {
  for (let place = resolve(folder); ; place = dirname(place)) {
    if (existsSync(join(place, '.git'))) return place;
    if (place === dirname(place)) return undefined;
  }
}
