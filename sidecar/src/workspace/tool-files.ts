// Which files only setup and the checks have written. A file that the agent has changed, before or after, is its own.
import type { ToolFiles } from './checkout-state.js';
import type { GitPath } from './git.js';
import type { Difference } from './trees.js';

const entryOf = ({ now }: Difference): string => `${now.mode} ${now.id}`;

/** `differences` are those between the base and the files. */
export function onlyByTools({ written, shielded }: ToolFiles, differences: readonly Difference[]): Difference[] {
  if (shielded) {
    const agents = new Set(shielded);
    return differences.filter(({ path }) => !agents.has(path));
  }
  const left = new Map(written);
  return differences.filter((difference) => left.get(difference.path) === entryOf(difference));
}

export function beforeTools(tools: ToolFiles, differences: readonly Difference[], leftOut: readonly GitPath[]): void {
  const theirs = new Set(onlyByTools(tools, differences));
  const agents = differences.filter((difference) => !theirs.has(difference)).map(({ path }) => path);
  tools.shielded = [...agents, ...leftOut.filter((path) => !tools.leftOut.includes(path))];
}

export function afterTools(tools: ToolFiles, differences: readonly Difference[], leftOut: readonly GitPath[]): void {
  const agents = new Set(tools.shielded);
  tools.written = onlyByTools(tools, differences).map((difference) => [difference.path, entryOf(difference)]);
  tools.leftOut = leftOut.filter((path) => !agents.has(path));
  tools.shielded = undefined;
}
