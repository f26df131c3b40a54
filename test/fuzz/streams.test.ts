import { Readable } from 'node:stream';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { normalize, safeCut, withoutColours } from '../../hub/dashboard/log/terminal-text.js';
import { EventParser } from '../../shared/client/event-stream.js';
import { systemClock } from '../../shared/src/clock.js';
import { matchError } from '../../sidecar/src/detection/error-patterns.js';
import { ErrorWatch } from '../../sidecar/src/detection/error-watch.js';
import { Masker } from '../../sidecar/src/output/masker.js';
import { textStream } from '../../sidecar/src/output/text-stream.js';
import { wholeLines } from '../../sidecar/src/runners/presets/session-file.js';
import { anyText, cuts, cutUp, fuzz, soup } from './fuzz.js';

const lineBytes = fc
  .array(fc.constantFrom(10, 10, 13, 97, 0, 0xc3, 0xa9, 0xf0, 0x9f, 0x98, 0x80, 0xff), { maxLength: 40, size: 'max' })
  .map((codes) => Buffer.from(codes));

it('an event stream gives back its events, wherever it is cut', () => {
  const word = anyText.map((text) => text.replace(/[\r\n]/g, ''));
  const event = fc.record({ name: word, id: word, data: anyText.map((text) => text.replaceAll('\r', '')) });
  return fuzz(200, [fc.array(event), fc.constantFrom('\n', '\r\n'), cuts], (events, ending, places) => {
    const lines = events.flatMap(({ name, id, data }) => [
      ...[': comment', `event: ${name}`, 'retry: 1', `id: ${id}`],
      ...data.split('\n').map((line) => `data: ${line}`),
      '',
    ]);
    const bytes = Buffer.from(lines.map((line) => line + ending).join(''));
    const parser = new EventParser();
    expect(cutUp(bytes, places).flatMap((piece) => parser.push(piece))).toEqual(events);
  });
});

it("a process's bytes give the text and the lines of the whole, wherever they are cut", () =>
  fuzz(500, [lineBytes, cuts], (bytes, places) => {
    const seen = { text: '', lines: [] as string[] };
    const stream = textStream(new Masker([]), {
      masked: (text) => (seen.text += text),
      rawLine: (line) => seen.lines.push(line),
    });
    for (const piece of cutUp(bytes, places)) stream.write(piece);
    stream.end();
    const text = bytes.toString();
    expect(seen).toEqual({ text, lines: text.split(/\r?\n|\r$/).filter(Boolean) });
  }));

it("a session's file gives its whole lines, wherever it is cut", () =>
  fuzz(200, [lineBytes, cuts], async (bytes, places) => {
    const lines = await Readable.from(wholeLines(Readable.from(cutUp(bytes, places)))).toArray();
    expect(lines.map((line) => line.toString('latin1'))).toEqual(bytes.toString('latin1').match(/[^\n]*\n/g) ?? []);
  }));

it('the first line of standard error that names an error is found, wherever the text is cut', () => {
  const words = ['Error: ', 'rate', ' limit', ' exceeded', 'HTTP ', '429', 'Unauth', 'orized', 'ECONN', 'RESET', ' ok'];
  const pieces = [...words, 'rate limit exceeded', '\x1b[31m', ' ', '\n', '\r'];
  return fuzz(500, [soup(pieces, 12), cuts], (text, places) => {
    const watch = new ErrorWatch(systemClock, [], () => {});
    for (const piece of cutUp(text, places)) watch.push(piece);
    watch.flush();
    const matches = text.split(/[\r\n]/).map((line) => matchError(line, []));
    expect(watch.match).toEqual(matches.find(Boolean));
  });
});

const terminalText = soup([...'\x1b\x1b[]m;01GK\\\r\n\t\x07\x08\0a 😀', '\x1b[31m', '\x1b[0m', '\x1b]0;title\x07']);

it("the dashboard's log keeps every line, and no control character but colours", () =>
  fuzz(1_000, [terminalText], (raw) => {
    const text = normalize(raw);
    expect(withoutColours(text)).not.toMatch(/[^\P{Cc}\n]/u);
    expect(text.split('\n')).toHaveLength(raw.split('\n').length);
  }));

it("a cut in the dashboard's log splits no colour and no character", () =>
  fuzz(500, [terminalText.map(normalize), fc.nat()], (rest, place) => {
    const text = `a${rest}`;
    const parts = cutUp(text, [safeCut(text, place % (text.length + 1))]);
    expect(parts.map((part) => withoutColours(part).toWellFormed()).join('')).toBe(withoutColours(text));
  }));
