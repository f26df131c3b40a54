import type { Task } from '../../../../shared/src/task.js';
import type { TaskSpec } from '../../../../shared/src/task-spec.js';
import type { TaskRecord } from '../../core/model.js';
import { briefly, taskView } from '../../core/views.js';
import { namedInWaiting, whyTaskWaits } from '../../core/waiting.js';
import { parseResult, parseSpec } from '../../memory/packed-json.js';
import type { UnitOfWork } from '../commit/unit-of-work.js';
import { fitting, SizeRecords } from '../outputs/sizes.js';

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

async function firstThatFit(
  { sql }: UnitOfWork,
  tasks: readonly TaskRecord[],
  maxBytes: number,
): Promise<readonly TaskRecord[]> {
  if (tasks.length <= 1 || maxBytes === Number.POSITIVE_INFINITY) return tasks;
  const sizes = await new SizeRecords(sql).ofTasks(tasks.map(({ seq }) => seq));
  return tasks.slice(0, fitting(sizes, maxBytes).keys.length);
}

/** Stops short of `maxBytes`, after one task at least. */
export async function showTasks(
  unit: UnitOfWork,
  asked: readonly TaskRecord[],
  { brief, maxBytes }: { brief: boolean; maxBytes: number },
): Promise<{ seq: number; task: Task }[]> {
  await unit.flush();
  const tasks = await firstThatFit(unit, asked, maxBytes);
  if (tasks.length === 0) return [];
  await unit.loadTasks([...new Set(tasks.flatMap(namedInWaiting))]);
  const rows = await unit.sql.all<Bodies>(
    `SELECT specs.task_seq, spec, result FROM specs JOIN tasks ON seq = specs.task_seq
     LEFT JOIN attempts ON attempts.task_seq = seq AND generation = result_generation
     WHERE specs.task_seq = ANY(?)`,
    tasks.map((task) => task.seq),
  );
  const bodies = new Map(rows.map((row) => [row.task_seq, row]));
  return tasks.flatMap((task) => {
    const row = bodies.get(task.seq);
    if (!row) return [];
    const result = row.result === null ? undefined : parseResult(row.result);
    const view = taskView(task, parseSpec(row.spec), result, whyTaskWaits(unit.change, task));
    if (isOnOfflineAgent(unit, task)) view.agent_offline = true;
    return { seq: task.seq, task: brief ? briefly(view) : view };
  });
}

export async function showTask(unit: UnitOfWork, task: TaskRecord): Promise<Task> {
  const [shown] = await showTasks(unit, [task], { brief: false, maxBytes: 0 });
  if (!shown) throw new Error(`task ${task.id} has no spec`);
  return shown.task;
}
