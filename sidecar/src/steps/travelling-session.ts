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
  /** The last of the task's messages that a run has acted on, that `resting` holds, and that the run in progress got. */
  heard?: number;
  restingHeard?: number;
  hearing?: number;
}

export interface PackedSession {
  session: SavedSession;
  /** The attempt's total, with every token in the packed bytes. */
  usage?: Usage;
  /** The last of the task's messages that it holds. */
  heard?: number;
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

  get heard(): number | undefined {
    return this.state.heard;
  }

  /** The next run gets messages up to this one, which are news to the session. */
  willHear(lastMessage: number): void {
    this.state.hearing = lastMessage;
  }

  grows(session: GrowingSession): void {
    this.state.growing = session;
    this.save();
  }

  used(total: Usage): void {
    this.reported = total;
  }

  /** No run is in progress. Without a `session`, the earlier one is still the best there is. */
  rests(session: RestingSession | undefined, charged: Usage | undefined, heard?: number): void {
    const { state } = this;
    // Most runners have no session, and some of them run thousands of times a second.
    if (!session && !state.growing && !state.resting && !heard) return;
    // A session that may or may not hold a message does not travel, since the next attempt could not tell which.
    if (session && (heard ?? 0) >= (state.hearing ?? 0))
      Object.assign(state, { resting: session, restingHeard: heard });
    Object.assign(state, { growing: undefined, hearing: undefined, charged, heard });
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
    const { growing, resting, charged, heard, restingHeard, hearing } = this.state;
    const usageWith = (used: Usage | undefined): Usage | undefined => fuller(withEarlier(charged, used), this.reported);
    if (growing?.isWorthResuming) {
      const packed = await this.packFrom(growing, file);
      if (hearing === undefined || packed?.hasResponse) {
        return packed && { session: packed.session, usage: usageWith(packed.used), heard: hearing ?? heard };
      }
    }
    const packed = resting && (await this.packFrom(resting, file));
    return packed && { session: packed.session, usage: usageWith(undefined), heard: restingHeard };
  }

  private async packFrom(source: GrowingSession | RestingSession, file: string): ReturnType<SessionPacker['pack']> {
    // Loaded on demand, as the presets are.
    this.packer ??= new (await import('../runners/presets/session-packer.js')).SessionPacker(this.logbook.masker);
    return this.packer.pack(source, file);
  }
}
