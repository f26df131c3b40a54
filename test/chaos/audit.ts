// The promises, checked from what the API tells and from what the tasks wrote down. It shares no rule with the hub.
import type { Agent, Attempt, HubEvent, Task } from '../../shared/client/index.js';
import { DOOMED_RETRIES, type TaskKind } from './plan.js';
import type { Execution } from './workload.js';

const FREE_REQUEUES = 10;
const ENDINGS = new Set(['completed', 'partial_pass', 'failed', 'dead_letter', 'cancelled']);
const AFTERWORDS = new Set(['reconciled', 'stale_result_discarded']);
const UNDISTURBED_RUNS: Record<TaskKind, number> = { plain: 1, untidy: 1, flaky: 2, doomed: DOOMED_RETRIES + 1 };

export interface History {
  task: Task;
  attempts: Attempt[];
  events: HubEvent[];
}

export interface Evidence {
  onlyHubsKilled: boolean;
  /** The tasks that a hub acknowledged. */
  receipts: { id: string; kind: TaskKind }[];
  histories: History[];
  executions: Execution[];
  agents: Agent[];
  /** Of tasks, and still there after the end. */
  processes: string[];
  complaints: string[];
}

const counts = (list: { generation?: number }[], last: number) =>
  list.length === last && list.every(({ generation }, index) => generation === index + 1);

function retriesUsed({ task, attempts }: History) {
  const isFree = (attempt: Attempt) => attempt.outcome === 'released' || attempt.failure?.code === 'wake_timeout';
  const free = attempts.filter(isFree).length;
  const charged = attempts.filter((attempt) => attempt.outcome === 'failed' && !isFree(attempt)).length;
  return charged + Math.max(0, free - FREE_REQUEUES) - (task.status === 'dead_letter' ? 1 : 0);
}

function* auditResult({ task, attempts, events }: History, kind: TaskKind, runs: Execution[]) {
  const expected = kind === 'doomed' ? 'dead_letter' : 'completed';
  if (task.status !== expected) yield `wrong end: ${task.status}, not ${expected}`;
  const fromEnd = events.slice(events.findIndex(({ type }) => ENDINGS.has(type)));
  const changes = fromEnd.map(({ type }) => type).filter((type) => !AFTERWORDS.has(type));
  if (changes.join() !== task.status) yield `changed after its end: ${changes}`;

  const accepted = attempts.filter((attempt) => attempt.outcome === 'completed' && !attempt.stale);
  if (accepted.length !== (task.status === 'completed' ? 1 : 0)) yield `accepted results: ${accepted.length}`;
  if (task.status === 'completed' && task.result?.output !== `${task.id} ${task.assignment_generation}`) {
    yield `wrong result: ${task.result?.output}`;
  }
  for (const { generation, outcome, failure } of attempts) {
    const claimed = outcome === 'completed' ? 0 : failure?.code === 'exit_code' ? 1 : undefined;
    const witnessed = runs.find((run) => run.generation === generation)?.exitCode;
    if (claimed !== undefined && claimed !== witnessed) yield `unwitnessed exit of generation ${generation}`;
  }
}

function* auditAttempts(history: History, runs: Execution[]) {
  const { task, attempts, events } = history;
  const last = task.assignment_generation;
  const assignments = events.filter(({ type }) => type === 'assigned');
  if (!counts(attempts, last) || !counts(assignments, last)) yield `generations do not count up to ${last}`;
  if (attempts.some(({ outcome }) => outcome === null)) yield 'an attempt is still open';
  const generations = runs.map(({ generation }) => generation);
  if (new Set(generations).size < runs.length) yield `one generation ran twice: ${generations}`;
  if (generations.some((generation) => generation > last)) yield `ran unassigned: ${generations}`;
  const retries = retriesUsed(history);
  const isEarly = task.status === 'dead_letter' && retries !== task.spec.max_retries;
  if (task.retry_count !== retries || isEarly) yield `retries: ${task.retry_count} counted, ${retries} used`;
}

function* auditTask(history: History | undefined, kind: TaskKind, runs: Execution[], onlyHubsKilled: boolean) {
  if (!history) yield 'lost';
  else if (!ENDINGS.has(history.task.status)) yield `stuck: ${history.task.waiting?.message ?? history.task.status}`;
  else {
    yield* auditResult(history, kind, runs);
    yield* auditAttempts(history, runs);
    if (onlyHubsKilled && runs.length !== UNDISTURBED_RUNS[kind]) yield `rerun: ${kind} ran ${runs.length} times`;
  }
}

export function auditFleet(evidence: Pick<Evidence, 'agents' | 'processes' | 'complaints'>) {
  return [
    ...evidence.agents.filter(({ running }) => running > 0).map(({ name }) => `${name} has a slot that is not free`),
    ...evidence.agents.filter(({ status }) => status !== 'online').map(({ name }) => `${name} did not come back`),
    ...evidence.processes.map((row) => `process left: ${row}`),
    ...evidence.complaints,
  ];
}

/** One line for each broken promise. */
export function audit(evidence: Evidence) {
  const histories = new Map(evidence.histories.map((history) => [history.task.id, history]));
  const runs = new Map(evidence.receipts.map(({ id }) => [id, [] as Execution[]]));
  for (const run of evidence.executions) runs.get(run.taskId)?.push(run);
  const seen = new Set([...histories.keys(), ...evidence.executions.map(({ taskId }) => taskId)]);
  return [
    ...evidence.receipts.flatMap(({ id, kind }) => {
      const findings = auditTask(histories.get(id), kind, runs.get(id) ?? [], evidence.onlyHubsKilled);
      return [...findings].map((finding) => `${id} ${finding}`);
    }),
    ...[...seen].filter((id) => !runs.has(id)).map((id) => `${id} has no receipt`),
    ...auditFleet(evidence),
  ];
}
