import type { Usage } from './result.js';

export const NO_USAGE: Readonly<Usage> = { input_tokens: 0, cached_input_tokens: 0, output_tokens: 0, cost_usd: null };

export function fillUsage(usage: Partial<Usage> | null | undefined): Usage {
  return {
    input_tokens: usage?.input_tokens ?? 0,
    cached_input_tokens: usage?.cached_input_tokens ?? 0,
    output_tokens: usage?.output_tokens ?? 0,
    cost_usd: usage?.cost_usd ?? null,
    ...(usage?.cost_complete === false && { cost_complete: false }),
  };
}

/** Keeps sums of prices free of binary noise such as 0.30000000000000004. */
export function roundUsd(usd: number): number {
  return Math.round(usd * 1e9) / 1e9;
}

export function lacksCost(usage: Usage): boolean {
  return usage.cost_complete === false || (usage.cost_usd === null && usage.input_tokens + usage.output_tokens > 0);
}

/** The cost stays null while no part has one, and is marked incomplete when only some do. */
export function addUsage(first: Usage, second: Usage): Usage {
  const known = first.cost_usd !== null || second.cost_usd !== null;
  return {
    input_tokens: first.input_tokens + second.input_tokens,
    cached_input_tokens: first.cached_input_tokens + second.cached_input_tokens,
    output_tokens: first.output_tokens + second.output_tokens,
    cost_usd: known ? roundUsd((first.cost_usd ?? 0) + (second.cost_usd ?? 0)) : null,
    ...(known && (lacksCost(first) || lacksCost(second)) && { cost_complete: false }),
  };
}

export function dollars(usd: number): string {
  return `$${usd.toFixed(usd > 0 && usd < 0.01 ? 4 : 2)}`;
}

/** A `+` marks a sum that lacks the cost of some attempts. */
export function cost({ cost_usd, cost_complete }: Usage): string | undefined {
  return cost_usd === null ? undefined : dollars(cost_usd) + (cost_complete === false ? '+' : '');
}
