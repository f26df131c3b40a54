import { z } from 'zod';

const SIZE = /^(\d+(?:\.\d+)?) ?([KMGT])(?:i?B)?$/i;
const UNITS = 'KMGT';
const FORM = 'must be a size with its unit, such as "4G"';

/** A size with its unit, such as `512M` or `4GiB`, as bytes. Each unit is 1,024 of the one before, and 0 needs none. */
export const sizeBytes = z.union([z.string(), z.number()], { error: FORM }).transform((given, context) => {
  const text = String(given).trim();
  if (text === '0') return 0;
  const [, amount, unit = ''] = SIZE.exec(text) ?? [];
  if (amount !== undefined) return Math.floor(Number(amount) * 1024 ** (UNITS.indexOf(unit.toUpperCase()) + 1));
  context.addIssue({ code: 'custom', message: FORM });
  return z.NEVER;
});
