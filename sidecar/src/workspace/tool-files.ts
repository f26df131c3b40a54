// Which files only setup and the checks have written. A file that the agent has changed, before or after, is its own.
import type { ToolFiles } from './checkout-state.js';
import type { GitPath } from './git.js';
import { ABSENT, type Difference } from './trees.js';

const entryOf = ({ now }: Difference): string => `${now.mode} ${now.id}`;

/** `differences` are those between what the task began with and the files. */
export function onlyByTools({ written, shielded }: ToolFiles, differences: readonly Difference[]): Difference[] {
  if (shielded) {
    const agents = new Set(shielded);
    return differences.filter(({ path }) => !agents.has(path));
  }
  const left = new Map(written);
  return differences.filter((difference) => left.get(difference.path) === entryOf(difference));
}

/** Those of `theirs` that can be undone. A file cannot come back where the agent has since put a folder's files. */
export function undoable(theirs: readonly Difference[], differences: readonly Difference[]): Difference[] {
  const tools = new Set(theirs);
  const agents = differences.filter((difference) => !tools.has(difference)).map(({ path }) => path);
  const foldersOf = (path: GitPath): GitPath[] => [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
  const [files, folders] = [new Set(agents), new Set(agents.flatMap(foldersOf))];
  return theirs.filter(({ path }) => !folders.has(path) && !foldersOf(path).some((folder) => files.has(folder)));
}

export function wasToolRunning({ spans }: ToolFiles, time: number): boolean {
  return spans.some(({ from, to = Number.POSITIVE_INFINITY }) => from <= time && time <= to);
}

export function beforeTools(tools: ToolFiles, differences: readonly Difference[]): void {
  const theirs = new Set(onlyByTools(tools, differences));
  tools.shielded = differences.filter((difference) => !theirs.has(difference)).map(({ path }) => path);
}

export function afterTools(tools: ToolFiles, differences: readonly Difference[]): void {
  tools.written = onlyByTools(tools, differences).map((difference) => [difference.path, entryOf(difference)]);
  tools.shielded = undefined;
}

/** What the checks have done since the runner first ran, and did not do before it. */
export function changedByLaterChecks({ written, beforeRunner }: ToolFiles): { path: GitPath; isDeleted: boolean }[] {
  const before = new Map(beforeRunner ?? written);
  return written.flatMap(([path, entry]) =>
    before.get(path) === entry ? [] : { path, isDeleted: entry.startsWith(ABSENT) },
  );
}
