const MINUTE_MS = 60_000;
const DAY_MS = 86_400_000;
const UNIT_MS: Record<string, number> = { d: DAY_MS, h: 3_600_000, m: MINUTE_MS, s: 1_000 };
const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'];
/** Within this, a time of day that has passed is a reset that has just happened, and not tomorrow's. */
const JUST_PASSED_MS = 5 * MINUTE_MS;

const AMOUNT = String.raw`(\d+(?:\.\d+)?) ?(ms|days?|hours?|minutes?|seconds?|[dhms])(?![a-z])`;
const IN_A_WHILE = new RegExp(`(?:try again|retry|resets?) (?:in|after) ((?:${AMOUNT}[ ,]*){1,4})`, 'i');
const AT_EPOCH = /limit reached\|(\d{10})\b/i;
const LEAD_IN = '(?:try again|resets?|regain access) (?:at |on )?';
const AT_A_DATE = new RegExp(
  LEAD_IN +
    String.raw`(?<date>\d{4}-\d\d-\d\d)(?:(?:T|,? (?:at )?)(?<time>\d\d:\d\d(?::\d\d)?)(?:\.\d+)? ?(?<offset>Z|UTC|GMT|[+-]\d\d:\d\d)?)?`,
  'i',
);
const AT_A_TIME = new RegExp(
  LEAD_IN +
    String.raw`(?:(?<month>${MONTHS.join('|')})[a-z]* (?<day>\d\d?)(?:st|nd|rd|th)?,? (?:(?<year>\d{4}),? )?(?:at )?)?` +
    String.raw`(?<hour>\d\d?)(?::(?<minute>\d\d))?\s?(?<half>[ap])m(?: \((?<zone>[\w/+-]+)\))?`,
  'i',
);

/** What a clock in the zone shows at `instant`, written as if it were UTC. */
function wallClock(instant: number, timeZone: string | undefined): number {
  return Date.parse(`${new Date(instant).toLocaleString('sv-SE', { timeZone }).replace(' ', 'T')}Z`);
}

function instantOf(wall: number, zone: string | undefined): number {
  // The second step corrects for a change of summer time between the guess and the answer.
  const guess = wall - (wallClock(wall, zone) - wall);
  return wall - (wallClock(guess, zone) - guess);
}

function namedInstant(time: Record<string, string | undefined>, now: number, zone: string | undefined): number {
  const today = new Date(wallClock(now, zone));
  const wall = new Date(today);
  wall.setUTCHours((Number(time.hour) % 12) + (time.half?.toLowerCase() === 'p' ? 12 : 0), Number(time.minute ?? 0), 0);
  if (time.month) {
    const year = Number(time.year ?? today.getUTCFullYear());
    wall.setUTCFullYear(year, MONTHS.indexOf(time.month.toLowerCase()), Number(time.day));
    if (!time.year && wall.getTime() < today.getTime() - DAY_MS) wall.setUTCFullYear(year + 1);
  } else if (wall.getTime() < today.getTime() - JUST_PASSED_MS) {
    wall.setUTCDate(wall.getUTCDate() + 1);
  }
  // The CLIs leave the seconds out, so only the end of that minute is sure to be late enough.
  return instantOf(wall.getTime(), zone) + MINUTE_MS;
}

function datedInstant(
  { date, time = '00:00', offset }: Record<string, string | undefined>,
  zone: string | undefined,
): number | undefined {
  const instant = Date.parse(`${date}T${time}${offset && /^[+-]/.test(offset) ? offset : 'Z'}`);
  if (Number.isNaN(instant)) return undefined;
  return offset ? instant : instantOf(instant, zone);
}

/**
 * When a usage limit ends, in milliseconds since the epoch, if an agent CLI's error message says so.
 * A time that names no zone is in `localZone`, by default this machine's.
 */
export function resetTimeIn(message: string, now: number, localZone?: string): number | undefined {
  const epoch = AT_EPOCH.exec(message)?.[1];
  if (epoch) return Number(epoch) * 1_000;
  const span = IN_A_WHILE.exec(message)?.[1];
  if (span) {
    let instant = now;
    for (const [, amount, unit = ''] of span.toLowerCase().matchAll(new RegExp(AMOUNT, 'g'))) {
      instant += Number(amount) * (unit === 'ms' ? 1 : (UNIT_MS[unit.charAt(0)] ?? 0));
    }
    return instant;
  }
  const date = AT_A_DATE.exec(message)?.groups;
  const time = AT_A_TIME.exec(message)?.groups;
  try {
    if (date) return datedInstant(date, localZone);
    return time && namedInstant(time, now, time.zone ?? localZone);
  } catch {
    // A zone that this machine does not know: no time is better than a wrong one.
    return undefined;
  }
}
