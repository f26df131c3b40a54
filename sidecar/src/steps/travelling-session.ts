import type { SavedSession } from '../../../shared/src/checkpoint.js';
import { messageOf } from '../../../shared/src/problem.js';
import type { Usage } from '../../../shared/src/result.js';
import type { Logbook } from '../attempt/logbook.js';
import type { GrowingSession, RestingSession } from '../runners/local-session.js';
import { fuller, withEarlier } from '../runners/presets/metering.js';
import type { SessionPacker } from '../runners/presets/session-packer.js';

/** Plain JSON in the attempt's record: enough to pack the session after a restart, with no runner at hand. */
export interface SessionState {
  /** The session that was restored, or that the last run left. */
  resting?: RestingSession;
  /** The session of the run in progress. */
  growing?: GrowingSession;
  /** What the attempt's finished runs have used. */
  charged?: Usage;
}

export interface PackedSession {
  session: SavedSession;
  /** The attempt's total, with every token in the packed bytes. */
  usage?: Usage;
}

/** The agent's session, as it goes to the hub with each checkpoint. */
export class TravellingSession {
  private packer?: SessionPacker;
  private packing: Promise<unknown> = Promise.resolve();
  /** The attempt's total by the CLI's events, which also cover subagents. The file does not. */
  private reported?: Usage;

  constructor(
    private readonly state: SessionState,
    private readonly save: () => void,
    private readonly logbook: Pick<Logbook, 'masker' | 'say'>,
  ) {}

  grows(session: GrowingSession): void {
    this.state.growing = session;
    this.save();
  }

  used(total: Usage): void {
    this.reported = total;
  }

  /** No run is in progress. Without a `session`, the earlier one is still the best there is. */
  rests(session: RestingSession | undefined, charged: Usage | undefined): void {
    const { state } = this;
    // Most runners have no session, and some of them run thousands of times a second.
    if (!session && !state.growing && !state.resting) return;
    Object.assign(state, { resting: session ?? state.resting, growing: undefined, charged });
    this.reported = undefined;
    this.save();
  }

  /**
   * Writes the session to `file`, masked and compressed, unless nothing has changed since the last call. Undefined if
   * none is worth resuming, or if it is too large or cannot be read. It never throws.
   */
  pack(file: string): Promise<PackedSession | undefined> {
    const packed = this.packing
      .then(() => this.packNow(file))
      .catch((error) => {
        this.logbook.say(`The agent's session is not in this checkpoint: ${messageOf(error)}`);
        return undefined;
      });
    this.packing = packed;
    return packed;
  }

  private async packNow(file: string): Promise<PackedSession | undefined> {
    // Taken together, since a run may end while its file is read.
    const { growing, resting, charged } = this.state;
    const source = growing?.isWorthResuming ? growing : resting;
    if (!source) return undefined;
    // Loaded on demand, as the presets are.
    this.packer ??= new (await import('../runners/presets/session-packer.js')).SessionPacker(this.logbook.masker);
    const packed = await this.packer.pack(source, file);
    return packed && { session: packed.session, usage: fuller(withEarlier(charged, packed.used), this.reported) };
  }
}
