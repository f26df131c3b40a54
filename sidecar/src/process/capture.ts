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

/** Hands over standard output as it comes. If `take` throws or `signal` aborts, the helper is stopped and this throws. */
export async function captureStream(
  processes: Processes,
  { signal, ...spec }: Omit<ProcessSpec, 'onStdout'> & { signal: AbortSignal },
  take: (chunk: Buffer) => void,
): Promise<Captured> {
  const failed = new AbortController();
  const stop = (): void => failed.abort(signal.reason);
  signal.throwIfAborted();
  signal.addEventListener('abort', stop);
  const ran = await capture(processes, {
    ...spec,
    signal: failed.signal,
    onStdout(chunk): void {
      try {
        if (!failed.signal.aborted) take(chunk);
      } catch (error) {
        failed.abort(error);
      }
    },
  });
  signal.removeEventListener('abort', stop);
  failed.signal.throwIfAborted();
  return ran;
}
