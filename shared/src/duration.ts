import { LIMITS } from './limits.js';

const UNIT_MS = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1_000, ms: 1 } as const;
const WHOLE = /^(?:\d+(?:\.\d+)?(?:ms|[dhms]))+$/;
const PART = /(\d+(?:\.\d+)?)(ms|[dhms])/g;
const MAX_LENGTH = 64;
const MAX_REMEMBERED = 256;
/** Each task has three durations, and nearly always the same three. */
const parsed = new Map<string, number>();

function sumParts(text: string): number {
  let total = 0;
  for (const [, amount, unit] of text.matchAll(PART)) total += Number(amount) * UNIT_MS[unit as keyof typeof UNIT_MS];
  return Math.round(total);
}

/** Says why `value` is not a duration, or nothing if it is one. */
export function durationProblem(value: unknown): string | undefined {
  if (typeof value === 'number' || (typeof value === 'string' && /^\d{1,20}(\.\d{1,20})?$/.test(value))) {
    return `${value} has no unit; write a duration such as "${value}s" or "${value}m"`;
  }
  if (typeof value !== 'string' || value.length > MAX_LENGTH || !WHOLE.test(value)) {
    return 'must be a duration such as "250ms", "90s", "10m", "1h30m" or "2d"';
  }
  return sumParts(value) > LIMITS.durationMs ? 'is longer than the limit of 365 days' : undefined;
}

/** Milliseconds in a duration such as `1h30m`. Throws on anything else. */
export function parseDuration(text: string): number {
  let ms = parsed.get(text);
  if (ms === undefined) {
    const problem = durationProblem(text);
    if (problem) throw new RangeError(`Invalid duration: ${problem}`);
    if (parsed.size >= MAX_REMEMBERED) parsed.clear();
    ms = sumParts(text);
    parsed.set(text, ms);
  }
  return ms;
}

/** The inverse of `parseDuration`; `maxParts` drops the smaller units for display. */
export function formatDuration(ms: number, maxParts: number = Number.POSITIVE_INFINITY): string {
  let rest = Math.max(0, Math.round(ms));
  let text = '';
  let parts = 0;
  for (const [unit, size] of Object.entries(UNIT_MS)) {
    const amount = Math.floor(rest / size);
    rest -= amount * size;
    if (amount > 0) text += `${amount}${unit}`;
    if (text && ++parts >= maxParts) break;
  }
  return text || '0s';
}

/** For people: in whole seconds from a second on, and two units at most. */
export function formatRoughly(ms: number): string {
  return formatDuration(ms < 1_000 ? ms : Math.round(ms / 1_000) * 1_000, 2);
}
