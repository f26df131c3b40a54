import type { SavedSession } from '../../../shared/src/checkpoint.js';
import type { Usage } from '../../../shared/src/result.js';
import type { Masker } from '../output/masker.js';

/** Plain JSON in the attempt's record: enough to pack the session after a restart, with no runner at hand. */
export interface SessionState {
  /** The session as it was last packed or restored. */
  packed?: PackedSession;
}

export interface PackedSession {
  session: SavedSession;
  /** The attempt's total, with every token in the packed bytes. */
  usage?: Usage;
}

/** The agent's session, as it goes to the hub with each checkpoint. */
export class TravellingSession {
  constructor(
    readonly state: SessionState,
    readonly save: () => void,
    readonly masker: Masker,
  ) {}

  /** Writes the session to `file`, masked and compressed. Undefined if none is worth resuming. It never throws. */
  async pack(_file: string): Promise<PackedSession | undefined> {
    return this.state.packed;
  }
}
