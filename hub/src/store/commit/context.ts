import type { Clock } from '../../../../shared/src/clock.js';
import type { RuleSettings } from '../../core/model.js';
import type { Database } from '../db/sql.js';
import type { Committer } from './committer.js';

/** What the parts of the store share. */
export interface StoreContext {
  database: Database;
  committer: Committer;
  settings: RuleSettings;
  clock: Clock;
  newId: () => string;
}
