// Opens a task's work as a git worktree of its own.
import { lstatSync, readdirSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Client, Task } from '../../../shared/client/index.js';
import { UserError } from '../../../shared/src/problem.js';
import { git } from '../clone/git.js';
import { requireClone } from '../clone/import-work.js';
import { withScratch } from '../clone/scratch.js';
import { note } from '../output/terminal.js';
import { obtainChange } from './obtain.js';
import { remarksOn } from './remarks.js';
import { Repository } from './repository.js';

export interface Opened {
  task_id: string;
  generation: number;
  status: 'opened';
  worktree: string;
  commit: string;
}

function isFree(folder: string): boolean {
  try {
    return lstatSync(folder).isDirectory() && readdirSync(folder).length === 0;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ENOENT';
  }
}

export async function openWorktree(client: Client, task: Task, folder: string, generation?: number): Promise<Opened> {
  await requireClone();
  const worktree = resolve(folder);
  if (!isFree(worktree))
    throw new UserError(`${worktree} is not an empty folder, and cannot be made one; name a new one`);
  const gitFolder = await git(['rev-parse', '--absolute-git-dir']);
  // The user may have no checkout. A patch needs only an index, so any folder will do for one.
  const { attempt, change } = await withScratch((scratch) =>
    obtainChange(client, task, generation, Repository.at(scratch, gitFolder, scratch)),
  );
  for (const remark of await remarksOn(client, task, attempt)) note(remark);
  await git(['worktree', 'add', '--quiet', '--detach', worktree, change.commit]);
  return { task_id: task.id, generation: attempt.generation, status: 'opened', worktree, commit: change.commit };
}
