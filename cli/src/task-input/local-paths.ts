import { resolve } from 'node:path';
import { isLocalRepo } from '../../../shared/src/repository.js';
import type { TaskInput } from '../../../shared/src/task-spec.js';

/** Not absolute, under a home folder, or an address of some kind. */
const RELATIVE = /^(?![/~]|[\w+.-]+:)/;

/** A relative path would mean something else on the sidecar, which starts in a folder of its own. */
export function withAbsolutePaths(task: TaskInput, folder: string): TaskInput {
  const { cwd, workspace } = task;
  const hasRelativeRepo = workspace && isLocalRepo(workspace.repo) && RELATIVE.test(workspace.repo);
  return {
    ...task,
    ...(cwd !== undefined && RELATIVE.test(cwd) && { cwd: resolve(folder, cwd) }),
    ...(hasRelativeRepo && { workspace: { ...workspace, repo: resolve(folder, workspace.repo) } }),
  };
}
