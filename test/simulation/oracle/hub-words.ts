import type { AttemptRef, HubMessage } from '../../../shared/src/messages.js';
import { attemptName, type Evidence, ensure } from './facts.js';
import type { AttemptRow } from './rows.js';

function stored({ rows }: Evidence, agent: string, { task_id, generation }: AttemptRef): [string, AttemptRow] {
  const task = [...rows.tasks.values()].find(({ id }) => id === task_id);
  const attempt = task?.attempts[generation - 1];
  ensure(task && attempt?.agent === agent, () => `${agent} was told of ${task_id}/${generation}, which is not its own`);
  return [attemptName(task.name, generation), attempt];
}

/** The result of a cancelled task's attempt is taken, and counts for nothing. */
function checkAccepted([name, { reported, stale, cancelReason }]: [string, AttemptRow]): void {
  ensure(reported && (!stale || cancelReason), () => `the result of ${name} was accepted, and is not stored as such`);
}

/** What a hub says is committed already, and it stops what it has given up on before it fills the slot again. */
export class HubWords {
  private readonly toldToStop = new Set<string>();

  check(evidence: Evidence, agent: string, frame: string): void {
    const find = (ref: AttemptRef): [string, AttemptRow] => stored(evidence, agent, ref);
    for (const message of [JSON.parse(frame)].flat() as HubMessage[]) {
      if (message.type === 'task_assign') this.checkAssigned(evidence, find(message));
      else if (message.type === 'task_cancel') this.toldToStop.add(find(message)[0]);
      else if (message.type === 'result_ack' && message.accepted) checkAccepted(find(message));
      if (message.type !== 'state_report_ack') continue;
      for (const decision of message.decisions) {
        if (decision.action === 'accepted') checkAccepted(find(decision));
        else if (decision.action === 'abort') this.toldToStop.add(find(decision)[0]);
      }
    }
  }

  private checkAssigned({ executions, rows }: Evidence, [assigned, { agent, assignedAt }]: [string, AttemptRow]): void {
    for (const [name, execution] of executions) {
      if (execution.agent !== agent || execution.state !== 'running' || this.toldToStop.has(name)) continue;
      const { finishedAt, failure } = rows.tasks.get(execution.task)?.attempts[execution.generation - 1] ?? {};
      ensure(
        finishedAt === undefined || finishedAt > assignedAt,
        () => `${agent} was given ${assigned}, and never told to stop ${name}, which was closed as ${failure?.code}`,
      );
    }
  }
}
