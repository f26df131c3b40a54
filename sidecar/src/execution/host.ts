import type { Clock } from '../../../shared/src/clock.js';
import type { Logger } from '../../../shared/src/node/logger.js';
import type { Secrets } from '../output/secrets.js';
import type { Processes } from '../process/types.js';

/** The machine, as all attempts of one sidecar share it. */
export interface Host {
  /** The sidecar's name. */
  name: string;
  dataDir: string;
  /** Where the sidecar was started. */
  startFolder: string;
  killGraceMs: number;
  processes: Processes;
  secrets: Secrets;
  clock: Clock;
  logger: Logger;
}
