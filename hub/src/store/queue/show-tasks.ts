import type { Task } from '../../../../shared/src/task.js';
import type { TaskSpec } from '../../../../shared/src/task-spec.js';
import type { TaskRecord } from '../../core/model.js';
import { briefly, taskView } from '../../core/views.js';
import { namedInWaiting, whyTaskWaits } from '../../core/waiting.js';
import type { UnitOfWork } from '../commit/unit-of-work.js';

/** A spec and a result may be megabytes each, so few are in memory at once. */
const TASKS_PER_QUERY = 25;

interface Bodies {
  task_seq: number;
  spec: string;
  result: string | null;
}

export function showNewTask(unit: UnitOfWork, task: TaskRecord, spec: TaskSpec): Task {
  return taskView(task, spec, undefined, whyTaskWaits(unit.change, task));
}

function isOnOfflineAgent({ change }: UnitOfWork, { status, agent }: TaskRecord): boolean {
  const isHeld = status === 'assigned' || status === 'running';
  return isHeld && agent !== null && !change.fleet.agents.get(agent)?.session;
}

/** Stops early, after one task at least, once it has read `maxBytes`. */
export async function showTasks(
  unit: UnitOfWork,
  tasks: readonly TaskRecord[],
  { brief, maxBytes }: { brief: boolean; maxBytes: number },
): Promise<{ seq: number; task: Task }[]> {
  await unit.flush();
  await unit.loadTasks([...new Set(tasks.flatMap(namedInWaiting))]);
  const shown: { seq: number; task: Task }[] = [];
  let bytes = 0;
  for (let start = 0; start < tasks.length; start += TASKS_PER_QUERY) {
    const some = tasks.slice(start, start + TASKS_PER_QUERY);
    const rows = await unit.sql.all<Bodies>(
      `SELECT specs.task_seq, spec, result FROM specs JOIN tasks ON seq = specs.task_seq
       LEFT JOIN attempts ON attempts.task_seq = seq AND generation = result_generation
       WHERE specs.task_seq = ANY(?)`,
      some.map((task) => task.seq),
    );
    for (const task of some) {
      const row = rows.find((each) => each.task_seq === task.seq);
      if (!row) continue;
      const result = row.result === null ? undefined : JSON.parse(row.result);
      const view = taskView(task, JSON.parse(row.spec), result, whyTaskWaits(unit.change, task));
      if (isOnOfflineAgent(unit, task)) view.agent_offline = true;
      shown.push({ seq: task.seq, task: brief ? briefly(view) : view });
      bytes += row.spec.length + (row.result?.length ?? 0);
      if (bytes > maxBytes) return shown;
    }
  }
  return shown;
}

export async function showTask(unit: UnitOfWork, task: TaskRecord): Promise<Task> {
  const [shown] = await showTasks(unit, [task], { brief: false, maxBytes: 0 });
  if (!shown) throw new Error(`task ${task.id} has no spec`);
  return shown.task;
}
