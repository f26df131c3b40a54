/** Seeded randomness: Marsaglia's 32-bit xorshift. */
export class Chance {
  private state: number;

  constructor(seed: number) {
    this.state = seed | 1;
  }

  /** From 0 up to 1. */
  fraction(): number {
    this.state ^= this.state << 13;
    this.state ^= this.state >>> 17;
    this.state ^= this.state << 5;
    return (this.state >>> 0) / 2 ** 32;
  }

  below(limit: number): number {
    return Math.floor(this.fraction() * limit);
  }

  oneIn(times: number): boolean {
    return this.below(times) === 0;
  }
}

/** The item at `index`, wrapping around. */
export function pick<T>(items: readonly T[], index: number): T | undefined {
  return items[index % items.length];
}
