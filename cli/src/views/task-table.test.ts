import { stripVTControlCharacters } from 'node:util';
import widthOf from 'fast-string-width';
import { expect, it, onTestFinished } from 'vitest';
import { attentionTable, taskTable } from './task-table.js';

const now = new Date().toISOString();
const deadLetter = (code: string, message: string) => ({
  id: 'aaaaaaaa',
  status: 'dead_letter',
  runner: 'claude',
  agent: 'mac-mini',
  spec: { name: 'A task whose name would take up all the room that it is given' },
  failure: { code, message },
  attention: ['dead_letter', 'tests_weakened'],
  result: { warnings: [{ code: 'tests_weakened', message: 'It deleted a test.' }] },
  usage: { cost_usd: 1 },
  created_at: now,
  started_at: now,
  finished_at: now,
});

it.for([120, undefined])(
  "shows the end of a program's error, and the start of Muster's own, at %s columns",
  (columns) => {
    const before = { isTTY: process.stdout.isTTY, columns: process.stdout.columns };
    onTestFinished(() => void Object.assign(process.stdout, before));
    Object.assign(process.stdout, { isTTY: columns !== undefined, columns });
    const noise = `It exited with code 1. Standard error ends:\n${'npm warn deprecated 漢字\n'.repeat(30)}`;
    const tasks = [
      deadLetter('exit_code', `${noise}\x1b[31mFATAL disk quota\x1b[0m`),
      deadLetter('timeout', `It ran out of time. ${'Here is advice. '.repeat(30)}`),
    ];
    for (const view of [taskTable, attentionTable]) {
      const [, quoted, own] = view(tasks).map(stripVTControlCharacters);
      expect(quoted).toMatch(/….*FATAL disk quota$/);
      expect(own).toMatch(/timeout: It ran out of time.*…$/);
      if (columns) expect(widthOf(quoted)).toBeLessThanOrEqual(columns);
    }
  },
);

it.for([
  ['dead_letter', true],
  ['queued', false],
  ['cancelled', false],
])('lists changes only while the result is the one that the task ended with: %s', ([status, isListed]) => {
  const result = { warnings: [], changes: { files: 1, insertions: 3, deletions: 1, paths: ['a.ts'] } };
  const [, row] = taskTable([{ ...deadLetter('timeout', 'It ran out of time.'), status, attention: [], result }]);
  expect(row.includes('1 file +3 -1')).toBe(isListed);
});
