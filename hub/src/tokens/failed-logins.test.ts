import { expect, it } from 'vitest';
import { systemClock } from '../../../shared/src/clock.js';
import { FailedLogins } from './failed-logins.js';

it('forgets an address a minute after its first failure', () => {
  let now = 0;
  const logins = new FailedLogins({ ...systemClock, monotonic: () => now });
  for (let count = 0; count < 30; count++) expect(logins.record('one')).toBe(0);
  now = 45_000;
  expect(logins.record('one')).toBe(15_000);
  now = 60_000;
  expect(logins.record('one')).toBe(0);
});
