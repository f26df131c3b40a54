import { z } from 'zod';
import type { Client } from '../client/index.js';
import { isTaskId } from '../src/batch-plan.js';
import { UserError } from '../src/problem.js';

export const taskId = z
  .string()
  .regex(/^[0-9a-f-]{8,36}$/, "must be a task's id, or at least eight characters of one")
  .describe("The task's id, or the eight characters of it that the CLI shows");

export async function wholeId(client: Client, given: string): Promise<string> {
  if (isTaskId(given)) return given;
  const [first, second] = await client.tasks({ id: given, brief: true }).all(2);
  if (!first) throw new UserError(`no task has "${given}" in its id; list_tasks shows the newest`);
  if (second) throw new UserError(`more than one task has "${given}" in its id; give the whole id`);
  return first.id;
}
