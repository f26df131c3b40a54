// A session as it travels: its file's whole lines, masked and compressed with gzip.

import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import type { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createGunzip, createGzip } from 'node:zlib';
import { isObject } from '../../../../shared/src/json-object.js';
import { LIMITS } from '../../../../shared/src/limits.js';
import type { Masker } from '../../output/masker.js';
import { isTooHeavy } from '../bounded-json.js';
import { wholeLines } from './session-file.js';

const BATCH_LENGTH = 256 * 1024;

/** Masks the strings and not the line's text, where a secret may be escaped twice, or a mask may split an escape. */
function maskLine(line: string, masker: Masker): string {
  if (isTooHeavy(line)) throw new RangeError('one of its lines has more values than fit in 4 MiB');
  let isChanged = false;
  const maskText = (text: string): string => {
    const masked = masker.mask(text);
    isChanged ||= masked !== text;
    return masked;
  };
  const mask = (value: unknown): unknown => {
    if (typeof value === 'string') return maskText(value);
    if (Array.isArray(value)) return value.map(mask);
    if (!isObject(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, each]) => [maskText(key), mask(each)]));
  };
  try {
    const masked = mask(JSON.parse(line));
    return isChanged ? `${JSON.stringify(masked)}\n` : line;
  } catch {
    // A torn line may end in half of a secret, and the CLI skips it anyway.
    return '';
  }
}

/** Returns the archive's SHA-256. On one machine, the same lines always give the same one. */
export async function writeArchive(lines: AsyncIterable<Buffer>, masker: Masker, to: Writable): Promise<string> {
  const hash = createHash('sha256');
  async function* masked(): AsyncGenerator<string> {
    let batch = '';
    for await (const line of lines) {
      batch += maskLine(line.toString(), masker);
      if (batch.length < BATCH_LENGTH) continue;
      yield batch;
      batch = '';
    }
    yield batch;
  }
  async function* measured(pieces: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    let bytes = 0;
    for await (const piece of pieces) {
      bytes += piece.length;
      if (bytes > LIMITS.checkpointPartBytes) throw new RangeError('it is too large');
      hash.update(piece);
      yield piece;
    }
  }
  await pipeline(masked, createGzip(), measured, to);
  return hash.digest('hex');
}

/** Writes the archive's lines, each as `rewrite` makes it. */
export function readArchive(
  archive: string,
  rewrite: (line: string) => string,
  to: Writable,
  signal: AbortSignal,
): Promise<void> {
  async function* rewritten(pieces: AsyncIterable<Buffer>): AsyncGenerator<string> {
    for await (const line of wholeLines(pieces)) yield rewrite(line.toString());
  }
  return pipeline(createReadStream(archive), createGunzip(), rewritten, to, { signal });
}
