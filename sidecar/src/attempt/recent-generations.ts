import type { AttemptRef } from '../../../shared/src/messages.js';

const TASKS_PER_HALF = 10_000;

/** The newest generation seen of each recent task. It forgets the older half at once, which costs nothing per task. */
export class RecentGenerations {
  private newer = new Map<string, number>();
  private older = new Map<string, number>();

  /** `held` lists the attempts that must not be forgotten, however old. */
  constructor(private readonly held: () => Iterable<AttemptRef>) {
    this.noteHeld();
  }

  /** Notes the attempt, and says whether it is newer than all others seen of its task. */
  admit(attempt: AttemptRef): boolean {
    if (attempt.generation <= this.newest(attempt.task_id)) return false;
    if (this.newer.size >= TASKS_PER_HALF) {
      this.older = this.newer;
      this.newer = new Map();
      this.noteHeld();
    }
    this.newer.set(attempt.task_id, attempt.generation);
    return true;
  }

  private newest(taskId: string): number {
    return this.newer.get(taskId) ?? this.older.get(taskId) ?? 0;
  }

  private noteHeld(): void {
    for (const { task_id, generation } of this.held())
      this.older.set(task_id, Math.max(generation, this.newest(task_id)));
  }
}
