import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';

const HEAP_MB = 512;
const STARTED = 'started';

export interface Call {
  /** The URL of a module, and the name of the function in it. */
  module: string;
  name: string;
  args: unknown[];
}

/**
 * Calls a function in a thread of its own, and ends that after `limitMs`. This is for work on a task's patterns, in a
 * glob or a schema, where a match can take for ever and would otherwise freeze the whole sidecar.
 */
export async function callBounded<T>(call: Call, limitMs: number, signal: AbortSignal): Promise<T> {
  signal.throwIfAborted();
  const resourceLimits = { maxOldGenerationSizeMb: HEAP_MB };
  const worker = new Worker(new URL(import.meta.url), {
    workerData: { boundedCall: call },
    resourceLimits,
    execArgv: [],
  });
  let timer: NodeJS.Timeout | undefined;
  let abort = (): void => {};
  try {
    return await new Promise<T>((resolve, reject) => {
      abort = () => reject(signal.reason);
      signal.addEventListener('abort', abort);
      worker.on('error', reject);
      worker.on('message', (message: typeof STARTED | { value: T }) => {
        if (message !== STARTED) resolve(message.value);
        else timer = setTimeout(() => reject(new Error(`it took more than ${limitMs / 1_000}s`)), limitMs);
      });
    });
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', abort);
    await worker.terminate();
  }
}

async function answer({ module, name, args }: Call): Promise<void> {
  const loaded = await import(module);
  parentPort?.postMessage(STARTED);
  parentPort?.postMessage({ value: await loaded[name](...args) });
}

if (!isMainThread && workerData?.boundedCall) void answer(workerData.boundedCall);
