import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import type { TaskSpec } from '../../../shared/src/task-spec.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { Host } from '../execution/host.js';
import type { ConfiguredRunner } from '../runners/runner.js';
import type { AttemptSandbox } from '../sandbox/attempt-sandbox.js';
import { isInside, realPathOf } from '../sandbox/fence.js';

/** Where an attempt's commands run. A checkout and an empty folder are its own; a shared one is the machine's. */
export interface WorkingFolder {
  path: string;
  kind: 'checkout' | 'empty' | 'shared';
  /** Those of the attempt or the task that this one continues. */
  hasEarlierChanges?: boolean;
  /** The merge of the work that it starts from is not resolved. */
  hasConflicts?: boolean;
  /** Of a checkout. With `whyUntrusted` it is not just the default branch, so no other task may get what it makes. */
  origin?: { repo: string; whyUntrusted?: string };
  /** What else an agent must know of it. */
  notes?: string[];
}

/** The folder of the machine's that the task would run in. Nothing if it gets one of its own. */
export function sharedFolder(
  task: TaskSpec,
  { settings, runner, sandbox }: ConfiguredRunner,
  startFolder: string,
): string | undefined {
  if (task.workspace) return undefined;
  const named = task.cwd ?? settings.cwd;
  if (named !== undefined) return resolve(settings.cwd ?? startFolder, named);
  return runner.abilities.editsFolder || sandbox ? undefined : startFolder;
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

/** Returns its real path, since a link to it may not exist inside. */
export function requireShared(path: string, sandbox: AttemptSandbox, sidecar: string): string {
  const real = realPathOf(path);
  if (real !== undefined && isInside(sandbox.shared, real)) return real;
  const advice = `Give the task a "workspace", or add the folder to the sandbox's "read" or "write" there.`;
  throw new AttemptFailure('invalid_task', `The sandbox on ${sidecar} has no folder ${path}. ${advice}`);
}
