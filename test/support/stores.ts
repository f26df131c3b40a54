import { describe } from 'vitest';
import { createDatabase } from './postgres.js';
import { findTool } from './tools.js';

export interface TestStore {
  name: 'sqlite' | 'postgres';
  /** The hub settings of a new, empty store: `startHub({ ...(await store.settings()) })`. */
  settings(): Promise<{ database_url?: string }>;
}

/** A suite that is skipped without PostgreSQL. */
export function describePostgres(title: string, suite: () => void, tags: string[] = []) {
  describe.skipIf(!findTool('postgres'))(title, { tags }, suite);
}

/** Runs a suite once on each store. The pass on PostgreSQL is a slow test, unless `postgresTags` says otherwise. */
export function describeStores(title: string, suite: (store: TestStore) => void, postgresTags = ['slow']) {
  const postgres: TestStore = { name: 'postgres', settings: async () => ({ database_url: await createDatabase() }) };
  describe(`${title} on SQLite`, () => suite({ name: 'sqlite', settings: async () => ({}) }));
  describePostgres(`${title} on PostgreSQL`, () => suite(postgres), postgresTags);
}

/** The same, for a suite that starts no hub process and so is quick on both. */
export function describeConformance(title: string, suite: (store: TestStore) => void) {
  describeStores(title, suite, []);
}
