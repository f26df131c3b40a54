import { Cron } from 'croner';
import { type FieldError, invalidRequest, messageOf } from '../../../../../shared/src/problem.js';
import { SCHEDULE_LIMITS } from '../../../../../shared/src/schedule.js';
import { endOfMinute, WallClock } from './wall-clock.js';

type Next = (time: number) => number | null;

export interface Timing {
  cron: string;
  timezone: string;
}

/** The due times that one run stands for. */
export interface Due {
  dueAt: number;
  /** Those after `dueAt`, up to `countedTo`. */
  missed: number;
  missedComplete: boolean;
  countedTo: number;
  nextAt: number | null;
}

const EVERY_HOUR = /^@hourly$|(?:^| )(?:\*|0-23)(?:\/1)?(?: \S+){3}$/i;

/** With no function to call, croner sets no timer. */
function nextIn(cron: string, timezone: string): Next {
  const pattern = new Cron(cron, { timezone });
  return (time) => pattern.nextRun(new Date(time))?.getTime() ?? null;
}

/**
 * If a text names several hours, croner drops a time that the clocks skip, and gives one that they repeat twice. That suits
 * only a text for every hour, so any other is read off the wall clock.
 */
function nextAfter({ cron, timezone }: Timing): Next {
  if (EVERY_HOUR.test(cron)) return nextIn(cron, timezone);
  const nextReading = nextIn(cron, 'UTC');
  const clock = new WallClock(timezone);
  return (time) => {
    for (
      let reading = nextReading(clock.readingAt(time));
      reading !== null;
      reading = nextReading(endOfMinute(reading))
    ) {
      const found = clock.firstReaches(reading);
      // Otherwise the clocks have gone back, which they do by whole minutes.
      if (found > time) return found;
    }
    return null;
  };
}

export function nextTime(timing: Timing, after: number): number | null {
  return nextAfter(timing)(after);
}

/** `first` and the times that follow it. */
export function timesFrom(timing: Timing, first: number | null, most: number): number[] {
  const times: number[] = [];
  for (let time = first; time !== null; time = times.length < most ? nextTime(timing, time) : null) times.push(time);
  return times;
}

export function countDue(timing: Timing, dueAt: number, now: number): Due {
  const next = nextAfter(timing);
  let missed = 0;
  let nextAt = next(dueAt);
  for (; nextAt !== null && nextAt <= now; nextAt = next(nextAt)) {
    if (missed === SCHEDULE_LIMITS.missedCounted) {
      return { dueAt, missed, missedComplete: false, countedTo: now, nextAt: next(now) };
    }
    missed++;
  }
  return { dueAt, missed, missedComplete: true, countedTo: now, nextAt };
}

function isZone(timeZone: string): boolean {
  try {
    new Intl.DateTimeFormat('en-US', { timeZone });
    // Only some versions of Node take an offset such as +02:00, and hubs must agree.
    return /^[A-Za-z]/.test(timeZone);
  } catch {
    return false;
  }
}

function cronFault(timing: Timing, now: number): string | undefined {
  const { cron } = timing;
  const fields = cron.split(' ').length;
  // croner takes a text with a colon for the date of a single run.
  if (cron.includes(':')) return 'must be a cron text such as "30 2 * * *"; to run once, submit a task with "run_at"';
  if (fields !== 5 && fields !== 6 && !/^@\w+$/.test(cron)) {
    return `must have five fields (minute, hour, day, month, weekday), or six with the seconds first, and has ${fields}`;
  }
  if (!/^[\w*,/#+?@ -]+$/.test(cron)) return 'may hold only letters, digits, spaces and "*,/#+?@-"';
  try {
    return nextTime(timing, now) === null ? 'never fires: no date fits it' : undefined;
  } catch (error) {
    return messageOf(error).replace(/^CronPattern: /, '');
  }
}

/** Throws a `Refusal`. */
export function checkedTiming(given: Timing, now: number): Timing {
  const timing = { cron: given.cron.trim().replace(/\s+/g, ' '), timezone: given.timezone };
  const errors: FieldError[] = [];
  const message = cronFault({ ...timing, timezone: 'UTC' }, now);
  if (message) errors.push({ path: 'cron', message });
  if (!isZone(timing.timezone)) {
    const name = JSON.stringify(timing.timezone);
    errors.push({ path: 'timezone', message: `there is no time zone ${name}; give one such as Europe/Berlin or UTC` });
  }
  if (errors.length > 0) throw invalidRequest(errors);
  return timing;
}
