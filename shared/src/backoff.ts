/** A wait that is `firstMs` at first, and doubles with each earlier failure up to `longestMs`. */
export function backoffMs(earlierFailures: number, firstMs: number, longestMs: number): number {
  return Math.min(firstMs * 2 ** earlierFailures, longestMs);
}
