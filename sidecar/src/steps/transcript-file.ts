import { createHash } from 'node:crypto';
import { appendFileSync, statSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import type { Clock } from '../../../shared/src/clock.js';
import { formatBytes, LIMITS } from '../../../shared/src/limits.js';
import { messageOf } from '../../../shared/src/problem.js';
import type { TranscriptEntry } from '../../../shared/src/transcript.js';
import type { Logbook } from '../attempt/logbook.js';
import type { AttemptFolder } from '../execution/attempt-folder.js';
import { firstBytes, lastBytes } from '../output/text-tail.js';

const FILE = 'transcript.jsonl';
const NAME_LENGTH = 256;
/** Past this, entries are kept short, so that a flood of output leaves room for how the run ended. */
const CROWDED = { fromBytes: (LIMITS.transcriptBytes * 3) / 4, entryBytes: 2_048 };
const ROOM_FOR_LAST_NOTE = 1_024;

export type NewEntry = Omit<TranscriptEntry, 'at' | 'omitted_bytes'>;
type Packed = { file: string; sha256: string };

function withoutMiddle(text: string, limit: number): Pick<TranscriptEntry, 'text' | 'omitted_bytes'> {
  const bytes = Buffer.byteLength(text);
  if (bytes <= limit) return { text };
  const head = firstBytes(text, limit / 2);
  const tail = lastBytes(text, limit / 2);
  return { text: `${head}\n…\n${tail}`, omitted_bytes: bytes - Buffer.byteLength(head + tail) };
}

/** An attempt's transcript, masked, in a file that outlives the sidecar. Trouble with it never fails the attempt. */
export class TranscriptFile {
  private size = 0;
  private isClosed = false;
  private packed?: Packed & { size: number };

  constructor(
    private readonly folder: AttemptFolder,
    private readonly logbook: Pick<Logbook, 'masker' | 'say'>,
    private readonly clock: Clock,
  ) {}

  add({ iteration, kind, text, tool, call_id, failed }: NewEntry): void {
    if (this.isClosed) return;
    const { masker } = this.logbook;
    const name = (given: string | undefined): string | undefined => given && masker.mask(given).slice(0, NAME_LENGTH);
    const limit = this.size < CROWDED.fromBytes ? LIMITS.transcriptEntryBytes : CROWDED.entryBytes;
    const at = new Date(this.clock.now()).toISOString();
    // Masked before it is cut, since half of a secret would no longer be recognised.
    const content = withoutMiddle(masker.mask(text), limit);
    const line = JSON.stringify({ at, iteration, kind, tool: name(tool), call_id: name(call_id), failed, ...content });
    this.isClosed = this.size + Buffer.byteLength(line) > LIMITS.transcriptBytes - ROOM_FOR_LAST_NOTE;
    const full = `The transcript ends here, at its limit of ${formatBytes(LIMITS.transcriptBytes)}. The log goes on.`;
    this.append(this.isClosed ? JSON.stringify({ at, iteration, kind: 'note', text: full }) : line);
  }

  /** Compresses it as it is now. Nothing if it is empty. */
  async pack(): Promise<Packed | undefined> {
    const path = this.folder.file(FILE);
    try {
      const size = statSync(path, { throwIfNoEntry: false })?.size ?? 0;
      if (size === 0 || size === this.packed?.size || size > LIMITS.transcriptBytes) return this.packed;
      const bytes = await readFile(path);
      // A full disk or a power cut may have left half a line.
      const zipped = await promisify(gzip)(bytes.subarray(0, bytes.lastIndexOf('\n') + 1));
      const file = this.folder.file(`${FILE}.gz`);
      await writeFile(file, zipped, { mode: 0o600 });
      this.packed = { file, size, sha256: createHash('sha256').update(zipped).digest('hex') };
    } catch (error) {
      this.packed = undefined;
      this.logbook.say(`The transcript is not in this checkpoint: ${messageOf(error)}`);
    }
    return this.packed;
  }

  private append(line: string): void {
    try {
      appendFileSync(this.folder.file(FILE), `${line}\n`, { mode: 0o600 });
      this.size += Buffer.byteLength(line) + 1;
    } catch (error) {
      this.isClosed = true;
      this.logbook.say(`The transcript ends here: ${messageOf(error)}`);
    }
  }
}
