import type { HubMessage, ReconcileAction, ReportEntry } from '../../../shared/src/messages.js';
import type { AttemptReport } from '../../../shared/src/result.js';
import { markStarted } from './assignment.js';
import type { Change } from './change.js';
import { closeAsLost, closeAsUnstarted, closeByReport, keepStaleReport } from './closing.js';
import { runnerRecord } from './health.js';
import { countAsUseful } from './ledger.js';
import type { AgentRecord, AttemptRecord } from './model.js';
import { refundLoss } from './retries.js';
import { isRevivable } from './revival.js';
import { sendTold } from './task-control.js';
import { setWaste } from './telemetry.js';
import { BATCH_GATE } from './terms.js';
import { setStatus } from './transitions.js';

/** The agent's own attempt of that task and generation, open or closed. */
export type FindAttempt = (taskId: string, generation: number) => AttemptRecord | undefined;

export function isOpen(attempt: AttemptRecord): boolean {
  return attempt.outcome === undefined;
}

/** Reopens an attempt that the stuck sweep closed, if nothing has taken its place. */
function reviveIfPossible(change: Change, attempt: AttemptRecord): void {
  if (isOpen(attempt) || attempt.reported) return;
  const task = change.task(attempt.taskSeq);
  if (!isRevivable(task, attempt)) return;
  // It has one chance: once told to abort, its slot goes to other work.
  task.state.revivable = undefined;
  change.writes.tasks.add(task);
  // A batch's limit only paces its tasks, which is not worth throwing paid work away for.
  if (change.fleet.fullGate(task.terms.gates?.filter((gate) => !gate.key.startsWith(BATCH_GATE)))) return;
  refundLoss(change, task);
  const batch = change.editBatch(task);
  if (batch) batch.state.runTimeMs -= attempt.waste?.ms ?? 0;
  setWaste(change, attempt, 0, 0);
  countAsUseful(change, attempt);
  const agent = change.fleet.agentOf(attempt);
  const trial = (attempt.trial && runnerRecord(agent, attempt.runner).circuit.state === 'half_open') || undefined;
  Object.assign(attempt, { outcome: undefined, finishedAt: undefined, failure: undefined, waste: undefined, trial });
  attempt.told = task.state.dialogue?.last;
  change.writes.attempts.set(attempt, undefined);
  change.fleet.addAttempt(attempt);
  change.reshape(agent);
  setStatus(change, task, attempt.startedAt === undefined ? 'assigned' : 'running');
}

/** Takes an attempt's report, however often it comes, and says whether it is the one that counts. */
export function takeReport(change: Change, attempt: AttemptRecord, report: AttemptReport): boolean {
  if (isOpen(attempt)) closeByReport(change, attempt, report);
  else if (!attempt.reported) keepStaleReport(change, attempt, report);
  return !attempt.stale;
}

function decide(attempt: AttemptRecord, state: ReportEntry['state']): ReconcileAction {
  if (!isOpen(attempt)) return state === 'finished' && attempt.reported && !attempt.stale ? 'accepted' : 'abort';
  if (state === 'running') return attempt.cancelReason ? 'abort' : 'continue';
  return state === 'finished' ? 'accepted' : 'requeued';
}

function noteDecision(change: Change, attempt: AttemptRecord, action: ReconcileAction): void {
  const { generation, agent } = attempt;
  change.taskEvent(change.task(attempt.taskSeq), 'reconciled', { generation, agent, action });
}

function loseToCrash(change: Change, attempt: AttemptRecord): void {
  const message = `The sidecar ${attempt.agent} restarted during this attempt. Its own log says why it stopped`;
  closeAsLost(change, attempt, { code: 'agent_lost', message }, change.now);
}

function loseToSilence(change: Change, attempt: AttemptRecord): void {
  const message = `The sidecar ${attempt.agent} knows nothing of this attempt. It has lost its journal, or the hub's store was restored from a backup`;
  closeAsLost(change, attempt, { code: 'agent_lost', message }, change.now);
}

function settleEntry(change: Change, attempt: AttemptRecord, entry: ReportEntry): ReconcileAction {
  if (entry.state !== 'lost') reviveIfPossible(change, attempt);
  const action = decide(attempt, entry.state);
  if (isOpen(attempt) || !attempt.reported) noteDecision(change, attempt, action);
  if (entry.state === 'finished' && entry.result) takeReport(change, attempt, entry.result);
  else if (action === 'requeued') loseToCrash(change, attempt);
  else if (action === 'continue') markStarted(change, attempt, attempt.assignedAt);
  return action;
}

/** Answers a whole `state_report`. The tasks of its entries and of the agent's open attempts must be loaded. */
export function reconcile(
  change: Change,
  agent: AgentRecord,
  entries: readonly ReportEntry[],
  find: FindAttempt,
): void {
  const decisions: HubMessage<'state_report_ack'>['decisions'] = [];
  // A repeated report is older than the assignments since the first, so its silence about them means nothing.
  if (agent.session && !agent.session.reconciled) {
    const reported = new Set(entries.map((entry) => find(entry.task_id, entry.generation)));
    for (const attempt of agent.open.filter((each) => !reported.has(each))) {
      noteDecision(change, attempt, 'requeued');
      if (attempt.startedAt === undefined) closeAsUnstarted(change, attempt, 'never_arrived');
      else loseToSilence(change, attempt);
      decisions.push({ task_id: attempt.taskId, generation: attempt.generation, action: 'requeued' });
    }
    agent.session.reconciled = true;
    agent.awaySince = null;
    agent.present = true;
    change.reshape(agent);
  }
  for (const entry of entries) {
    const attempt = find(entry.task_id, entry.generation);
    const action = attempt ? settleEntry(change, attempt, entry) : 'abort';
    decisions.push({ task_id: entry.task_id, generation: entry.generation, action });
  }
  change.send(agent, { type: 'state_report_ack', decisions });
  for (const attempt of agent.open) sendTold(change, agent, attempt);
}
