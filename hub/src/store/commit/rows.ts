// Records to rows and back, for both databases.

import type { TaskStatus } from '../../../../shared/src/statuses.js';
import { isUnreviewedWork } from '../../core/attention.js';
import { escapesCap, holdsTasksBack } from '../../core/cap.js';
import type { Writes } from '../../core/change.js';
import { firstMeta } from '../../core/meta.js';
import type { AttemptId, AttemptRecord, BatchRecord, Meta, TaskRecord, Terms } from '../../core/model.js';
import { encodeJson } from '../../memory/packed-json.js';
import type { RowChange, Sql, SqlValue, Table } from '../db/sql.js';
import { TABLES } from '../db/tables.js';
import { encodeEvents } from './event-rows.js';
import { judgedAt, judgedStep } from './judged-step.js';
import { encodeMarks } from './task-marks.js';
import { spillWaits } from './waits.js';

/** Of all their texts together. */
const SHARED_TERMS_LENGTH = 500_000;
let sharedLength = 0;
const termsByText = new Map<string, Terms>();
const textByTerms = new WeakMap<Terms, string>();

/** Like tasks share one object, so that their terms are parsed, and their route is hashed, once. */
export function sharedTerms(text: string): Terms {
  let terms = termsByText.get(text);
  if (!terms) {
    sharedLength += text.length;
    if (sharedLength > SHARED_TERMS_LENGTH) {
      termsByText.clear();
      sharedLength = text.length;
    }
    terms = JSON.parse(text) as Terms;
    termsByText.set(text, terms);
    textByTerms.set(terms, text);
  }
  return terms;
}

export function decodeMeta(text: string): Meta {
  return text === '{}' ? firstMeta() : JSON.parse(text);
}

export interface TaskRow {
  seq: number;
  id: string;
  status: TaskStatus;
  priority: number;
  route_key: string | null;
  due_at: number | null;
  agent: string | null;
  runner: string | null;
  result_generation: number | null;
  attention: string | null;
  created_at: number;
  finished_at: number | null;
  terms: string;
  state: string;
  /** Where the query brought it along. */
  spec?: string | null;
}

export function decodeTask(row: TaskRow): TaskRecord {
  return {
    seq: row.seq,
    id: row.id,
    status: row.status,
    priority: row.priority,
    routeKey: row.route_key,
    dueAt: row.due_at,
    agent: row.agent,
    runner: row.runner,
    resultGeneration: row.result_generation,
    attention: row.attention === null ? null : JSON.parse(row.attention),
    createdAt: row.created_at,
    finishedAt: row.finished_at,
    terms: sharedTerms(row.terms),
    state: JSON.parse(row.state),
  };
}

function changedTask(task: TaskRecord): SqlValue[] {
  const { seq, status, routeKey, dueAt, agent, runner, resultGeneration, attention, finishedAt, state } = task;
  const failureCode = state.failure?.code ?? null;
  const verdictAt = judgedAt(task);
  return [
    status,
    routeKey,
    dueAt,
    agent,
    runner,
    failureCode,
    resultGeneration,
    attention && JSON.stringify(attention),
    isUnreviewedWork(task) ? 1 : null,
    verdictAt,
    verdictAt === null ? null : JSON.stringify(judgedStep(task)),
    finishedAt,
    JSON.stringify(state),
    seq,
  ];
}

function newTask(task: TaskRecord): SqlValue[] {
  const row = changedTask(task);
  row.push(task.id, task.priority, task.createdAt, textByTerms.get(task.terms) ?? JSON.stringify(task.terms));
  return row;
}

export interface BatchRow {
  first_seq: number;
  id: string;
  due_at: number | null;
  finished_at: number | null;
  state: string;
}

export function decodeBatch(row: BatchRow): BatchRecord {
  const { id, first_seq, due_at, finished_at, state } = row;
  return { firstSeq: first_seq, id, dueAt: due_at, finishedAt: finished_at, state: JSON.parse(state) };
}

function batchRow(batch: BatchRecord): SqlValue[] {
  const { firstSeq, id, dueAt, finishedAt, state } = batch;
  return [
    firstSeq,
    id,
    dueAt,
    finishedAt,
    holdsTasksBack(batch) || escapesCap(batch) ? 1 : null,
    JSON.stringify(state),
  ];
}

export function encodeWrites(writes: Writes, now: number, revision: number, newId: () => string): RowChange[] {
  const changes: RowChange[] = [];
  const add = <T>(
    action: RowChange['action'],
    table: Table,
    records: Iterable<T>,
    row: (each: T) => SqlValue[],
  ): void => {
    const rows: SqlValue[][] = [];
    for (const record of records) rows.push(row(record));
    if (rows.length > 0) changes.push({ action, table, rows });
  };
  const json = JSON.stringify;
  add('insert', TABLES.waits, spillWaits(writes.tasks), (row) => row);
  add('upsert', TABLES.taskMarks, encodeMarks(writes), (row) => row);
  for (const task of writes.newTasks) writes.tasks.delete(task);
  add('insert', TABLES.events, encodeEvents(writes.events, now), (row) => row);
  add('insert', TABLES.tasks, writes.newTasks, newTask);
  add('insert', TABLES.taskIds, writes.newTasks, (task) => [task.id, task.seq]);
  add('update', TABLES.taskChanges, writes.tasks, changedTask);
  add('upsert', TABLES.batches, writes.batches, batchRow);
  add('upsert', TABLES.agents, writes.agents, (agent) => [agent.name, revision, json(agent)]);
  add('upsert', TABLES.routes, writes.routes, ({ key, head, needs }) => [
    key,
    revision,
    head.priority,
    head.seq,
    json(needs),
  ]);
  add('upsert', TABLES.attempts, writes.attempts, ([attempt, result]) => [
    attempt.taskSeq,
    attempt.generation,
    json(attempt),
    result ? encodeJson(result) : null,
  ]);
  add('insert', TABLES.messages, writes.taskMessages, ({ taskSeq, message }) => [taskSeq, message.id, json(message)]);
  add('insert', TABLES.runtimeEvents, writes.runtimeEvents, (event) => [now, event.metadata.task_id, json(event)]);
  add('insert', TABLES.frictionEvents, writes.frictionEvents, (event) => [now, event.task_id, json(event)]);
  add('upsert', TABLES.waste, writes.waste, (a) => [a.taskId, a.generation, now, a.waste?.ms ?? 0, a.waste?.usd ?? 0]);
  add('upsert', TABLES.activity, writes.minutes, ([at, minute]) => [
    at,
    minute.started,
    minute.completed,
    minute.failed,
    minute.waitMs,
    minute.costUsd,
    minute.wastedMs,
    minute.wastedUsd,
    minute.unpriced ?? 0,
  ]);
  add('insert', TABLES.outbox, writes.webhooks, ({ url, payload }) => [url, `msg_${newId()}`, now, now, 0, payload]);
  return changes;
}

/** An attempt has a row only once it has closed. */
export async function closedAttempt(sql: Pick<Sql, 'all'>, id: AttemptId): Promise<AttemptRecord | undefined> {
  const query = 'SELECT state FROM attempts WHERE task_seq = ? AND generation = ?';
  const [row] = await sql.all<{ state: string }>(query, id.taskSeq, id.generation);
  return row && JSON.parse(row.state);
}
