import type { Clock } from '../../../shared/src/clock.js';
import { isEnded, type TaskStatus } from '../../../shared/src/statuses.js';
import type { Room } from '../memory/room.js';
import type { LogPage, Store } from '../store/store.js';

export interface LogPosition {
  generation: number;
  offset: number;
}

/** `stored` ends with what is there now, `attempt` when that attempt does, and `task` when the task does. */
export type LogExtent = 'stored' | 'attempt' | 'task';

/** How long a follower waits for the last words of an attempt that no longer counts, or that has reported its end. */
const LAST_WORDS_MS = 3_000;

/** Reads a task's log onwards from a position, through as many attempts as its extent covers. */
export class LogReader {
  /** The task's, at the last look. */
  status?: TaskStatus;
  private quietSince?: number;

  constructor(
    private readonly store: Store,
    private readonly clock: Clock,
    private readonly taskId: string,
    private position: LogPosition,
    private readonly extent: LogExtent,
  ) {}

  /** Hands over all that is stored, and resolves to whether that was the end. */
  async advance(room: Room, deliver: (chunks: LogPage['chunks']) => Promise<void>): Promise<boolean> {
    for (;;) {
      // The task is read before the log, so that an end is never seen ahead of the text that preceded it.
      const { seq, status, generation: latest } = await this.store.tasks.locate(this.taskId);
      const { generation } = this.position;
      this.status = status;
      if (generation > latest) return this.extent === 'stored' || isEnded(status);
      const state = await this.drain(seq, room, deliver);
      if (this.extent === 'stored') return true;
      const isOver = generation < latest || isEnded(status) || (this.extent === 'attempt' && state !== 'open');
      if (!isOver || (state !== 'whole' && this.awaitsLastWords())) return false;
      if (this.extent === 'attempt' || generation === latest) return true;
      this.position = { generation: generation + 1, offset: 0 };
      this.quietSince = undefined;
    }
  }

  /** Stops at the size that the log had at first, so that a fast writer cannot hold it for ever. */
  private async drain(
    seq: number,
    room: Room,
    deliver: (chunks: LogPage['chunks']) => Promise<void>,
  ): Promise<LogPage['state']> {
    const { generation } = this.position;
    let page = await this.store.logs.read(seq, generation, this.position.offset, room);
    const { sizeBytes, state } = page;
    for (let last = page.chunks.at(-1); last; last = page.chunks.at(-1)) {
      await deliver(page.chunks);
      this.position = { generation, offset: last.endOffset };
      this.quietSince = undefined;
      if (last.endOffset >= sizeBytes) break;
      page = await this.store.logs.read(seq, generation, last.endOffset, room);
    }
    return state;
  }

  private awaitsLastWords(): boolean {
    this.quietSince ??= this.clock.monotonic();
    return this.clock.monotonic() - this.quietSince < LAST_WORDS_MS;
  }
}
