import { expect, it } from 'vitest';
import { encodeOutgoing } from './outgoing.js';

const attempt = { task_id: 'a-1', generation: 2 };

it.each([{}, { spent_usd: 1e-7 }, { spent_usd: 0.5, has_context: true }])('writes an assignment with %j', (extras) => {
  const message = { type: 'task_assign', ...attempt, runner: 'a"b', timeout_ms: 5, ...extras } as const;
  const task = { prompt: '"}\n' };
  expect(JSON.parse(encodeOutgoing({ ...message, specText: JSON.stringify(task) }))).toEqual({ ...message, task });
});

it.each([true, false])('writes an ack with accepted: %s', (accepted) => {
  const message = { type: 'result_ack', ...attempt, accepted } as const;
  expect(JSON.parse(encodeOutgoing(message))).toEqual(message);
});
