import { safeLines } from '../output/text.js';

const SHOWN_LINES = 40;
const SHOWN_CHARACTERS = 8_000;
const CUT = '[cut; --json has all of it]';

export function head(text: string | undefined): string[] {
  if (!text) return [];
  const lines = safeLines(text.slice(0, SHOWN_CHARACTERS));
  return lines.length > SHOWN_LINES || text.length > SHOWN_CHARACTERS ? [...lines.slice(0, SHOWN_LINES), CUT] : lines;
}

export function tail(text: string | undefined): string[] {
  if (!text) return [];
  const lines = safeLines(text.slice(-SHOWN_CHARACTERS));
  return lines.length > SHOWN_LINES || text.length > SHOWN_CHARACTERS ? [CUT, ...lines.slice(-SHOWN_LINES)] : lines;
}
