import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { MASK, Masker } from './masker.js';
import { Secrets } from './secrets.js';
import { textStream } from './text-stream.js';
import { TextTail } from './text-tail.js';

const SEEDED = { seed: 4, numRuns: 1_000 };
// A small alphabet makes secrets overlap and nearly match.
const letters = (minLength, maxLength) =>
  fc.string({ unit: fc.constantFrom('x', 'y', '€', '😀', '\n'), minLength, maxLength });

function cutUp(bytes, cuts) {
  const points = [0, ...cuts.map((cut) => cut % (bytes.length + 1)).sort((a, b) => a - b), bytes.length];
  return points.slice(1).map((end, index) => bytes.subarray(points[index], end));
}

describe('masking a stream', () => {
  it('shows exactly the characters that are in no secret, wherever the bytes are cut', () => {
    const parts = fc.array(fc.oneof(letters(0, 4), fc.nat(2)), { maxLength: 12 });
    fc.assert(
      fc.property(
        fc.array(letters(3, 6), { minLength: 3, maxLength: 3 }),
        parts,
        fc.array(fc.nat()),
        (secrets, pieces, cuts) => {
          const text = pieces.map((piece) => (typeof piece === 'number' ? secrets[piece] : piece)).join('');
          const isHidden = (at) =>
            secrets.some((secret) =>
              text.slice(Math.max(0, at - secret.length + 1), at + secret.length).includes(secret),
            );
          const visible = text
            .split('')
            .filter((_, at) => !isHidden(at))
            .join('');
          const masker = new Masker(secrets);
          let shown = '';
          const stream = textStream(masker, { masked: (piece) => (shown += piece) });
          for (const chunk of cutUp(Buffer.from(text), cuts)) stream.write(chunk);
          stream.end();
          expect(shown.replaceAll(MASK, '')).toBe(visible);
          expect(shown).toBe(masker.mask(text));
        },
      ),
      SEEDED,
    );
  });

  it('holds back only what could become a secret', () => {
    const stream = new Masker(['hunter22']).stream();
    expect([stream.push('plain'), stream.push(' hunt'), stream.push('ing hunt'), stream.push('er22!')]).toEqual([
      'plain',
      ' ',
      'hunting ',
      `${MASK}!`,
    ]);
  });
});

describe('what counts as a secret', () => {
  const shown = (name, value, text = value) => new Secrets([{ [name]: value }]).masker().mask(text);

  it.each([
    'GITHUB_TOKEN',
    'OPENAI_API_KEY',
    'db_password',
    'MYSQL_PWD',
    'CLIENT_SECRET',
    'NPM_AUTH',
    'GH_PAT',
    'APIKEY',
  ])('masks %s', (name) => expect(shown(name, 'abcdef')).toBe(MASK));

  it.each(['PWD', 'PATH', 'SSH_AUTH_SOCK', 'MAX_OUTPUT_TOKENS', 'TOKEN_FILE', 'GIT_AUTHOR_NAME', 'KEYBOARD'])(
    'leaves %s',
    (name) => expect(shown(name, 'abcdef')).toBe('abcdef'),
  );

  it('leaves a value of under six bytes', () => expect(shown('TOKEN', 'abcde')).toBe('abcde'));

  it('masks a secret in JSON, line by line, and in an address', () => {
    expect(shown('TOKEN', 'ab"cd\\ef', JSON.stringify('ab"cd\\ef'))).toBe(`"${MASK}"`);
    expect(shown('KEY', 'first line\nsecond line', '> first line\r\n> second line')).toBe(`> ${MASK}\r\n> ${MASK}`);
    expect(shown('HTTPS_PROXY', 'http://me:letmein@proxy:3128')).toBe(`http://me:${MASK}@proxy:3128`);
    expect(shown('DATABASE_DSN', 'postgres://me:letmein@db', 'password=letmein')).toBe(`password=${MASK}`);
  });
});

it('keeps the longest tail of whole characters that fits', () => {
  fc.assert(
    fc.property(fc.array(letters(0, 12)), fc.integer({ min: 1, max: 30 }), (pieces, limit) => {
      const tail = new TextTail(limit);
      for (const piece of pieces) tail.add(piece);
      const characters = [...pieces.join('')];
      while (Buffer.byteLength(characters.join('')) > limit) characters.shift();
      expect(tail.text()).toBe(characters.join(''));
      expect(tail.truncated).toBe(tail.text() !== pieces.join(''));
    }),
    SEEDED,
  );
});
