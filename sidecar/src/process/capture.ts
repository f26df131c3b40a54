import { TextTail } from '../output/text-tail.js';
import type { ProcessEnd, Processes, ProcessSpec } from './types.js';

export interface Captured extends ProcessEnd {
  /** The last 1 MiB of each stream, not masked. */
  stdout: string;
  stderr: string;
}

/** Runs a helper such as git or a probe to its end. A stream with a handler in `spec` is not kept. */
export async function capture(processes: Processes, spec: ProcessSpec): Promise<Captured> {
  const stdout = new TextTail();
  const stderr = new TextTail();
  const end = await processes.start({
    onStdout: (chunk) => stdout.add(chunk),
    onStderr: (chunk) => stderr.add(chunk),
    ...spec,
  }).ended;
  return { ...end, stdout: stdout.text(), stderr: stderr.text() };
}
