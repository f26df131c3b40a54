const MINUTE_MS = 60_000;
const DAY_MS = 86_400_000;

export const endOfMinute = (time: number): number => time - (time % MINUTE_MS) + MINUTE_MS - 1;

/** A zone's clocks. A reading is what they show, as the time at which UTC shows the same. */
export class WallClock {
  private readonly format: Intl.DateTimeFormat;

  constructor(timeZone: string) {
    this.format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
  }

  readingAt(time: number): number {
    return time + this.offsetAt(time);
  }

  /** For a reading that the clocks skip, the moment when they do. */
  firstReaches(reading: number): number {
    const byEarlierOffset = reading - this.offsetAt(reading - DAY_MS);
    if (this.readingAt(byEarlierOffset) === reading) return byEarlierOffset;
    let time = reading - this.offsetAt(reading + DAY_MS);
    while (this.readingAt(time) < reading) time = endOfMinute(time) + 1;
    return time;
  }

  private offsetAt(time: number): number {
    const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d+):(\d+)/.exec(this.format.format(time)) ?? [];
    return (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * MINUTE_MS;
  }
}
