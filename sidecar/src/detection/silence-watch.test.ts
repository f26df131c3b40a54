import { expect, it } from 'vitest';
import { systemClock } from '../../../shared/src/clock.js';
import { until } from '../../../test/support/index.js';
import { POLICIES } from './policy.js';
import { SilenceWatch } from './silence-watch.js';

it('gives no verdict before its owner has started the process, even when the limit has passed', async () => {
  const codes = [];
  new SilenceWatch(systemClock, { ...POLICIES.default, firstOutputMs: 0 }, ({ code }) => codes.push(code));
  expect(codes).toEqual([]);
  await until(() => codes.length > 0);
  expect(codes).toEqual(['no_output']);
});
