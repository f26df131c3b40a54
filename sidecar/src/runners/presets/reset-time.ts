const MINUTE_MS = 60_000;
const DAY_MS = 86_400_000;
const UNIT_MS: Record<string, number> = { d: DAY_MS, h: 3_600_000, m: MINUTE_MS, s: 1_000 };
const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'];
const WEEKDAYS = ['sun', 'mon', 'tue', 'wed', 'thu', 'fri', 'sat'];
/** Within this, a time of day that has passed is a reset that has just happened, and not tomorrow's. */
const JUST_PASSED_MS = 5 * MINUTE_MS;

const LEAD_IN = String.raw`\b(?:try again|retry|resets?|renews?|regain access|available again|until)`;
const AMOUNT = String.raw`(\d+(?:\.\d+)?) ?(ms|days?|hours?|hrs?|minutes?|mins?|seconds?|secs?|[dhms])(?![a-z])`;
const IN_A_WHILE = new RegExp(`${LEAD_IN} (?:in|after) (?:about )?((?:${AMOUNT}[ ,]*(?:and )?){1,4})`, 'i');
const AT_EPOCH = /limit reached\|(\d{10})\b/i;
/** What follows a lead-in, up to the end of its sentence. It is not consumed, since it may hold the next lead-in. */
const CLAUSE = new RegExp(String.raw`${LEAD_IN} (?:at |on |after )?(?=((?:(?!\.\s)[^\n";·]){1,80}))`, 'gi');

const MONTH = `(?<month>${MONTHS.join('|')})[a-z]*`;
const DAY = String.raw`(?<day>\d\d?)(?:st|nd|rd|th)?\b(?!:)`;
const YEAR = String.raw`(?:,? (?<year>\d{4}))?`;
/** From the most exact to the least. */
const DATES = [
  /(?<year>\d{4})-(?<month>\d\d)-(?<day>\d\d)/,
  new RegExp(String.raw`\b${MONTH} ${DAY}${YEAR}`, 'i'),
  new RegExp(String.raw`\b${DAY} ${MONTH}${YEAR}`, 'i'),
  new RegExp(String.raw`\b(?<weekday>${WEEKDAYS.join('|')})(?:day|sday|nesday|rsday|urday)?\b`, 'i'),
  /\b(?:today|(?<tomorrow>tomorrow))\b/i,
];
const TIME =
  /(?<!\d)(?<hour>\d\d?)(?=:\d\d|\s?[ap]m\b)(?::(?<minute>\d\d))?(?::(?<second>\d\d)(?:\.\d+)?)?(?:\s?(?<half>[ap])m\b)?/i;
const OFFSET = /^ ?\(?(?:UTC|GMT)?(?<sign>[+-])(?<hours>\d\d?):?(?<minutes>\d\d)?/;
const ZONE = /^ ?\(?(?<name>[A-Z]\w+\/[\w/+-]+|UTC|Z|[A-Z]{1,3}T|Pacific|Eastern)\b/;
const ZONE_NICKNAMES: [RegExp, string][] = [
  [/^Z$/, 'UTC'],
  [/^(?:P[SD]?T|Pacific)$/, 'America/Los_Angeles'],
  [/^(?:E[SD]?T|Eastern)$/, 'America/New_York'],
];

type Parts = Record<string, string | undefined>;
/** A zone's name, or how far it is ahead of UTC in milliseconds. Undefined is this machine's. */
type Zone = string | number | undefined;

/** What a clock in the zone shows at `instant`, written as if it were UTC. */
function wallClock(instant: number, zone: Zone): number {
  if (typeof zone === 'number') return instant + zone;
  return Date.parse(`${new Date(instant).toLocaleString('sv-SE', { timeZone: zone }).replace(' ', 'T')}Z`);
}

function instantOf(wall: number, zone: Zone): number {
  // The second step corrects for a change of summer time between the guess and the answer.
  const guess = wall - (wallClock(wall, zone) - wall);
  return wall - (wallClock(guess, zone) - guess);
}

function zoneAtStartOf(text: string): Zone {
  const { sign, hours, minutes = 0 } = OFFSET.exec(text)?.groups ?? {};
  if (sign) return Number(`${sign}1`) * (Number(hours) * 60 + Number(minutes)) * MINUTE_MS;
  const name = ZONE.exec(text)?.groups?.name;
  return name && (ZONE_NICKNAMES.find(([pattern]) => pattern.test(name))?.[1] ?? name);
}

function msIntoDay({ hour = '0', minute = '0', second = '0', half }: Parts): number {
  const hours = half ? (Number(hour) % 12) + (half.toLowerCase() === 'p' ? 12 : 0) : Number(hour);
  return ((hours * 60 + Number(minute)) * 60 + Number(second)) * 1_000;
}

/** The next time after `wallNow` that fits. Both are wall clocks. It is NaN for a date that does not exist. */
function nextWallClock({ year, month, day, weekday, tomorrow }: Parts, timeMs: number, wallNow: number): number {
  const today = new Date(wallNow);
  if (month) {
    const monthNumber = Number(month) || MONTHS.indexOf(month.toLowerCase()) + 1;
    const monthAndDay = [monthNumber, day].map((part) => String(part).padStart(2, '0')).join('-');
    const inYear = (each: number | string): number => Date.parse(`${each}-${monthAndDay}T00:00Z`) + timeMs;
    const named = inYear(year ?? today.getUTCFullYear());
    return !year && named < wallNow - DAY_MS ? inYear(today.getUTCFullYear() + 1) : named;
  }
  const sameDay = wallNow - (wallNow % DAY_MS) + timeMs;
  if (tomorrow) return sameDay + DAY_MS;
  const daysAhead = weekday ? (WEEKDAYS.indexOf(weekday.toLowerCase()) - today.getUTCDay() + 7) % 7 : 0;
  const named = sameDay + daysAhead * DAY_MS;
  return named < wallNow - JUST_PASSED_MS ? named + (weekday ? 7 : 1) * DAY_MS : named;
}

/** The instant in a clause that begins with a date or a time of day. */
function instantIn(clause: string, now: number, localZone: Zone): number | undefined {
  const dates = DATES.map((pattern) => pattern.exec(clause)).filter((match) => match !== null);
  const time = TIME.exec(clause);
  if (![...dates, time].some((match) => match?.index === 0)) return undefined;
  const [date] = dates;
  const last = time ?? date;
  const zone = (last && zoneAtStartOf(clause.slice(last.index + last[0].length))) ?? localZone;
  try {
    const wall = nextWallClock(date?.groups ?? {}, msIntoDay(time?.groups ?? {}), wallClock(now, zone));
    if (Number.isNaN(wall)) return undefined;
    // With "am" or "pm" the CLIs leave the seconds out, so only the end of that minute is sure to be late enough.
    return instantOf(wall, zone) + (time?.groups?.half ? MINUTE_MS : 0);
  } catch {
    // A zone that this machine does not know: no time is better than a wrong one.
    return undefined;
  }
}

function lengthMs(span: string): number {
  return [...span.toLowerCase().matchAll(new RegExp(AMOUNT, 'g'))]
    .map(([, amount, unit = '']) => Number(amount) * (unit === 'ms' ? 1 : (UNIT_MS[unit.charAt(0)] ?? 0)))
    .reduce((sum, ms) => sum + ms, 0);
}

/**
 * When a usage limit ends, in milliseconds since the epoch, if an agent CLI's error message says so.
 * A time that names no zone is in `localZone`, by default this machine's.
 */
export function resetTimeIn(message: string, now: number, localZone?: string): number | undefined {
  const epoch = AT_EPOCH.exec(message)?.[1];
  if (epoch) return Number(epoch) * 1_000;
  const span = IN_A_WHILE.exec(message)?.[1];
  if (span) return now + lengthMs(span);
  return [...message.matchAll(CLAUSE)]
    .map(([, clause = '']) => instantIn(clause, now, localZone))
    .find((instant) => instant !== undefined);
}
