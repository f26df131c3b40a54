import { expect, it } from 'vitest';
import { decodeFrame } from '../../../shared/src/frames.js';
import { LIMITS } from '../../../shared/src/limits.js';
import { SIDECAR_MESSAGES } from '../../../shared/src/messages.js';
import { fitReport } from './fit-report.js';

const MIB = 1024 * 1024;
const nested = (levels) => (levels === 0 ? 1 : [nested(levels - 1)]);

/** The report as the hub reads it out of its most deeply nested form. */
function received(parts) {
  const result = fitReport({ outcome: 'completed', ...parts });
  const attempts = [{ task_id: 't', generation: 1, state: 'finished', result }];
  const frame = JSON.stringify([{ type: 'state_report', attempts }]);
  expect(Buffer.byteLength(frame)).toBeLessThan(LIMITS.frameBytes);
  const { messages, error } = decodeFrame(SIDECAR_MESSAGES, frame);
  expect(error).toBeUndefined();
  return messages[0].attempts[0].result;
}

it('keeps the last 1 MiB of output', () => {
  const { result } = received({ result: { output: `${'a'.repeat(9 * MIB)}end` } });
  expect([result.output.length, result.output.slice(-3), result.truncated]).toEqual([MIB, 'end', true]);
});

it('fits text that JSON inflates sixfold, and keeps the data', () => {
  const nuls = '\0'.repeat(MIB);
  const checks = Array(64).fill({ command: 'test', passed: false, exit_code: 1, output: nuls });
  const data = 'd'.repeat(3 * MIB);
  const { result } = received({ result: { output: nuls, data, verification: { passed: false, checks } } });
  expect([result.data === data, result.truncated, result.verification.checks.length]).toEqual([true, true, 64]);
});

it.each([
  ['large', 'd'.repeat(9 * MIB)],
  ['deep', nested(LIMITS.jsonDepth + 1)],
])('leaves out data that is too %s, with a warning', (_, data) => {
  const { result } = received({ result: { output: 'kept', data } });
  expect(result).toEqual({
    output: 'kept',
    truncated: true,
    warnings: [expect.objectContaining({ code: 'data_too_large' })],
  });
});

it('keeps data at the nesting limit', () => {
  expect(received({ result: { data: nested(LIMITS.jsonDepth) } }).result.data).toEqual(nested(LIMITS.jsonDepth));
});

it('drops a figure that the hub would refuse, and not the result', () => {
  const report = received({ result: { output: 'kept' }, usage: { cost_usd: -1 } });
  expect(report).toMatchObject({
    outcome: 'completed',
    result: { output: 'kept', warnings: [{ code: 'invalid_result' }] },
  });
  expect(report.usage).toBeUndefined();
});
