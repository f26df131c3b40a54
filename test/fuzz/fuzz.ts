import fc from 'fast-check';

const seed = Number(process.env.FUZZ_SEED ?? 1);
const times = Number(process.env.FUZZ_TIMES ?? 1);

/** `FUZZ_SEED=7 FUZZ_TIMES=100` tries other cases, and more of them. Raise `--testTimeout` too. */
export function fuzz<Values extends [unknown, ...unknown[]]>(
  runs: number,
  arbitraries: { [Index in keyof Values]: fc.Arbitrary<Values[Index]> },
  check: (...values: Values) => unknown,
) {
  const property = fc.asyncProperty(
    fc.tuple(...arbitraries),
    async (values) => void (await check(...(values as Values))),
  );
  return fc.assert(property, { seed, numRuns: runs * times });
}

/** Text made of a grammar's own pieces, which gets further into a parser than random characters do. */
export const soup = (pieces: readonly string[], maxLength = 30) =>
  fc.array(fc.constantFrom(...pieces), { maxLength, size: 'max' }).map((chosen) => chosen.join(''));

export const anyText = fc.string({
  unit: fc.oneof(fc.constantFrom(...'\n\r\t "\'\\#:-é😀'), fc.string({ unit: 'binary', minLength: 1, maxLength: 1 })),
});

/** `text` with a few of `pieces` put in, or over what was there. */
export const damaged = (text: fc.Arbitrary<string>, pieces: readonly string[]) =>
  fc
    .tuple(text, fc.array(fc.tuple(fc.nat(), fc.nat(2), fc.constantFrom('', ...pieces)), { maxLength: 3 }))
    .map(([whole, edits]) =>
      edits.reduce((sofar, [place, dropped, piece]) => {
        const at = place % (sofar.length + 1);
        return sofar.slice(0, at) + piece + sofar.slice(at + dropped);
      }, whole),
    );

export const cuts = fc.array(fc.nat());

export function cutUp<Whole extends string | Buffer>(whole: Whole, places: readonly number[]): Whole[] {
  const edges = [0, ...places.map((place) => place % (whole.length + 1)).sort((a, b) => a - b)];
  return edges.map((start, index) => whole.slice(start, edges[index + 1]) as Whole);
}

/** What `read` gives, or the error that it throws if that is of the documented kind. */
export function outcomeOf<T>(read: () => T, documented: new (...args: never[]) => Error): { value?: T; error?: Error } {
  try {
    return { value: read() };
  } catch (error) {
    if (error instanceof documented) return { error };
    throw error;
  }
}
