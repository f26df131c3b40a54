import { readFileSync } from 'node:fs';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { lineAt } from '../documents/document.js';
import { messageOf, UserError } from '../problem.js';

/** With no byte order mark, the zero byte beside a leading ASCII character gives UTF-16 away. */
function unmarkedEncoding([first, second]: Uint8Array): string {
  if (second === 0) return 'utf-16le';
  return first === 0 ? 'utf-16be' : 'utf-8';
}

/** Decodes UTF-8 or UTF-16, with or without a mark. Anything else is refused rather than guessed at. */
export function decodeText(bytes: Uint8Array, source: string): string {
  const encoding = getBOMEncoding(bytes) ?? unmarkedEncoding(bytes);
  // Read as UTF-16, UTF-32 has a NUL at its very start.
  if (encoding !== 'utf-8' && new TextDecoder(encoding).decode(bytes.subarray(0, 4)).includes('\0')) {
    throw new UserError(`${source} is in UTF-32 or is not text; save it as UTF-8`);
  }
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    const lenient = new TextDecoder(encoding).decode(bytes);
    const line = lineAt(lenient, lenient.indexOf('\uFFFD'));
    throw new UserError(`${source}:${line}: not valid ${encoding.toUpperCase()}; save it as UTF-8`);
  }
}

const READ_FAULTS: Record<string, string> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder',
  EACCES: 'permission denied',
};

export function readTextFile(path: string): string {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    const fault = READ_FAULTS[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error);
    throw new UserError(`cannot read ${path}: ${fault}`);
  }
  return decodeText(bytes, path);
}

export function refuseCodeFence(text: string, source: string): void {
  if (/^\s*```/.test(text)) {
    throw new UserError(`${source} is wrapped in a Markdown code fence; remove the lines of backquotes`);
  }
}
