// The setting `find_runners`: the agent CLIs on the PATH, as runners.
import { delimiter, isAbsolute } from 'node:path';
import { findOnPath } from '../../../shared/src/node/find-on-path.js';
import { AGENT_CLIS } from '../../../shared/src/preset-names.js';
import type { RunnerSettings } from './runner-settings.js';

type PresetName = NonNullable<RunnerSettings['preset']>;

export interface FoundRunner {
  preset: PresetName;
  command?: string[];
}

export function findRunners(path: string = process.env.PATH ?? ''): FoundRunner[] {
  // In a task's folder, a relative entry would find a repository's own program of that name.
  const needsWholePath = !path.split(delimiter).every(isAbsolute);
  return AGENT_CLIS.flatMap((preset) => {
    const program = findOnPath(preset, path);
    return program ? { preset, ...(needsWholePath && { command: [program] }) } : [];
  });
}

export function noneFoundText(): string {
  return `none of ${AGENT_CLIS.join(', ')} is on the PATH`;
}
