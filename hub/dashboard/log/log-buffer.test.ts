import fc from 'fast-check';
import { expect, test } from 'vitest';
import { LogBuffer } from './log-buffer.js';

function filled(chunks, columns = 80, maxChars = undefined) {
  const buffer = new LogBuffer(maxChars);
  buffer.wrapAt(columns);
  for (const chunk of chunks) buffer.append('stdout', chunk);
  return buffer;
}
const textOf = (row) => row.spans.map((span) => span.text).join('');
const rowsOf = (buffer) => buffer.rows(0, buffer.rowCount);
const linesOf = (buffer) => rowsOf(buffer).map(textOf);

test('a progress bar leaves only what it drew last', () => {
  expect(linesOf(filled(['start\r\n 10%\r', ' 50%\r']))).toEqual(['start', ' 50%']);
  expect(linesOf(filled(['10%\r', '\x1b[2K100%\r', '\x1b[0m\ndone']))).toEqual(['100%', 'done']);
  expect(linesOf(filled(['one\x1b[1G\x1b[0Ktwo\n']))).toEqual(['two']);
  expect(linesOf(filled(['step\r'.repeat(100_000), 'last']))).toEqual(['last']);
});

test('control sequences other than colours are dropped, and tabs are expanded', () => {
  const buffer = filled(['\x1b]0;title\x07\x1b[?25la\0\x1b(B\tb\x1b]8;;http://x\x1b\\link\x1b]8;;\x1b\\\n']);
  expect(linesOf(buffer)).toEqual(['a       blink']);
});

test('a colour holds across chunks, lines and blocks until it is reset', () => {
  const rows = rowsOf(filled(['\x1b[3', '1m', 'red\n'.repeat(10_000), '\x1b[0mplain\n']));
  expect(rows[9_999].spans[0].colour).toBe('187, 0, 0');
  expect(rows[10_000].spans).toMatchObject([{ text: 'plain', colour: null }]);
});

test('a very long line wraps, keeps one number and loses nothing', () => {
  const line = 'a😀'.repeat(50_000);
  const rows = rowsOf(filled([`${line}\nnext\n`]));
  expect(rows.map((row) => row.line).filter(Boolean)).toEqual([1, 2]);
  expect(rows.map(textOf).join('')).toBe(`${line}next`);
  expect(rows.every((row) => textOf(row).isWellFormed() && textOf(row).length <= 81)).toBe(true);
});

test("Muster's own text begins a line of its own", () => {
  const buffer = filled(['unfinished']);
  buffer.append('system', 'stopped\n');
  expect(rowsOf(buffer).map((row) => [textOf(row), row.system])).toEqual([
    ['unfinished', false],
    ['stopped', true],
  ]);
});

test('find goes both ways, ignores case and colours, and goes round', () => {
  const buffer = filled(['a.b\n', 'filler\n'.repeat(5_000), 'A\x1b[1m.B\n', 'axb']);
  expect([buffer.find('a.b', -1, 1), buffer.find('a.b', 0, 1), buffer.find('a.b', 5_001, 1)]).toEqual([0, 5_001, 0]);
  expect([buffer.find('a.b', 0, -1), buffer.find('axb', 0, 1), buffer.find('none', 0, 1)]).toEqual([
    5_001,
    5_002,
    null,
  ]);
});

test('find takes a tab, or a space, for the columns that a tab fills', () => {
  const buffer = filled(['FAILpkg\n', 'FAIL\tpkg\t0.1s\n']);
  expect(['FAIL\tpkg', 'fail pkg 0.1s', '\tpkg'].map((text) => buffer.find(text, -1, 1))).toEqual([1, 1, 1]);
});

test('find sees a match wherever it lies in a very long line, also while the line arrives', () => {
  for (let before = 20_460; before < 20_490; before++) {
    const buffer = filled([`${'x'.repeat(before)}nee`]);
    const { bookmark } = buffer;
    expect(buffer.findSince('needle', 0)).toBeNull();
    buffer.append('stdout', `dle${'x'.repeat(40_000)}\n`);
    expect(buffer.findSince('needle', bookmark)).not.toBeNull();
    const whole = filled([`${'x'.repeat(before)}needle${'x'.repeat(40_000)}\n`]);
    expect(whole.find('needle', -1, 1)).toBe(Math.floor(before / 80));
  }
});

test('past its bound it lets the oldest lines go and keeps their numbers', () => {
  const buffer = filled(['123456789\n'.repeat(20_000)], 80, 100_000);
  expect(buffer.trimmed).toBe(true);
  expect(buffer.rowCount).toBeLessThan(10_000);
  expect(rowsOf(buffer).at(-1).line).toBe(20_000);
});

test('the rows depend neither on how the text was split nor on an earlier width', () => {
  const piece = fc.constantFrom('\n', '\r', '\r\n', '\t', '\x1b[32m', '\x1b[0m', '\x1b[K', 'word ', 'x'.repeat(30));
  const property = fc.property(fc.array(piece, { maxLength: 40 }), (pieces) => {
    const text = pieces.join('');
    const split = filled([...text], 7);
    split.wrapAt(20);
    expect(linesOf(split)).toEqual(linesOf(filled([text], 20)));
    expect(rowsOf(split)).toHaveLength(split.rowCount);
  });
  fc.assert(property, { seed: 7, numRuns: 300 });
});
