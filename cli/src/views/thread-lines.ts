import type { Task } from '../../../shared/client/index.js';
import { inThreadOrder, usageOfSteps } from '../../../shared/client/threads.js';
import { counted } from '../output/text.js';
import { taskTable } from './task-table.js';
import { cost } from './values.js';

/** Nothing for a task that stands alone. */
export function threadLines(thread: readonly Task[]): string[] {
  if (thread.length < 2) return [];
  const total = cost(usageOfSteps(thread));
  const table = taskTable(inThreadOrder(thread).map(({ task }) => task));
  return [...table, counted(thread.length, 'step') + (total ? `, which cost ${total}` : '')];
}
