import { readFileSync, statSync, writeFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, it, vi } from 'vitest';
import { systemClock } from '../../../shared/src/clock.js';
import { tempDir } from '../../../test/support/index.js';
import { attemptKey } from './attempt-key.js';
import { Journal } from './journal.js';
import { JournalFile } from './journal-file.js';

function inMemory(initial = Buffer.alloc(0)) {
  const storage = {
    location: 'memory',
    bytes: initial,
    read: () => storage.bytes,
    append: (more) => storage.replace(Buffer.concat([storage.bytes, more])),
    sync: vi.fn(async () => {}),
    replace(all) {
      storage.bytes = all;
    },
  };
  return storage;
}

function open(storage) {
  const journal = new Journal(storage, systemClock, () => {});
  journal.flush();
  return journal;
}

const hold = (journal, entry) => journal.hold(attemptKey(entry), entry);
const finished = (task_id, output) => ({
  task_id,
  generation: 1,
  report: { outcome: 'completed', result: { output } },
});

it('gives the state after the last whole record when cut at any byte, and can be written again', () => {
  const step = fc.record({
    kind: fc.constantFrom('start', 'finish', 'acknowledge'),
    task_id: fc.constantFrom('a', 'b', 'c'),
    output: fc.string({ unit: fc.constantFrom('\n', '"', '€', '😀', ']', '\0'), maxLength: 5 }),
  });
  fc.assert(
    fc.property(fc.array(step, { maxLength: 8 }), (steps) => {
      const storage = inMemory();
      const journal = open(storage);
      const model = new Map();
      const states = [{ size: 0, entries: [] }];
      for (const { kind, task_id, output } of steps) {
        const entry = kind === 'finish' ? finished(task_id, output) : { task_id, generation: 1 };
        if (kind === 'acknowledge') journal.drop(attemptKey(entry));
        else hold(journal, entry);
        if (kind === 'acknowledge') model.delete(task_id);
        else model.set(task_id, entry);
        journal.flush();
        states.push({ size: storage.bytes.length, entries: [...model.values()] });
      }
      for (let cut = 0; cut <= storage.bytes.length; cut++) {
        const torn = inMemory(storage.bytes.subarray(0, cut));
        const reopened = open(torn);
        hold(reopened, { task_id: 'later', generation: 1 });
        reopened.flush();
        const { entries } = states.findLast(({ size }) => size <= cut);
        expect([...open(torn).entries.values()]).toEqual([...entries, { task_id: 'later', generation: 1 }]);
      }
    }),
    { seed: 3, numRuns: 20 },
  );
});

it('syncs a result that stays unacknowledged', async () => {
  const storage = inMemory();
  const journal = open(storage);
  hold(journal, finished('a', 'paid for'));
  journal.flush();
  await vi.waitFor(() => expect(storage.sync).toHaveBeenCalledOnce());
});

it('stays small on disk, and keeps an old unacknowledged result through compactions', () => {
  const folder = tempDir();
  const file = new JournalFile(folder);
  const journal = open(file);
  hold(journal, finished('old', 'keep me'));
  for (let index = 0; index < 200; index++) {
    hold(journal, finished(`t${index}`, 'x'.repeat(100_000)));
    journal.drop(`t${index}:1`);
    journal.flush();
  }
  expect(statSync(file.location).size).toBeLessThan(5_000_000);
  expect([...new Journal(new JournalFile(folder), systemClock, () => {}).entries.values()]).toEqual([
    finished('old', 'keep me'),
  ]);
  journal.close();
  file.close();
});

it('refuses a newer format and leaves it untouched', () => {
  const file = new JournalFile(tempDir());
  writeFileSync(file.location, '{"muster_journal":2}\nnew things\n');
  expect(() => open(file)).toThrow(/written by a newer Muster/);
  expect(readFileSync(file.location, 'utf8')).toContain('new things');
});
