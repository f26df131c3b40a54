// A cell is an ordinary task. Its labels say which matrix it is of, and with which values.
import { plainAddress, withoutLogin } from '../repository.js';

export const MATRIX_LABEL = 'matrix';
export const VALUE_LABEL_PREFIX = 'matrix.';
const LONGEST_LABEL = 1_024;
const LONGEST_SHOWN = 40;

export function cut(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1).replace(/[\uD800-\uDBFF]$/, '')}…` : text;
}

/** An address may hold a login, which a label would spread to every list. */
export const labelText = (value: string): string => cut(withoutLogin(value.slice(0, 2 * LONGEST_LABEL)), LONGEST_LABEL);

/** How each value of a key reads in a name or a table. A repository goes by its last part, if that tells them apart. */
export function shortForms(key: string, values: readonly string[]): string[] {
  const whole = values.map((value) => labelText(value).trim().replace(/\s+/g, ' ') || '""');
  const lastParts = key === 'repo' ? whole.map((repo) => plainAddress(repo).split(/[/:]/).at(-1) || repo) : whole;
  if (new Set(lastParts).size === values.length) return lastParts.map((text) => cut(text, LONGEST_SHOWN));
  return whole.map((text) => (text.length > LONGEST_SHOWN ? `…${[...text].slice(1 - LONGEST_SHOWN).join('')}` : text));
}
