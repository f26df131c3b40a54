import { expect, it } from 'vitest';
import { storyAfter } from './story.js';

const assignment = { task_id: 'b', task: { prompt: 'More' }, spent_usd: 0.25 };
const step = (task_id: string, ask: string, answer: string) => ({
  task_id,
  name: null,
  ask,
  answer,
  is_command: false,
});
const told = {
  thread_id: 'a',
  steps: [step('a', 'Do', 'Did'), step('b', 'More', '')],
  cost_usd: 2,
  cost_complete: true,
};

it("adds the attempt's answer and cost to the hub's story", () => {
  expect(storyAfter(assignment, { result: { output: 'Did more' }, usage: { cost_usd: 0.5 } }, told)).toEqual({
    ...told,
    steps: [step('a', 'Do', 'Did'), step('b', 'More', 'Did more')],
    cost_usd: 2.5,
  });
});

it("counts a first step's earlier attempts, and says when a cost is unknown", () => {
  expect(storyAfter(assignment, { usage: { cost_usd: 0.5 } })).toMatchObject({ thread_id: 'b', cost_usd: 0.75 });
  expect(storyAfter(assignment, { usage: { cost_usd: null } }, told)).toMatchObject({
    cost_usd: 2,
    cost_complete: false,
  });
});
