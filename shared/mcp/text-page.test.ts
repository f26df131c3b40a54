import fc from 'fast-check';
import { expect, it } from 'vitest';
import { lastPage, PAGE_BYTES, pageAt } from './text-page.js';

const texts = fc
  .tuple(fc.string({ unit: fc.constantFrom('a', 'é', '€', '😀', '\ufeff'), minLength: 1 }), fc.nat(3 * PAGE_BYTES))
  .map(([unit, bytes]) => unit.repeat(bytes / Buffer.byteLength(unit)));

function piecesOf(text: string, size: number) {
  const bytes = Buffer.from(text);
  return Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) => bytes.subarray(at * size, (at + 1) * size));
}

it('gives all of a text in pages, and its end in one, however it arrives', async () => {
  const property = fc.asyncProperty(texts, fc.integer({ min: 100, max: 2 * PAGE_BYTES }), async (text, size) => {
    let read = '';
    for (let page = { end: 0, hasMore: true, text: '' }; page.hasMore; read += page.text) {
      page = await pageAt(piecesOf(text, size), page.end);
      expect(Buffer.byteLength(page.text)).toBeLessThanOrEqual(PAGE_BYTES);
    }
    expect(read).toBe(text);
    const last = await lastPage(piecesOf(text, size));
    expect([text.endsWith(last.text), last.isCut]).toEqual([true, last.text !== text]);
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

it('gets past bytes that are no UTF-8, and refuses an offset past the end', async () => {
  const pieces = [Buffer.alloc(2 * PAGE_BYTES, 0x80)];
  expect(await pageAt(pieces, 0)).toMatchObject({ end: PAGE_BYTES - 3, hasMore: true });
  await expect(pageAt(pieces, 2 * PAGE_BYTES + 1)).rejects.toThrow('past the end: the text has 32000 bytes');
});
