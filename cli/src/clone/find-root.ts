import { existsSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';

/** A linked work tree or a submodule has a file there. Git passes over an empty folder, such as Codex's sandbox may leave. */
function isGitEntry(path: string): boolean {
  return existsSync(join(path, 'HEAD')) || (existsSync(path) && statSync(path).isFile());
}

/** The top of the work tree that `folder` is in. It needs no git, which a machine that only submits may lack. */
export function findRoot(folder = '.'): string | undefined {
  for (let place = resolve(folder); ; place = dirname(place)) {
    if (isGitEntry(join(place, '.git'))) return place;
    if (place === dirname(place)) return undefined;
  }
}
