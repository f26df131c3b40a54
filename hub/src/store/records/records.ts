import type { Clock } from '../../../../shared/src/clock.js';
import type { Database } from '../sql.js';
import type { Store } from '../store.js';
import { ArtifactRecords } from './artifacts.js';
import { AttemptContexts } from './attempt-context.js';
import { EventRecords } from './events.js';
import { ExpiryRecords } from './expiry.js';
import { OutboxRecords } from './outbox.js';
import { TaskSearch } from './task-search.js';
import { TelemetryRecords } from './telemetry.js';
import { TokenRecords } from './tokens.js';

/** What is read and written beside the queue, with no part in its rules. */
export interface Records {
  artifacts: ArtifactRecords;
  contexts: AttemptContexts;
  events: EventRecords;
  expiry: ExpiryRecords;
  outbox: OutboxRecords;
  search: TaskSearch;
  telemetry: TelemetryRecords;
  tokens: TokenRecords;
}

export function createRecords(database: Database, store: Store, clock: Clock): Records {
  return {
    artifacts: new ArtifactRecords(database),
    contexts: new AttemptContexts(database, store.tasks),
    events: new EventRecords(database),
    expiry: new ExpiryRecords(database),
    outbox: new OutboxRecords(database),
    search: new TaskSearch(database, clock),
    telemetry: new TelemetryRecords(database),
    tokens: new TokenRecords(database),
  };
}
