import type { Client, Task, Waiting } from '../../../shared/client/index.js';
import { note } from '../output/terminal.js';

/** The reasons that do not pass as the queue moves, or that the submitter did not ask for. */
const OBSTACLES: readonly Waiting['reason'][] = ['no_agent', 'circuit_open', 'budget', 'paused'];
const SAMPLED_TASKS = 200;

export function isStuck({ waiting }: Task): boolean {
  return waiting !== null && OBSTACLES.includes(waiting.reason);
}

/** Says why tasks wait, once for each reason. */
export class WaitingNotes {
  private readonly said = new Set<string>();

  tell(task: Task): void {
    if (!task.waiting) return;
    const { reason, message } = task.waiting;
    const key = `${task.assignment_generation} ${reason} ${reason === 'no_agent' ? message : ''}`;
    if (!this.said.has(key)) note(`waiting (${reason}): ${message}`);
    this.said.add(key);
  }

  /** This is advice, so a failure to get it is not one of the command's. */
  async tellOfBatch(client: Client, batchId: string): Promise<void> {
    const queued = client.tasks({ batch_id: batchId, status: 'queued', brief: true });
    const page = await queued.page({ limit: SAMPLED_TASKS }).catch(() => undefined);
    for (const task of page?.items.filter(isStuck) ?? []) this.tell(task);
  }
}
