import { describe, expect, it } from 'vitest';
import type { Story } from '../../../shared/src/landing.js';
import { Masker } from '../output/masker.js';
import { type Step, workMessage } from './commit-message.js';

const masker = new Masker(['s3cret-value']);
const storyOf = (...steps: Partial<Step>[]): Story => ({
  thread_id: 't1',
  steps: steps.map((step) => ({ task_id: 't1', name: null, ask: '', answer: '', is_command: false, ...step })),
  cost_usd: null,
  cost_complete: false,
});
const messageOf = (...steps: Partial<Step>[]): string =>
  workMessage(storyOf(...steps), masker, { 'Muster-Task': 't1' });
const subjectOf = (step: Partial<Step>): string => messageOf(step).split('\n')[0] ?? '';

describe('the message of a commit', () => {
  it('has a subject, what was asked and answered, and then the trailers', () => {
    const first = { name: 'dates', ask: '# Parse ISO weeks.\n\nKeep the API.', answer: 'Done.' };
    expect(messageOf(first, { ask: 'Add a test', answer: 'Added.' })).toBe(
      [
        'Parse ISO weeks',
        'Request:\n    # Parse ISO weeks.\n\n    Keep the API.',
        'Answer:\n    Done.',
        'Follow-up:\n    Add a test',
        'Answer:\n    Added.',
        'Muster-Task: t1',
      ].join('\n\n'),
    );
  });

  it.each([
    [{ name: 'Speed up the parser', ask: 'Make it fast' }, 'Speed up the parser'],
    [{ name: 'fmt', ask: 'npm run format', is_command: true }, 'Run npm run format'],
    [{ name: 'Reformat', ask: 'npm run format', is_command: true }, 'Reformat'],
    [{ name: 'fmt' }, 'fmt'],
    [{ ask: '\0\n---\n' }, 'Add the work of task t1'],
    [{ ask: `${'word '.repeat(13)}unfinishable` }, `${'word '.repeat(13).trim()}…`],
    [{ ask: `a${'😀'.repeat(80)}` }, `a${'😀'.repeat(35)}…`],
    [{ ask: 'fixup! Parse dates' }, 'fixup！ Parse dates'],
  ])('takes the subject of %j', (step, subject) => {
    expect(subjectOf(step)).toBe(subject);
  });

  it.each([
    ['cc @alice and @org/team, spent @1h', 'cc ＠alice and ＠org/team, spent ＠1h'],
    ['Fixes: #1, GH-2, !3, org/app#4', 'Fixes: ＃1, GH－2, ！3, org/app＃4'],
    ['closes https://example.com/org/app/issues/5', 'closes https://example.com/org/app/issues／5'],
    ['closes #\u200b6 and &#35;7 &commat;bob', 'closes ＃6 and ＆＃35;7 ＆commat;bob'],
    ['Co-authored-by: A <a@example.com>', 'Co-authored-by： A <a＠example.com>'],
    ['Muster-Generation: 99', 'Muster-Generation： 99'],
    ['[skip ci] [CI Skip] [no ci] ***NO_CI***', '［skip ci] ［CI Skip] ［no ci] ***NO＿CI***'],
    ['a\0b \u001b[31mred\u001b[0m \u202eevil', 'ab red evil'],
    ['the key is s3cret\u200b-value', 'the key is [masked]'],
    ['C# in src/issues/list.ts: a[0] != 1 👩‍💻', 'C# in src/issues/list.ts: a[0] != 1 👩‍💻'],
  ])('writes %j as %j', (text, written) => {
    expect(messageOf({ ask: text, answer: text })).toBe(
      `${written}\n\nRequest:\n    ${written}\n\nAnswer:\n    ${written}\n\nMuster-Task: t1`,
    );
  });

  it('is bounded, however long the thread and its texts are', () => {
    const message = messageOf(
      ...Array.from({ length: 50 }, () => ({ ask: 'ask '.repeat(9e3), answer: 'a b '.repeat(9e3) })),
    );
    expect(message).toContain('(44 more steps are not shown.)');
    expect(message.length).toBeLessThan(21_000);
    expect(Math.max(...message.split('\n').map((line) => line.length))).toBeLessThanOrEqual(72);
  });
});
