import { z } from 'zod';

const rfc3339 = z.iso.datetime({ offset: true, error: 'must be an RFC 3339 time such as "2030-01-31T09:00:00Z"' });

function inUtc(given: unknown): unknown {
  if (typeof given !== 'string') return given;
  // RFC 3339 also allows a space for the `T`, and small letters.
  const text = given.toUpperCase().replace(' ', 'T');
  return text.endsWith('Z') || !rfc3339.safeParse(text).success ? text : new Date(text).toISOString();
}

/** A time that a user gives, read as UTC text. */
export const timeText = z.preprocess(inUtc, rfc3339);
