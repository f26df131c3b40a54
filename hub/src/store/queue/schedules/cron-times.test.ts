import { expect, it } from 'vitest';
import { nextTime, timesFrom } from './cron-times.js';

it.each([
  ['30 2,14 * * *', 'Europe/Berlin', '2027-10-31T00:00', ['00:30', '13:30']],
  ['0 1-3 * * *', 'Europe/Berlin', '2027-10-30T22:00', ['23:00', '00:00', '02:00']],
  ['0 */2 * * *', 'Europe/Berlin', '2027-10-30T23:00', ['00:00', '03:00']],
  ['* * 2,3 * * *', 'Europe/Berlin', '2027-10-31T00:59:58', ['00:59', '02:00']],
  ['30 2,14 * * *', 'Europe/Berlin', '2027-10-31T01:10', ['13:30']],
  ['30 * * * *', 'Europe/Berlin', '2027-10-31T00:00', ['00:30', '01:30', '02:30']],
  ['30 1,13 * * *', 'America/New_York', '2027-11-07T05:00', ['05:30', '18:30']],
  ['45 1,2 * * *', 'Australia/Lord_Howe', '2027-04-03T14:00', ['14:45', '16:15']],
  ['30 2,14 * * *', 'Europe/Berlin', '2027-03-28T00:00', ['01:00', '12:30']],
  ['15,45 2,3 * * *', 'Europe/Berlin', '2027-03-28T00:00', ['01:00', '01:15', '01:45', '00:15']],
  ['0 0,12 * * *', 'America/Santiago', '2027-09-04T20:00', ['04:00', '15:00']],
  ['0 9 * * *', 'Asia/Kathmandu', '2027-01-01T00:00', ['03:15', '03:15']],
  ['0 2,3 * * *', 'America/New_York', '2027-03-14T06:00', ['07:00', '06:00']],
])('"%s" in %s, after %s, fires at %j UTC', (cron, timezone, after, expected) => {
  const first = nextTime({ cron, timezone }, Date.parse(`${after}Z`));
  const times = timesFrom({ cron, timezone }, first, expected.length);
  expect(times.map((time) => new Date(time).toISOString().slice(11, 16))).toEqual(expected);
});
