import { join } from 'node:path';
import { v7 as uuidv7 } from 'uuid';
import type { Clock } from '../../../shared/src/clock.js';
import type { Logger } from '../../../shared/src/node/logger.js';
import { DATABASE_FILE } from '../../../shared/src/node/paths.js';
import type { RuleSettings } from '../core/model.js';
import type { HubSettings } from '../settings.js';
import { Committer } from './commit/committer.js';
import type { Database } from './db/sql.js';
import { createLogStore } from './outputs/log-store.js';
import { createBatchStore } from './queue/batch-store.js';
import { createBudgetStore } from './queue/budget-store.js';
import { createFleetStore } from './queue/fleet-store.js';
import { settleLandings } from './queue/landing-ends.js';
import { createScheduleStore } from './queue/schedules/schedule-store.js';
import { createSessionStore } from './queue/session-store.js';
import { createTaskStore } from './queue/task-store.js';
import type { Store } from './store.js';

/** Opens and migrates the database that the settings name, and loads only its driver. */
export async function openDatabase(settings: HubSettings, clock: Clock, logger: Logger): Promise<Database> {
  if (settings.database_url !== undefined) {
    const { openPostgres } = await import('./db/postgres/database.js');
    return openPostgres(settings.database_url, clock, logger);
  }
  const { openSqlite } = await import('./db/sqlite/database.js');
  return openSqlite(join(settings.data_dir, DATABASE_FILE), clock, logger);
}

export function createStore(
  database: Database,
  settings: RuleSettings,
  clock: Clock,
  newId: () => string = uuidv7,
): Store {
  const committer = new Committer(database, settings, clock, newId, settleLandings);
  const context = { database, committer, settings, clock, newId };
  const queue = { tasks: createTaskStore(context), batches: createBatchStore(context) };
  return {
    ...queue,
    budgets: createBudgetStore(context),
    schedules: createScheduleStore(context, queue),
    fleet: createFleetStore(context),
    sessions: createSessionStore(context),
    logs: createLogStore(context),
    subscribe: (listener) => committer.subscribe(listener),
    async ping() {
      await database.read.all('SELECT id FROM meta');
      if (committer.fault) throw committer.fault;
    },
    settle: () => committer.settle(),
  };
}
