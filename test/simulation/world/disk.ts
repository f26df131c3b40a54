import type { JournalStorage } from '../../../sidecar/src/link/journal.js';
import type { Stage } from './stage.js';

/** A machine's journal file. It outlives the sidecar, can fill up, and loses what was not synced with the power. */
export class Disk implements JournalStorage {
  readonly location = 'journal.jsonl';
  failedWrites = 0;
  fullUntil = 0;
  private bytes = Buffer.alloc(0);
  private syncedLength = 0;

  constructor(private readonly stage: Stage) {}

  read(): Uint8Array {
    return this.bytes;
  }

  append(bytes: Uint8Array): void {
    const fitting = this.isFull ? bytes.subarray(0, this.stage.chance.below(bytes.length)) : bytes;
    this.bytes = Buffer.concat([this.bytes, fitting]);
    this.refuseIfFull();
  }

  async sync(): Promise<void> {
    this.syncedLength = this.bytes.length;
  }

  replace(bytes: Uint8Array): void {
    this.refuseIfFull();
    this.bytes = Buffer.from(bytes);
    this.syncedLength = bytes.length;
  }

  losePower(): void {
    this.syncedLength += this.stage.chance.below(this.bytes.length - this.syncedLength + 1);
    this.bytes = this.bytes.subarray(0, this.syncedLength);
  }

  wipe(): void {
    this.bytes = Buffer.alloc(0);
    this.syncedLength = 0;
  }

  private get isFull(): boolean {
    return this.stage.timeline.now < this.fullUntil;
  }

  private refuseIfFull(): void {
    if (!this.isFull) return;
    this.failedWrites++;
    throw new Error('no space left on device');
  }
}
