/** Part of the second migration. The template comes last, so that SQLite reads the other columns without it. */
export const scheduleTables = ({ integer }: { integer: string }): string => `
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
`;
