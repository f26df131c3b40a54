import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import type { TaskSpec } from '../../../shared/src/task-spec.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { Host } from '../execution/host.js';
import type { ConfiguredRunner } from '../runners/runner.js';

/** Where an attempt's commands run. A checkout and an empty folder are its own; a shared one is the machine's. */
export interface WorkingFolder {
  path: string;
  kind: 'checkout' | 'empty' | 'shared';
  /** Those of the attempt or the task that this one continues. */
  hasEarlierChanges?: boolean;
  /** The merge of the work that it starts from is not resolved. */
  hasConflicts?: boolean;
  /** What else an agent must know of it. */
  notes?: string[];
}

/** The folder of the machine's that the task would run in. Nothing if it gets one of its own. */
export function sharedFolder(
  task: TaskSpec,
  { settings, runner }: ConfiguredRunner,
  startFolder: string,
): string | undefined {
  if (task.workspace) return undefined;
  const named = task.cwd ?? settings.cwd;
  if (named !== undefined) return resolve(settings.cwd ?? startFolder, named);
  return runner.abilities.editsFolder ? undefined : startFolder;
}

export function requireFolder(path: string, host: Pick<Host, 'name' | 'startFolder'>): void {
  // A function needs no folder, and runs on if the sidecar's own has been removed.
  if (path === host.startFolder || isFolder(path)) return;
  const message = `The folder ${path} does not exist on ${host.name}. Create it, or change "cwd".`;
  throw new AttemptFailure('invalid_task', message);
}

function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}
