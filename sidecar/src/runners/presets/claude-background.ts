import { clip } from './narration.js';
import type { Pending } from './run-state.js';

export interface BackgroundTask {
  task_id?: string;
  task_type?: string;
  description?: string;
}

/** What the tools that schedule a later turn report. */
export interface Scheduled {
  /** ScheduleWakeup: 0 when it cancels the wake-up. */
  scheduledFor?: number;
  /** CronCreate and CronDelete. */
  id?: string;
  nextFireAt?: number;
}

const MAX_PENDING = 100;
const NAME_LENGTH = 200;
/** A new wake-up takes the place of the last. */
const WAKE_UP = 'wake-up';
const TASK_KINDS: Record<string, string> = { local_bash: 'command', local_agent: 'subagent' };

export const SCHEDULING_TOOLS: ReadonlySet<string> = new Set(['ScheduleWakeup', 'CronCreate', 'CronDelete']);

/** What Claude Code has left to come back to. It prints a result, and takes another turn when one of these is due. */
export class ClaudeBackground {
  private running: (Pending & { id?: string })[] = [];
  /** Those that the CLI itself has given up on, and that the model has not heard of. */
  private cutOff: Pending[] = [];
  private readonly scheduled = new Map<string, Required<Pending>>();

  /** `mask` comes before a name is cut, since half of a secret would no longer be recognised. */
  constructor(private readonly mask: (text: string) => string) {}

  get pending(): Pending[] {
    return [...new Set([...this.running, ...this.cutOff]), ...this.scheduled.values()];
  }

  tasksChanged(tasks: readonly BackgroundTask[]): void {
    this.running = tasks.slice(0, MAX_PENDING).map(({ task_id, task_type = '', description = '' }) => ({
      id: task_id,
      name: `the background ${TASK_KINDS[task_type] ?? 'task'} "${clip(this.mask(description), NAME_LENGTH)}"`,
    }));
  }

  taskCutOff(taskId: string | undefined): void {
    this.cutOff = [...this.cutOff, ...this.running.filter(({ id }) => id === taskId)].slice(0, MAX_PENDING);
  }

  modelAnswered(): void {
    this.cutOff = [];
  }

  /** Takes the result of one of `SCHEDULING_TOOLS`. */
  toolEnded({ scheduledFor, id = WAKE_UP, nextFireAt }: Scheduled): void {
    const dueAt = scheduledFor ?? nextFireAt;
    this.scheduled.delete(id);
    if (!dueAt || this.scheduled.size >= MAX_PENDING) return;
    const kind = id === WAKE_UP ? 'wake-up' : 'prompt';
    this.scheduled.set(id, { name: `the ${kind} scheduled for ${new Date(dueAt).toISOString()}`, dueAt });
  }

  /** A turn begins, so what was due by `time` has come. */
  woke(time: number): void {
    for (const [id, { dueAt }] of this.scheduled) if (dueAt <= time) this.scheduled.delete(id);
  }
}
