import type { Logger } from '../../../shared/src/node/logger.js';
import type { Oracle } from '../oracle/oracle.js';
import type { Chance } from './chance.js';
import type { Timeline } from './timeline.js';

/** What all parts of the world share. */
export interface Stage {
  timeline: Timeline;
  chance: Chance;
  oracle: Oracle;
  /** Adds a line to the story of the run. */
  tell(who: string, what: string): void;
}

/** The product survives its own bugs by logging them, so the simulation reads the log. */
export function loggerFor({ oracle, tell }: Stage, who: string): Logger {
  const ignore = (): void => {};
  const complain = (details: { err?: Error; reason?: string }, message: string): void => {
    if (details.err) oracle.fail(`${who} logged "${message}": ${details.err.stack}`);
    else tell(who, `${message}: ${details.reason ?? JSON.stringify(details)}`);
  };
  const logger = { isLevelEnabled: () => false, debug: ignore, info: ignore, warn: complain, error: complain };
  return logger as unknown as Logger;
}
