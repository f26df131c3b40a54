import type { Clock } from '../../../shared/src/clock.js';
import type { Logger } from '../../../shared/src/node/logger.js';
import type { Secrets } from '../output/secrets.js';
import type { Site } from '../sandbox/sandbox.js';

/** The machine, as all attempts of one sidecar share it. */
export interface Host extends Site {
  dataDir: string;
  /** Where the sidecar was started. */
  startFolder: string;
  secrets: Secrets;
  clock: Clock;
  logger: Logger;
}
