import type { Usage } from '../../../../shared/src/result.js';
import { addUsage, roundUsd } from '../../../../shared/src/usage.js';

/** Usage that also says how much of the input was written to the provider's cache, which has a price of its own. */
export type Metered = Usage & { cache_write_tokens?: number };

const MOST_TOKENS = 1e12;
const MOST_USD = 1e6;

/** A figure from a CLI's event. The hub would refuse a whole result for one that makes no sense. */
export function count(value: unknown): number {
  return typeof value === 'number' && value > 0 && value <= MOST_TOKENS ? value : 0;
}

export function usageOf(input: unknown, cached: unknown, output: unknown, cost?: unknown): Usage {
  return {
    input_tokens: count(input),
    cached_input_tokens: count(cached),
    output_tokens: count(output),
    cost_usd: typeof cost === 'number' && cost >= 0 && cost <= MOST_USD ? roundUsd(cost) : null,
  };
}

export function withCacheWrites(usage: Usage, tokens: unknown): Metered {
  return count(tokens) > 0 ? { ...usage, cache_write_tokens: count(tokens) } : usage;
}

export function addMetered(first: Metered, second: Metered): Metered {
  return withCacheWrites(addUsage(first, second), count(first.cache_write_tokens) + count(second.cache_write_tokens));
}

/** What a run added to its session's totals. */
export function usageSince(before: Metered | undefined, totals: Metered): Metered {
  // Totals that went down were not carried over from the earlier runs.
  if (!before || totals.input_tokens < before.input_tokens) return totals;
  const added = usageOf(
    totals.input_tokens - before.input_tokens,
    totals.cached_input_tokens - before.cached_input_tokens,
    totals.output_tokens - before.output_tokens,
    totals.cost_usd === null ? null : totals.cost_usd - (before.cost_usd ?? 0),
  );
  return withCacheWrites(added, count(totals.cache_write_tokens) - count(before.cache_write_tokens));
}

export const tokensIn = (usage: Usage | undefined): number => (usage ? usage.input_tokens + usage.output_tokens : 0);

/** Of two accounts of the same spending, each of which may lag, the one that has seen more. */
export function fuller(first: Usage | undefined, second: Usage | undefined): Usage | undefined {
  if (!first || !second) return first ?? second;
  const lead = tokensIn(second) - tokensIn(first) || (second.cost_usd ?? 0) - (first.cost_usd ?? 0);
  return lead > 0 ? second : first;
}

/** An earlier part with no tokens is left out, since its cost of 0 would make an unknown cost look known. */
export function withEarlier(earlier: Usage | undefined, usage: Usage | undefined): Usage | undefined {
  if (!earlier || !usage) return usage ?? earlier;
  return tokensIn(earlier) === 0 ? usage : addUsage(earlier, usage);
}
