import type { Clock } from '../../../shared/src/clock.js';
import type { Database } from './db/sql.js';
import { ArtifactRecords } from './outputs/artifacts.js';
import { CheckpointRecords } from './outputs/checkpoints.js';
import { EventRecords } from './outputs/events.js';
import { LocalChangeRecords } from './outputs/local-changes.js';
import { OutboxRecords } from './outputs/outbox.js';
import { TelemetryRecords } from './outputs/telemetry.js';
import { AttemptContexts } from './queue/attempt-context.js';
import { ExpiryRecords } from './queue/expiry.js';
import { createFullText, type FullText } from './queue/full-text/full-text.js';
import { OutcomeRecords } from './queue/outcomes.js';
import { ReviewList } from './queue/review-list.js';
import { TaskSearch } from './queue/task-search.js';
import type { Store } from './store.js';
import { TokenRecords } from './token-records.js';

/** What is read and written beside the queue, with no part in its rules. */
export interface Records {
  artifacts: ArtifactRecords;
  checkpoints: CheckpointRecords;
  contexts: AttemptContexts;
  events: EventRecords;
  expiry: ExpiryRecords;
  fullText: FullText;
  localChanges: LocalChangeRecords;
  outbox: OutboxRecords;
  outcomes: OutcomeRecords;
  search: TaskSearch;
  telemetry: TelemetryRecords;
  tokens: TokenRecords;
  toReview: ReviewList;
}

export function createRecords(database: Database, store: Store, clock: Clock): Records {
  const search = new TaskSearch(database, clock);
  const fullText = createFullText(database, clock);
  return {
    artifacts: new ArtifactRecords(database),
    checkpoints: new CheckpointRecords(database.read),
    contexts: new AttemptContexts(database, store.tasks, fullText.recalls, clock),
    events: new EventRecords(database),
    expiry: new ExpiryRecords(database),
    fullText,
    localChanges: new LocalChangeRecords(database),
    outbox: new OutboxRecords(database),
    outcomes: new OutcomeRecords(database.read),
    search,
    telemetry: new TelemetryRecords(database),
    tokens: new TokenRecords(database),
    toReview: new ReviewList(database, search),
  };
}
