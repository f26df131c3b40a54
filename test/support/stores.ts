import { describe } from 'vitest';
import { createDatabase } from './postgres.js';
import { findTool } from './tools.js';

export interface TestStore {
  name: 'sqlite' | 'postgres';
  /** The hub settings of a new, empty store: `startHub({ ...(await store.settings()) })`. */
  settings(): Promise<{ database_url?: string }>;
}

/** A suite that is skipped without PostgreSQL. */
export function describePostgres(title: string, suite: () => void) {
  describe.skipIf(!findTool('postgres'))(title, suite);
}

/** Runs a suite once on each store. */
export function describeStores(title: string, suite: (store: TestStore) => void) {
  describe(`${title} on SQLite`, () => suite({ name: 'sqlite', settings: async () => ({}) }));
  describePostgres(`${title} on PostgreSQL`, () =>
    suite({ name: 'postgres', settings: async () => ({ database_url: await createDatabase() }) }),
  );
}
