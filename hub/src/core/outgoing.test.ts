import { expect, it } from 'vitest';
import { HUB_MESSAGES } from '../../../shared/src/messages.js';
import { encodeOutgoing } from './outgoing.js';

const attempt = { task_id: 'a-1', generation: 2 };
const task = { prompt: '"}\n' };
const assignment = { type: 'task_assign', ...attempt, runner: 'a"b', timeout_ms: 5 } as const;
const written = (extras) => JSON.parse(encodeOutgoing({ ...assignment, ...extras, specText: JSON.stringify(task) }));

it.each([{}, { spent_usd: 0, has_context: false }])('writes an assignment with %j', (extras) => {
  expect(written(extras)).toEqual({ ...assignment, ...extras, task });
});

it('writes every field that the protocol gives an assignment', () => {
  const others = Object.keys(HUB_MESSAGES.task_assign.shape).filter((name) => !(name in assignment) && name !== 'task');
  const extras = Object.fromEntries(others.map((name) => [name, `the "${name}"`]));
  expect(written(extras)).toEqual({ ...assignment, ...extras, task });
});

it.each([true, false])('writes an ack with accepted: %s', (accepted) => {
  const message = { type: 'result_ack', ...attempt, accepted } as const;
  expect(JSON.parse(encodeOutgoing(message))).toEqual(message);
});
