// The changes that the sample runners can make to the sample shop.
import { appendFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';

const COUPONS = `const COUPONS = { WELCOME: 0.1, AUTUMN: 0.25 };

export function withCoupon(cents, code) {
  const discount = COUPONS[code];
  return Math.round(cents * (1 - discount));
}
`;

const RECEIPT = `import { total } from './price.js';

const dollars = (cents) => '$' + (cents / 100).toFixed(2);

export function receiptLine({ name, cents, quantity }) {
  return [quantity, 'x', name, dollars(total(cents, quantity))].join(' ');
}
`;

const TOTAL = 'export function total(cents, quantity) {\n';

/** Each is a file, the text to replace in it (none for a new file), the new text, and the answer. */
const EDITS = {
  coupons: ['coupon.js', '', COUPONS, 'I added withCoupon in coupon.js, with the two codes that are in use.'],
  unknownCoupon: [
    'coupon.js',
    '  const discount = COUPONS[code];\n',
    '  const known = code.trim().toUpperCase();\n  const discount = Object.hasOwn(COUPONS, known) ? COUPONS[known] : 0;\n',
    'An unknown code now takes nothing off, and a code may be typed in any case.',
  ],
  receipt: [
    'receipt.js',
    '',
    RECEIPT,
    'I added receiptLine in receipt.js. It gives the quantity, the name and the total.',
  ],
  quantity: [
    'price.js',
    TOTAL,
    `${TOTAL}  if (!Number.isInteger(quantity) || quantity < 1) throw new RangeError('not a quantity');\n`,
    'total now throws a RangeError unless the quantity is a whole number above zero.',
  ],
  discount: ['price.js', 'BULK_DISCOUNT = 0.1;', 'BULK_DISCOUNT = 0.15;', 'The bulk discount is now 15%.'],
};

/** For an ask that no script covers, such as a follow-up of the user's own. Returns the answer. */
export function takeNote(prompt) {
  appendFileSync('NOTES.md', `## Asked of the sample agent\n\n${prompt.trim()}\n`);
  return 'I am a sample script and cannot do that, so I wrote your words to NOTES.md.';
}

/** Returns the answer, or nothing if the edit has been made already. */
export function applyEdit(name) {
  const [file, before, after, answer] = EDITS[name];
  const source = existsSync(file) ? readFileSync(file, 'utf8') : '';
  if (source.includes(after) || (source && !before)) return undefined;
  writeFileSync(
    file,
    source.replace(before, () => after),
  );
  return answer;
}
