import type { Clock } from '../../../shared/src/clock.js';
import { LIMITS } from '../../../shared/src/limits.js';
import { Lane } from './lane.js';
import { Share } from './share.js';

const MIB = 1024 * 1024;
const SMALL_REQUEST_BYTES = MIB / 2;
/** Short of the 30s that a client gives the hub. A released client does not try again, so a wait serves it better. */
const LONGEST_WAIT_MS = 20_000;

/**
 * The hub's budget for bytes in flight, sized for a heap of 512 MB. Each kind of traffic has a lane of its own, so
 * that large requests cannot keep out small ones, nor readers the sidecars' results.
 */
export class MemoryBudget {
  private readonly lanes: Record<'small' | 'large' | 'streams' | 'sockets', Lane>;

  constructor(private readonly clock: Clock) {
    this.lanes = {
      small: new Lane(32 * MIB, clock),
      large: new Lane(64 * MIB, clock),
      streams: new Lane(64 * MIB, clock),
      sockets: new Lane(32 * MIB, clock),
    };
  }

  forRequest(): Share {
    return new Share(this.requestLane, this.clock, LONGEST_WAIT_MS, LIMITS.requestMemoryBytes);
  }

  /** For an upload, a download, a log or a stream of events, which holds one piece at a time. */
  forStream(): Share {
    return new Share(() => this.lanes.streams, this.clock, LONGEST_WAIT_MS);
  }

  /** A sidecar is never refused: its socket is not read until there is room. */
  forSocket(): Share {
    return new Share(() => this.lanes.sockets, this.clock, Number.POSITIVE_INFINITY);
  }

  private readonly requestLane = (bytes: number): Lane =>
    bytes > SMALL_REQUEST_BYTES ? this.lanes.large : this.lanes.small;
}
