import { setFlagsFromString } from 'node:v8';

/**
 * Makes this process quicker to fork. Call it before loading much: what V8 has taken by then, it keeps. It affects the
 * whole process, so a sidecar that is embedded in another program goes without.
 */
export function keepForksCheap(): void {
  // Each fork copies the memory in which large functions were optimised. A flood of output needs only small loops fast.
  setFlagsFromString('--max-optimized-bytecode-size=120');
  setFlagsFromString('--no-turbo-inlining');
  // The young generation would grow to 32 MB, in pages that each fork has to step over one by one.
  setFlagsFromString('--semi-space-growth-factor=1');
}
