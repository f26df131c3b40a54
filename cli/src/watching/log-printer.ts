import type { LogChunk } from '../../../shared/client/index.js';
import { note, relay } from '../output/terminal.js';
import { inert } from '../output/text.js';

/** Passes a program's output on as it was written, and marks where a later attempt begins. It says whether there was any stdout. */
export async function printLog(
  chunks: AsyncIterable<LogChunk>,
  output: NodeJS.WriteStream,
  errors: NodeJS.WriteStream = process.stderr,
): Promise<boolean> {
  let current: number | undefined;
  let hadOutput = false;
  for await (const { generation, stream, text } of chunks) {
    if (current !== undefined && generation !== current) note(`attempt ${generation}`);
    current = generation;
    // Muster's own lines quote questions and messages, which must stay text.
    const shown = stream === 'system' ? inert(text) : text;
    await relay(stream === 'stdout' ? output : errors, shown);
    hadOutput ||= stream === 'stdout';
  }
  return hadOutput;
}
