// The setting `find_runners`: the agent CLIs on the PATH, as runners.
import { delimiter, isAbsolute } from 'node:path';
import { findOnPath } from '../../../shared/src/node/find-on-path.js';
import { type RunnerSettings, runnerSchema } from './runner-settings.js';
import { sidecarSchema } from './sidecar-schema.js';

type PresetName = NonNullable<RunnerSettings['preset']>;

export interface FoundRunner {
  preset: PresetName;
  command?: string[];
}

/** The presets that have a program of their own, which has their name. Any other is refused without a `command`. */
function findablePresets(): PresetName[] {
  const presets = runnerSchema.out.shape.preset.unwrap().options;
  return presets.filter((preset) => sidecarSchema.safeParse({ runners: { [preset]: { preset } } }).success);
}

export function findRunners(path: string = process.env.PATH ?? ''): FoundRunner[] {
  // In a task's folder, a relative entry would find a repository's own program of that name.
  const needsWholePath = !path.split(delimiter).every(isAbsolute);
  return findablePresets().flatMap((preset) => {
    const program = findOnPath(preset, path);
    return program ? { preset, ...(needsWholePath && { command: [program] }) } : [];
  });
}

export function noneFoundText(): string {
  return `none of ${findablePresets().join(', ')} is on the PATH`;
}
