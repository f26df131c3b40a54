import {
  closeSync,
  existsSync,
  fdatasync,
  fsyncSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { inodeOf } from '../../../shared/src/node/inode.js';
import { messageOf, UserError } from '../../../shared/src/problem.js';
import type { JournalStorage } from './journal.js';

const syncData = promisify(fdatasync);

/** The journal as a file. `replace` opens it, so that comes before any `append`. */
export class JournalFile implements JournalStorage {
  readonly location: string;
  private descriptor = -1;
  private inode?: bigint;
  private syncing: Promise<unknown> = Promise.resolve();

  /** `requireFolder` throws while the folder cannot be used. */
  constructor(
    dataDir: string,
    private readonly requireFolder: () => void = () => {},
  ) {
    this.location = join(dataDir, 'journal.jsonl');
  }

  /** A write to a removed file succeeds, and is lost. */
  private get isRemoved(): boolean {
    return inodeOf(this.location) !== this.inode;
  }

  check(): void {
    this.requireFolder();
    if (this.descriptor >= 0 && this.isRemoved) throw new Error('it has been removed');
  }

  read(): Uint8Array {
    try {
      return existsSync(this.location) ? readFileSync(this.location) : new Uint8Array();
    } catch (error) {
      throw new UserError(`cannot read the journal ${this.location}: ${messageOf(error)}`);
    }
  }

  append(bytes: Uint8Array): void {
    if (this.isRemoved) this.check();
    writeFileSync(this.descriptor, bytes);
  }

  sync(): Promise<void> {
    const synced = syncData(this.descriptor);
    this.syncing = synced.catch(() => {});
    return synced;
  }

  replace(bytes: Uint8Array): void {
    this.requireFolder();
    const draft = `${this.location}.new`;
    const descriptor = openSync(draft, 'w', 0o600);
    try {
      writeFileSync(descriptor, bytes);
      fsyncSync(descriptor);
      renameSync(draft, this.location);
    } catch (error) {
      closeSync(descriptor);
      rmSync(draft, { force: true });
      throw error;
    }
    this.close();
    this.descriptor = descriptor;
    this.inode = inodeOf(this.location);
    const folder = openSync(dirname(this.location), 'r');
    try {
      fsyncSync(folder);
    } finally {
      closeSync(folder);
    }
  }

  close(): void {
    const { descriptor } = this;
    this.descriptor = -1;
    // A sync that is under way still uses the descriptor.
    if (descriptor >= 0) this.syncing.then(() => closeSync(descriptor)).catch(() => {});
  }
}
