import { setFlagsFromString } from 'node:v8';

/**
 * Makes this process small and quick to fork. Call it before loading much: what V8 has taken by then, it keeps. It
 * affects the whole process, so a sidecar that is embedded in another program goes without.
 */
export function keepForksCheap(): void {
  // Each fork copies the memory in which large functions were optimised. A flood of output needs only small loops fast.
  setFlagsFromString('--max-optimized-bytecode-size=120');
  // In a flood of output the young generation would grow to 32 MB.
  setFlagsFromString('--semi-space-growth-factor=1');
}
