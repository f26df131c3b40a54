// The database as the oracle reads it: by its own queries, into its own shapes, with none of the hub's code.
import type { Database } from '../../../hub/src/store/db/sql.js';

type Counts = Record<string, number>;

export interface CheckpointRow {
  sequence: number;
  work: { patch: string; bundle: string | null };
  session: { sha256: string } | null;
}

export interface AttemptRow {
  taskSeq: number;
  generation: number;
  agent: string;
  runner: string;
  assignedAt: number;
  startedAt?: number;
  finishedAt?: number;
  cancelReason?: string;
  /** Absent while it is open. */
  outcome?: string;
  failure?: { code: string; message: string };
  usage?: { output_tokens: number };
  reported?: true;
  stale?: true;
  questionId?: number;
  iteration?: number;
  result?: { output?: string; exit_code?: number; warnings?: { code: string }[] };
  checkpoint?: CheckpointRow;
  lateCheckpoint?: CheckpointRow;
  /** The hashes of its parts and artifacts, by name. */
  files?: Record<string, string>;
}

export interface MessageRow {
  id: number;
  kind: string;
  text: string;
  at: number;
  question_id?: number;
}

export interface TaskRow {
  seq: number;
  id: string;
  name: string;
  status: string;
  generation: number;
  retryCount: number;
  revivable?: true;
  failure?: { code: string };
  usage?: { output: number };
  resultGeneration: number | null;
  attention: string[] | null;
  review?: { generation: number };
  question?: { id: number };
  dialogue?: { heard: number };
  messages: MessageRow[];
  createdAt: number;
  finishedAt: number | null;
  /** The attempt of generation n is at n - 1. */
  attempts: AttemptRow[];
}

export interface AgentRow {
  name: string;
  drained: boolean;
  capabilities?: string[];
  offlineSince: number | null;
  awaySince: number | null;
  runners: { name: string; circuit: { state: string } }[];
  open: AttemptRow[];
}

export interface EventRow {
  id: number;
  type: string;
  task?: TaskRow;
  generation: number;
  agent: string;
  runner: string;
  reason?: string;
  action?: string;
  state: string;
  retry_at?: string;
}

export interface Rows {
  /** By name. */
  tasks: Map<string, TaskRow>;
  /** Rows, so that two of one name are noticed. */
  taskCount: number;
  agents: Map<string, AgentRow>;
  batches: { name: string; createdAt: number; counts: Counts; attention: number; finishedAt: number | null }[];
  counts: Counts;
  attention: { tasks: number; deadLetters: number };
  paused: boolean;
  /** Those since the rows before. */
  events: EventRow[];
  lastEventId: number;
}

export const NO_ROWS: Rows = {
  tasks: new Map(),
  taskCount: 0,
  agents: new Map(),
  batches: [],
  counts: {},
  attention: { tasks: 0, deadLetters: 0 },
  paused: false,
  events: [],
  lastEventId: 0,
};

/** One text for all tables: this runs after every commit, and a row costs more to fetch than to parse. */
const EVERYTHING = `SELECT '[' || (SELECT state FROM meta)
  || ',[' || (SELECT coalesce(group_concat(printf('[%d,"%s","%s",%d,%d,%d,%s,%s]',
       seq, id, status, result_generation, created_at, finished_at, state, coalesce(attention, 'null'))), '') FROM tasks)
  || '],[' || (SELECT coalesce(group_concat(state), '') FROM agents)
  || '],[' || (SELECT coalesce(group_concat(printf('[%s,%s]', state, coalesce(result, 'null'))), '') FROM attempts)
  || '],[' || (SELECT coalesce(group_concat(printf('[%d,%s]', finished_at, state)), '') FROM batches)
  || '],[' || (SELECT coalesce(group_concat(printf('[%d,%s]', id, bodies)), '') FROM events WHERE id > ?)
  || '],[' || (SELECT coalesce(group_concat(printf('[%d,%d,%d,%s]',
       task_seq, generation, is_late, manifest)), '') FROM checkpoints)
  || '],[' || (SELECT coalesce(group_concat(printf('[%d,%d,"%s","%s"]',
       task_seq, generation, name, sha256)), '') FROM artifacts WHERE sha256 IS NOT NULL)
  || '],[' || (SELECT coalesce(group_concat(printf('[%d,%s]', task_seq, body)), '') FROM messages)
  || ']]' AS text`;

/** A null number is read as 0. */
type Everything = [
  meta: Pick<Rows, 'counts' | 'attention' | 'paused'>,
  tasks: [number, string, string, number, number, number, TaskRow, TaskRow['attention']][],
  agents: AgentRow[],
  attempts: [AttemptRow, AttemptRow['result'] | null][],
  batches: [number, Rows['batches'][number]][],
  events: [lastId: number, run: (EventRow & { task_id?: string })[]][],
  checkpoints: [seq: number, generation: number, isLate: number, CheckpointRow][],
  files: [seq: number, generation: number, name: string, sha256: string][],
  messages: [seq: number, MessageRow][],
];

export async function readRows(read: Database['read'], before: Rows): Promise<Rows> {
  const [row] = await read.all<{ text: string }>(EVERYTHING, before.lastEventId);
  const [meta, tasks, agents, attempts, batches, events, checkpoints, files, messages]: Everything = JSON.parse(
    row?.text as string,
  );
  const bySeq = new Map<number, TaskRow>();
  for (const [seq, id, status, resultGeneration, createdAt, finishedAt, state, attention] of tasks) {
    const { name, generation, retryCount, revivable, failure, usage, review, question, dialogue } = state;
    bySeq.set(seq, {
      seq,
      id,
      name,
      status,
      generation,
      retryCount,
      revivable,
      failure,
      usage,
      attention,
      review,
      question,
      dialogue,
      messages: [],
      createdAt,
      resultGeneration: resultGeneration || null,
      finishedAt: finishedAt || null,
      attempts: [],
    });
  }
  for (const [seq, message] of messages) (bySeq.get(seq) as TaskRow).messages[message.id - 1] = message;
  const place = (attempt: AttemptRow): void => {
    (bySeq.get(attempt.taskSeq) as TaskRow).attempts[attempt.generation - 1] = attempt;
  };
  for (const [attempt, result] of attempts) {
    attempt.result = result ?? undefined;
    place(attempt);
  }
  for (const agent of agents) agent.open.forEach(place);
  const attemptAt = (seq: number, generation: number) => bySeq.get(seq)?.attempts[generation - 1] as AttemptRow;
  for (const [seq, generation, isLate, manifest] of checkpoints) {
    attemptAt(seq, generation)[isLate ? 'lateCheckpoint' : 'checkpoint'] = manifest;
  }
  for (const [seq, generation, name, sha256] of files) {
    const attempt = attemptAt(seq, generation);
    attempt.files = { ...attempt.files, [name]: sha256 };
  }
  const byId = new Map<string | undefined, TaskRow>([...bySeq.values()].map((task) => [task.id, task]));
  events.sort(([first], [second]) => first - second);
  return {
    tasks: new Map([...bySeq.values()].map((task) => [task.name, task])),
    taskCount: tasks.length,
    agents: new Map(agents.map((agent) => [agent.name, agent])),
    batches: batches.map(([finishedAt, state]) => Object.assign(state, { finishedAt: finishedAt || null })),
    counts: meta.counts,
    attention: meta.attention,
    paused: meta.paused,
    events: events.flatMap(([lastId, run]) =>
      run.map((body, index) =>
        Object.assign(body, { id: lastId - run.length + 1 + index, task: byId.get(body.task_id) }),
      ),
    ),
    lastEventId: events.at(-1)?.[0] ?? before.lastEventId,
  };
}
