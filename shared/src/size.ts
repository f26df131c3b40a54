import { z } from 'zod';

const SIZE = /^(\d+(?:\.\d+)?) ?([KMGT])(?:i?B)?$/i;
const UNITS = 'KMGT';

/** A size with its unit, such as `512M` or `4GiB`, as bytes. Each unit is 1,024 of the one before. */
export const sizeBytes = z
  .string({ error: 'must be a size with its unit, such as "4G"' })
  .transform((text, context) => {
    const [, amount, unit = ''] = SIZE.exec(text.trim()) ?? [];
    if (amount !== undefined) return Math.floor(Number(amount) * 1024 ** (UNITS.indexOf(unit.toUpperCase()) + 1));
    context.addIssue({ code: 'custom', message: 'must be a size with its unit, such as "4G"' });
    return z.NEVER;
  });
