// What a sidecar's word on one attempt changes. `attempt` is absent when the agent has no such attempt.
import type { SidecarMessage } from '../../../shared/src/messages.js';
import { fillUsage } from '../../../shared/src/usage.js';
import { markStarted, reachIteration } from './assignment.js';
import type { Change } from './change.js';
import { closeAsUnstarted, closeByReport } from './closing.js';
import type { AgentRecord, AttemptRecord } from './model.js';
import { isOpen, takeReport } from './reconciliation.js';
import { takeUsage } from './spend.js';
import { sendCancel } from './task-control.js';

function takeWakeResult(change: Change, attempt: AttemptRecord, wake: SidecarMessage<'wake_result'>): void {
  if (attempt.startedAt !== undefined) return;
  if (wake.status === 'success') markStarted(change, attempt, change.now);
  else if (wake.status === 'stale') closeAsUnstarted(change, attempt, 'stale_assignment');
  else {
    const failure = wake.failure ?? {
      code: 'wake_failed',
      message: 'The sidecar could not start it, and gave no cause',
    };
    closeByReport(change, attempt, { outcome: 'failed', failure });
  }
}

function takeProgress(change: Change, attempt: AttemptRecord, progress: SidecarMessage<'task_progress'>): void {
  markStarted(change, attempt, change.now);
  attempt.lastWordAt = change.now;
  attempt.phase = progress.phase ?? attempt.phase;
  reachIteration(change, attempt, progress.iteration ?? 0);
  if (progress.usage) takeUsage(change, change.task(attempt.taskSeq), attempt, fillUsage(progress.usage));
}

export function takeWord(
  change: Change,
  agent: AgentRecord,
  attempt: AttemptRecord | undefined,
  message: SidecarMessage<'wake_result' | 'task_progress' | 'task_result'>,
): void {
  if (agent.unanswered && message.type !== 'task_progress') {
    agent.unanswered = null;
    change.reshape(agent);
  }
  if (message.type === 'task_result') {
    const accepted = attempt !== undefined && takeReport(change, attempt, message);
    change.send(agent, { type: 'result_ack', task_id: message.task_id, generation: message.generation, accepted });
  } else if (attempt && isOpen(attempt)) {
    change.writes.agents.add(agent);
    if (message.type === 'wake_result') takeWakeResult(change, attempt, message);
    else takeProgress(change, attempt, message);
  } else if (attempt && !attempt.reported && (message.type === 'task_progress' || message.status === 'success')) {
    // It runs an attempt that the hub has closed. The first order to stop it is lost if its commit's answer was.
    sendCancel(change, agent, attempt.taskId, attempt.generation, attempt.failure?.code ?? 'cancelled');
  }
}
