import fc from 'fast-check';
import { expect, it } from 'vitest';
import { LogSpool } from './log-spool.js';

const MIB = 1024 * 1024;
const add = (spool, task_id, text, stream = 'stdout') => spool.add(task_id, { task_id, generation: 1 }, stream, text);

function drain(spool) {
  const all = [];
  for (let taken = spool.take(); taken.length > 0; taken = spool.take()) {
    all.push(...taken);
    for (const { task_id, seq } of taken) spool.acknowledge(task_id, seq);
  }
  return all;
}

it('reaches the hub in order, with no gap or repeat, however often the link is cut', () => {
  const step = fc.oneof(
    fc.record({
      stream: fc.constantFrom('stdout', 'stderr'),
      unit: fc.constantFrom('a', '€', '😀'),
      count: fc.oneof(fc.nat(9), fc.nat(40_000)),
    }),
    fc.constantFrom('send', 'arrive', 'acknowledge', 'cut'),
  );
  fc.assert(
    fc.property(fc.array(step, { maxLength: 40, size: 'max' }), (steps) => {
      const spool = new LogSpool();
      const written = { stdout: '', stderr: '' };
      const stored = { stdout: '', stderr: '' };
      let wire = [];
      let storedSeq = 0;
      const arrive = (message) => {
        if (!message || message.seq <= storedSeq) return;
        storedSeq = message.seq;
        stored[message.stream] += message.text;
      };
      for (const each of steps) {
        if (each === 'send') wire.push(...spool.take());
        else if (each === 'arrive') arrive(wire.shift());
        else if (each === 'acknowledge') spool.acknowledge('t', storedSeq);
        else if (each === 'cut') {
          wire = [];
          spool.rewindAll();
        } else {
          const text = each.unit.repeat(each.count + 1);
          written[each.stream] += text;
          add(spool, 't', text, each.stream);
        }
      }
      const lastSeq = spool.end('t') ?? 0;
      spool.rewindAll();
      for (const message of drain(spool)) arrive(message);
      expect(stored.stdout === written.stdout && stored.stderr === written.stderr).toBe(true);
      expect([storedSeq, spool.isEmpty]).toEqual([lastSeq, true]);
    }),
    { seed: 2, numRuns: 150 },
  );
});

it('keeps the first and last 16 MiB of a flood, and marks the cut', () => {
  const spool = new LogSpool();
  const mebibyte = (index) => String(index).padEnd(MIB, '.');
  for (let index = 0; index < 100; index++) add(spool, 't', mebibyte(index));
  spool.end('t');
  const sent = drain(spool);
  const cut = sent.findIndex(({ stream }) => stream === 'system');
  const textOf = (messages) => messages.map(({ text }) => text).join('');
  const range = (from) => Array.from({ length: 16 }, (_, index) => mebibyte(from + index)).join('');
  expect(sent[cut].text).toContain('66 MiB of output cut here');
  expect(textOf(sent.slice(0, cut)).startsWith(range(0))).toBe(true);
  expect(textOf(sent.slice(cut + 1)).endsWith(range(84))).toBe(true);
  expect(sent.every(({ seq }, index) => index === 0 || seq > sent[index - 1].seq)).toBe(true);
});

it('bounds all floods together, and lets a quiet task through at once', () => {
  const spool = new LogSpool();
  for (let index = 0; index < 120; index++) add(spool, `flood${index % 4}`, 'y'.repeat(MIB));
  add(spool, 'quiet', 'hello\n');
  const first = spool.take();
  expect(first.find(({ task_id }) => task_id === 'quiet')?.text).toBe('hello\n');
  expect(spool.take()).toEqual([]);
  spool.rewindAll();
  expect(drain(spool).reduce((sum, { text }) => sum + text.length, 0)).toBeLessThan(36 * MIB);
});

it('slows a log that has outgrown what the hub keeps, until it ends', () => {
  const spool = new LogSpool();
  const mebibytesSent = () => Math.round(drain(spool).reduce((sum, { text }) => sum + text.length, 0) / MIB);
  const flood = () => add(spool, 't', 'y'.repeat(30 * MIB));
  flood();
  expect(mebibytesSent()).toBe(30);
  flood();
  expect(mebibytesSent()).toBe(2);
  spool.tick();
  expect(mebibytesSent()).toBe(8);
  spool.end('t');
  expect(mebibytesSent()).toBe(20);
});
