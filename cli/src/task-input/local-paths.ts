import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { isObject } from '../../../shared/src/json-object.js';
import { isLocalRepo } from '../../../shared/src/repository.js';
import type { TaskInput } from '../../../shared/src/task-spec.js';
import { findRoot } from '../clone/find-root.js';

/** Holds the place of `workspace.repo` until the clone that the user is in has been asked. */
export const THIS_REPO = 'here:';

/** For a task that has not been validated yet. */
export function withThisRepo(task: unknown): unknown {
  if (!isObject(task) || !isObject(task.workspace)) return task;
  return { ...task, workspace: { ...task.workspace, repo: task.workspace.repo ?? THIS_REPO } };
}

/** From a subfolder, `.` means the repository around it. A bare repository has a `HEAD` of its own. */
function repoAt(folder: string, path: string): string {
  const place = resolve(folder, path);
  const isAround = /^[./]+$/.test(path) && !existsSync(join(place, 'HEAD'));
  return (isAround && findRoot(place)) || place;
}

/** Not absolute, under a home folder, or an address of some kind. */
const RELATIVE = /^(?![/~]|[\w+.-]+:)/;

/** A relative path would mean something else on the sidecar, which starts in a folder of its own. */
export function withAbsolutePaths(task: TaskInput, folder: string): TaskInput {
  const { cwd, workspace } = task;
  const hasRelativeRepo = workspace && isLocalRepo(workspace.repo) && RELATIVE.test(workspace.repo);
  return {
    ...task,
    ...(cwd !== undefined && RELATIVE.test(cwd) && { cwd: resolve(folder, cwd) }),
    ...(hasRelativeRepo && { workspace: { ...workspace, repo: repoAt(folder, workspace.repo) } }),
  };
}
