import { expect, it } from 'vitest';
import { resetTimeIn } from './reset-time.js';

const NOW = Date.parse('2030-12-30T12:00:30Z');

it.each([
  ['or try again at 1:27 PM.', 'UTC', '2030-12-30T13:28:00Z'],
  ['Try again at 12:05 AM.', 'UTC', '2030-12-31T00:06:00Z'],
  ['Try again at 12:00 PM.', 'UTC', '2030-12-30T12:01:00Z'],
  ['try again at 9:00 AM.', 'America/New_York', '2030-12-30T14:01:00Z'],
  ['try again at Jul 5th, 2031 8:19 PM.', 'Europe/Berlin', '2031-07-05T18:20:00Z'],
  ["You've hit your limit · resets 2pm (Asia/Shanghai)", 'UTC', '2030-12-31T06:01:00Z'],
  ['weekly limit · resets Jan 2 at 7:30am (UTC)', 'Asia/Tokyo', '2031-01-02T07:31:00Z'],
  ['or try again in 2 days 17 hours 14 minutes.', 'UTC', '2031-01-02T05:14:30Z'],
  ['Your quota will reset after 2h3m4s.', 'UTC', '2030-12-30T14:03:34Z'],
  ['Please retry in 1.5s', 'UTC', '2030-12-30T12:00:31.500Z'],
  ['Please try again in 20ms.', 'UTC', '2030-12-30T12:00:30.020Z'],
  ['You will regain access on 2031-01-01 at 00:00 UTC.', 'Asia/Tokyo', '2031-01-01T00:00:00Z'],
  ['resets at 2031-01-01T08:30:15+02:00', 'UTC', '2031-01-01T06:30:15Z'],
  ['Try again on 2031-01-01 09:00.', 'Europe/Berlin', '2031-01-01T08:00:00Z'],
  ['You will regain access on 2031-02-01.', 'UTC', '2031-02-01T00:00:00Z'],
  ['Claude AI usage limit reached|1924992000', 'UTC', '2031-01-01T00:00:00Z'],
  ['You will regain access on 2031-01-03 at 3:00 PM UTC.', 'Asia/Tokyo', '2031-01-03T15:01:00Z'],
  ['You will regain access on 2031-01-03 at 00:00 PST.', 'UTC', '2031-01-03T08:00:00Z'],
  ['You will regain access at 00:00 UTC on 2031-01-03.', 'Asia/Tokyo', '2031-01-03T00:00:00Z'],
  ['It resets on January 5, 2031 at 09:00 UTC.', 'Asia/Tokyo', '2031-01-05T09:00:00Z'],
  ['Your quota renews on 1 February 2031.', 'UTC', '2031-02-01T00:00:00Z'],
  ['Blocked until Wed, 01 Jan 2031 06:00:00 GMT', 'Asia/Tokyo', '2031-01-01T06:00:00Z'],
  ['resets 3pm UTC', 'Asia/Tokyo', '2030-12-30T15:01:00Z'],
  ['resets at 14:00 (UTC+5:30)', 'UTC', '2030-12-31T08:30:00Z'],
  ['resets Jan 2 (Europe/Berlin)', 'UTC', '2031-01-01T23:00:00Z'],
  ['resets Mon 12:00am', 'UTC', '2031-01-06T00:01:00Z'],
  ['Try again tomorrow at 1pm.', 'UTC', '2030-12-31T13:01:00Z'],
  ['Wait until it resets at 2031-01-01T00:00:00.000Z', 'Asia/Tokyo', '2031-01-01T00:00:00Z'],
  ['Try again in 2 hours and 5 mins.', 'UTC', '2030-12-30T14:05:30Z'],
])('reads "%s" in %s', (message, zone, expected) => {
  expect(resetTimeIn(message, NOW, zone)).toBe(Date.parse(expected));
});

it.each([
  'Try again later.',
  'resets 2pm (Nowhere/Land)',
  'retry in 3 months',
  'resets 2031-13-45',
  'resets 2pm XYZT',
  'resets monthly',
  'Try again later (sent at 11:59)',
])('finds no time in "%s"', (message) => {
  expect(resetTimeIn(message, NOW, 'UTC')).toBeUndefined();
});
