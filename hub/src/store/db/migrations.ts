import { UserError } from '../../../../shared/src/problem.js';

/** How each database spells what the two do not share. */
export interface Dialect {
  integer: string;
  blob: string;
  /** A key that the database numbers itself, rising. */
  serialKey: string;
  /** Ends a table of small rows that is best stored in its key's order. */
  clustered: string;
  /** The statements that give `search_entries` its full-text index. */
  termIndex: string;
}

export type Migration = (dialect: Dialect) => string;

const firstSchema: Migration = ({ integer, blob, serialKey, clustered }) => `
  CREATE TABLE meta (id ${integer} PRIMARY KEY, state TEXT NOT NULL);
  INSERT INTO meta VALUES (1, '{}');

  CREATE TABLE tasks (
    seq ${integer} PRIMARY KEY,
    id TEXT NOT NULL,
    status TEXT NOT NULL,
    priority ${integer} NOT NULL,
    route_key TEXT,
    due_at ${integer},
    agent TEXT,
    runner TEXT,
    failure_code TEXT,
    result_generation ${integer},
    created_at ${integer} NOT NULL,
    finished_at ${integer},
    terms TEXT NOT NULL,
    state TEXT NOT NULL
  );
  CREATE INDEX tasks_ready ON tasks (route_key, priority DESC, seq) WHERE route_key IS NOT NULL;
  CREATE INDEX tasks_due ON tasks (due_at) WHERE due_at IS NOT NULL;
  CREATE INDEX tasks_by_status ON tasks (status, seq) WHERE status <> 'completed';
  -- In place of an index on tasks, which PostgreSQL would add to at every change of a task.
  CREATE TABLE task_ids (task_id TEXT PRIMARY KEY, task_seq ${integer} NOT NULL) ${clustered};

  CREATE TABLE specs (task_seq ${integer} PRIMARY KEY, search TEXT NOT NULL, spec TEXT NOT NULL);
  CREATE TABLE labels (
    label TEXT NOT NULL, task_seq ${integer} NOT NULL, PRIMARY KEY (label, task_seq)
  ) ${clustered};
  CREATE TABLE dependencies (
    needed_seq ${integer} NOT NULL, task_seq ${integer} NOT NULL, PRIMARY KEY (needed_seq, task_seq)
  ) ${clustered};
  CREATE TABLE idempotency_keys (
    key_hash TEXT PRIMARY KEY, body_hash TEXT NOT NULL, seq ${integer} NOT NULL
  ) ${clustered};
  CREATE TABLE routes (
    route_key TEXT PRIMARY KEY,
    revision ${integer} NOT NULL,
    head_priority ${integer} NOT NULL,
    head_seq ${integer} NOT NULL,
    needs TEXT NOT NULL
  );
  CREATE INDEX routes_changed ON routes (revision);

  CREATE TABLE batches (
    first_seq ${integer} PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    due_at ${integer},
    finished_at ${integer},
    state TEXT NOT NULL
  );
  CREATE INDEX batches_due ON batches (due_at) WHERE due_at IS NOT NULL;
  CREATE TABLE batch_receipts (first_seq ${integer} PRIMARY KEY, key_hash TEXT, task_ids TEXT NOT NULL);

  CREATE TABLE agents (name TEXT PRIMARY KEY, revision ${integer} NOT NULL, state TEXT NOT NULL);
  CREATE TABLE attempts (
    task_seq ${integer} NOT NULL,
    generation ${integer} NOT NULL,
    state TEXT NOT NULL,
    result TEXT,
    PRIMARY KEY (task_seq, generation)
  );
  CREATE TABLE events (
    id ${integer} PRIMARY KEY, at ${integer} NOT NULL, of_tasks ${integer} NOT NULL, bodies TEXT NOT NULL
  );

  CREATE TABLE logs (
    task_seq ${integer} NOT NULL,
    generation ${integer} NOT NULL,
    last_seq ${integer} NOT NULL,
    size_bytes ${integer} NOT NULL,
    PRIMARY KEY (task_seq, generation)
  ) ${clustered};
  CREATE TABLE log_chunks (
    task_seq ${integer} NOT NULL,
    generation ${integer} NOT NULL,
    end_offset ${integer} NOT NULL,
    stream TEXT NOT NULL,
    bytes ${blob} NOT NULL,
    PRIMARY KEY (task_seq, generation, end_offset)
  );

  CREATE TABLE artifacts (
    id ${serialKey},
    task_seq ${integer} NOT NULL,
    generation ${integer} NOT NULL,
    name TEXT NOT NULL,
    size_bytes ${integer} NOT NULL,
    sha256 TEXT,
    created_at ${integer} NOT NULL
  );
  CREATE INDEX artifacts_of_attempt ON artifacts (task_seq, generation);
  CREATE TABLE artifact_chunks (
    artifact_id ${integer} NOT NULL, part ${integer} NOT NULL, bytes ${blob} NOT NULL, PRIMARY KEY (artifact_id, part)
  );

  CREATE TABLE runtime_events (id ${serialKey}, at ${integer} NOT NULL, task_id TEXT, body TEXT NOT NULL);
  CREATE INDEX runtime_events_of_task ON runtime_events (task_id);
  CREATE TABLE friction_events (id ${serialKey}, at ${integer} NOT NULL, task_id TEXT, body TEXT NOT NULL);
  CREATE INDEX friction_events_of_task ON friction_events (task_id);
  CREATE TABLE waste (
    task_id TEXT NOT NULL,
    generation ${integer} NOT NULL,
    at ${integer} NOT NULL,
    wasted_ms ${integer} NOT NULL,
    wasted_usd DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (task_id, generation)
  ) ${clustered};
  CREATE INDEX waste_by_time ON waste (at);
  CREATE TABLE activity (
    at ${integer} PRIMARY KEY,
    started ${integer} NOT NULL,
    completed ${integer} NOT NULL,
    failed ${integer} NOT NULL,
    wait_ms ${integer} NOT NULL,
    cost_usd DOUBLE PRECISION NOT NULL,
    wasted_ms ${integer} NOT NULL,
    wasted_usd DOUBLE PRECISION NOT NULL
  );
  CREATE TABLE issues (cause TEXT PRIMARY KEY, body TEXT NOT NULL);

  CREATE TABLE outbox (
    id ${serialKey},
    url TEXT NOT NULL,
    message_id TEXT NOT NULL,
    created_at ${integer} NOT NULL,
    due_at ${integer} NOT NULL,
    tries ${integer} NOT NULL,
    payload TEXT NOT NULL
  );
  CREATE INDEX outbox_due ON outbox (url, due_at);

  CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    token_hash TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    agent TEXT,
    created_at ${integer} NOT NULL
  );
`;

/** The warnings of format 1 that put work in doubt. A migration keeps its own list, since it must never change. */
const FIRST_DOUBTS =
  `permission_denied empty_output patch_not_applied checkout_kept patch_incomplete delivery_incomplete
  push_failed artifact_skipped no_artifacts invalid_result data_too_large secret_in_artifact`.split(/\s+/);

/** Each with a comma before it. Neither database's JSON functions can read every result, so this matches text. */
const doubtsInResult = FIRST_DOUBTS.map(
  (code) => `CASE WHEN result LIKE '%"warnings":[%{"code":"${code}","message":"%' THEN ',"${code}"' ELSE '' END`,
).join(' || ');

const secondSchema: Migration = ({ integer, clustered, termIndex }) => `
  -- The parts of checkpoints are stored as artifacts are, and are neither listed nor counted with them.
  ALTER TABLE artifacts ADD COLUMN is_part ${integer} NOT NULL DEFAULT 0;
  CREATE TABLE checkpoints (
    task_seq ${integer} NOT NULL,
    generation ${integer} NOT NULL,
    is_late ${integer} NOT NULL,
    saved_at ${integer} NOT NULL,
    manifest TEXT NOT NULL,
    PRIMARY KEY (task_seq, generation, is_late)
  );

  -- Format 1 noted on the task that some attempt had left work. Format 2 notes it on the attempt.
  UPDATE attempts SET state = '{"leftWork":true,' || substr(state, 2)
  WHERE task_seq IN (SELECT seq FROM tasks WHERE status <> 'completed' AND tasks.state LIKE '%"interrupted":true%')
  AND (result LIKE '%"base_commit":"%' OR result LIKE '%"session_id":"%');

  -- These tasks need a capability now. One that is ready leaves its route, and the first sweep gives it a new one.
  UPDATE tasks SET
    terms = '{"capabilities":["artifact_guard"],' || substr(terms, 2),
    due_at = CASE WHEN route_key IS NULL THEN due_at ELSE 0 END,
    route_key = NULL
  WHERE status <> 'completed' AND terms NOT LIKE '%"needsCommands":true%' AND EXISTS (
    SELECT 1 FROM specs WHERE task_seq = seq AND spec LIKE '%"artifacts":["%' AND spec NOT LIKE '%"workspace":{"repo":%'
  );

  ALTER TABLE activity ADD COLUMN unpriced ${integer} NOT NULL DEFAULT 0;

  -- Why a task needs a person, as a JSON list. It is gathered as items that each begin with a comma.
  ALTER TABLE tasks ADD COLUMN attention TEXT;
  UPDATE tasks SET attention = ',"' || CASE WHEN status = 'cancelled' THEN failure_code ELSE status END || '"'
  WHERE status IN ('failed', 'dead_letter', 'partial_pass')
  OR (status = 'cancelled' AND failure_code IN ('dependency_failed', 'batch_timeout'));
  UPDATE tasks SET attention = NULLIF(COALESCE(attention, '') || (
    SELECT ${doubtsInResult} FROM attempts WHERE task_seq = seq AND generation = result_generation
  ), '')
  WHERE (status = 'completed' OR attention IS NOT NULL) AND EXISTS (
    SELECT 1 FROM attempts WHERE task_seq = seq AND generation = result_generation AND result LIKE '%"warnings":[{%'
  );
  UPDATE tasks SET attention = '[' || substr(attention, 2) || ']' WHERE attention IS NOT NULL;
  CREATE INDEX tasks_attention ON tasks (seq) WHERE attention IS NOT NULL;
  UPDATE batches SET state = '{"attention":' || (
    SELECT count(*) FROM tasks WHERE attention IS NOT NULL AND seq >= batches.first_seq
    AND seq < COALESCE((SELECT min(first_seq) FROM batches AS later WHERE later.first_seq > batches.first_seq), 9007199254740991)
    AND terms LIKE '%"batchId":"' || batches.id || '"%'
  ) || ',' || substr(state, 2);
  UPDATE meta SET state = '{"attention":{"tasks":' || (SELECT count(*) FROM tasks WHERE attention IS NOT NULL)
    || ',"deadLetters":' || (SELECT count(*) FROM tasks WHERE status = 'dead_letter') || '},' || substr(state, 2)
  WHERE state <> '{}';

  -- Seqs that are set aside for a large submission, whose specs are stored in steps before its tasks are.
  CREATE TABLE reservations (first_seq ${integer} PRIMARY KEY, total ${integer} NOT NULL, at ${integer} NOT NULL);

  -- What a wide join waits for, beyond the few tasks that its own row lists.
  CREATE TABLE waits (
    task_seq ${integer} NOT NULL, needed_seq ${integer} NOT NULL, PRIMARY KEY (task_seq, needed_seq)
  ) ${clustered};

  -- The blocks of 64 seqs in which a sidecar or a runner occurs. The mark 'runner' stands for any runner.
  CREATE TABLE task_marks (mark TEXT NOT NULL, block ${integer} NOT NULL, PRIMARY KEY (mark, block)) ${clustered};
  INSERT INTO task_marks SELECT DISTINCT 'agent:' || agent, seq / 64 FROM tasks WHERE agent IS NOT NULL;
  INSERT INTO task_marks SELECT DISTINCT COALESCE('runner:' || runner, 'runner'), seq / 64 FROM tasks;
  CREATE INDEX task_marks_by_block ON task_marks (block);

  -- The sweep fills it.
  CREATE TABLE short_ids (core TEXT NOT NULL, task_seq ${integer} NOT NULL, PRIMARY KEY (core, task_seq)) ${clustered};

  -- 1 for work that has no verdict, and needs no attention.
  ALTER TABLE tasks ADD COLUMN unreviewed ${integer};
  UPDATE tasks SET unreviewed = 1, state = '{"hasWork":true,' || substr(state, 2)
  WHERE status = 'completed' AND attention IS NULL AND (EXISTS (
    SELECT 1 FROM artifacts WHERE task_seq = seq AND generation = result_generation
    AND name = 'changes.patch' AND size_bytes > 0
  ) OR EXISTS (
    SELECT 1 FROM attempts WHERE task_seq = seq AND generation = result_generation AND result LIKE '%"session_id":"%'
  ));
  CREATE INDEX tasks_unreviewed ON tasks (seq) WHERE unreviewed IS NOT NULL;

  -- When a task's work got its verdict, and what it adds to the outcomes. Format 1 had no verdicts.
  ALTER TABLE tasks ADD COLUMN judged_at ${integer};
  ALTER TABLE tasks ADD COLUMN judged TEXT;
  CREATE INDEX tasks_judged ON tasks (judged_at) WHERE judged_at IS NOT NULL;

  CREATE TABLE follow_ups (task_seq ${integer} PRIMARY KEY, followed_seq ${integer} NOT NULL);
  INSERT INTO follow_ups SELECT task_seq, min(needed_seq) FROM dependencies JOIN tasks ON seq = needed_seq
  WHERE task_seq IN (SELECT task_seq FROM specs WHERE spec LIKE '%"follow_up_of":"%')
  AND (SELECT spec FROM specs WHERE specs.task_seq = dependencies.task_seq) LIKE '%"follow_up_of":"' || id || '"%'
  GROUP BY task_seq;
  CREATE INDEX follow_ups_of_task ON follow_ups (followed_seq);

  -- The bundles of users' local changes belong to no task.
  CREATE INDEX artifacts_local_changes ON artifacts (sha256) WHERE task_seq = 0;

  CREATE TABLE messages (
    task_seq ${integer} NOT NULL, id ${integer} NOT NULL, body TEXT NOT NULL, PRIMARY KEY (task_seq, id)
  );

  -- 1 for a batch whose cap needs a person.
  ALTER TABLE batches ADD COLUMN cap_alert ${integer};
  CREATE INDEX batches_cap_alert ON batches (first_seq) WHERE cap_alert IS NOT NULL;

  -- A token that has expired is marked, so that a clock that is set back does not revive it.
  ALTER TABLE tokens ADD COLUMN expires_at ${integer};
  ALTER TABLE tokens ADD COLUMN has_expired ${integer} NOT NULL DEFAULT 0;

  -- The template comes last, so that SQLite reads the other columns without it.
  CREATE TABLE schedules (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    next_at ${integer},
    counted_to ${integer} NOT NULL,
    token_hash TEXT,
    state TEXT NOT NULL,
    template TEXT NOT NULL
  );
  CREATE TABLE schedule_runs (
    schedule_id TEXT NOT NULL, number ${integer} NOT NULL, body TEXT NOT NULL, PRIMARY KEY (schedule_id, number)
  );

  CREATE TABLE search_entries (
    task_seq ${integer} PRIMARY KEY, version TEXT NOT NULL, weights TEXT NOT NULL, terms TEXT NOT NULL
  );
  ${termIndex}

  -- Yet to be indexed: what the events after one id tell of, and the tasks before one seq, which are older than the index.
  CREATE TABLE search_progress (id ${integer} PRIMARY KEY, after_event ${integer} NOT NULL, before_seq ${integer} NOT NULL);
  INSERT INTO search_progress
  VALUES (1, (SELECT COALESCE(max(id), 0) FROM events), (SELECT COALESCE(max(seq) + 1, 0) FROM tasks));

  -- The earlier results that an attempt was given.
  CREATE TABLE recalls (
    task_seq ${integer} NOT NULL, generation ${integer} NOT NULL, results TEXT NOT NULL, PRIMARY KEY (task_seq, generation)
  );
`;

/** A store's version is how many of these it has had. A released one is never edited. */
export const MIGRATIONS: readonly Migration[] = [firstSchema, secondSchema];

export function pendingMigrations(version: number, all: readonly Migration[], store: string): readonly Migration[] {
  if (version > all.length) {
    throw new UserError(
      `${store} was written by a newer Muster (format ${version}; this one reads up to ${all.length}). ` +
        'It is untouched: upgrade this hub',
    );
  }
  return all.slice(version);
}
