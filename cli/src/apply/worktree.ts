// Opens a task's work as a git worktree of its own.
import { lstatSync, readdirSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Client, Task } from '../../../shared/client/index.js';
import { UserError } from '../../../shared/src/problem.js';
import { git } from '../clone/git.js';
import { requireClone } from '../clone/import-work.js';
import { note } from '../output/terminal.js';
import { obtainChange } from './obtain.js';
import { remarksOn } from './remarks.js';
import { NO_HOOKS, Repository } from './repository.js';
import { withScratch } from './scratch.js';

export interface Opened {
  task_id: string;
  generation: number;
  status: 'opened';
  worktree: string;
  commit: string;
}

export async function openWorktree(client: Client, task: Task, folder: string, generation?: number): Promise<Opened> {
  await requireClone();
  const worktree = resolve(folder);
  const found = lstatSync(worktree, { throwIfNoEntry: false });
  if (found && (!found.isDirectory() || readdirSync(worktree).length > 0)) {
    throw new UserError(`${worktree} exists, and is not an empty folder; name a new one`);
  }
  const gitFolder = await git(['rev-parse', '--absolute-git-dir']);
  // The user may have no checkout. A patch needs only an index, so any folder will do for one.
  const { attempt, change } = await withScratch((scratch) =>
    obtainChange(client, task, generation, Repository.at(scratch, gitFolder, scratch)),
  );
  for (const remark of await remarksOn(client, task, attempt)) note(remark);
  await git(['worktree', 'add', '--quiet', '--detach', worktree, change.commit], { settings: [NO_HOOKS] });
  return { task_id: task.id, generation: attempt.generation, status: 'opened', worktree, commit: change.commit };
}
