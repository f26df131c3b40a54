import type { Usage } from '../../../shared/src/result.js';
import { roundUsd } from '../../../shared/src/usage.js';
import type { Prices } from '../settings/runner-settings.js';
import type { Metered } from './presets/metering.js';
import type { Runner, RunResult } from './runner.js';

/** Fills in a cost that the runner did not report. */
export function priced(metered: Metered, prices: Prices | undefined, model: string | undefined): Usage {
  const { cache_write_tokens = 0, ...usage } = metered;
  if (usage.cost_usd !== null || !prices) return usage;
  const rates = Object.entries(prices.models ?? {}).find(([name]) => name === model)?.[1] ?? prices;
  const uncached = Math.max(0, usage.input_tokens - usage.cached_input_tokens);
  const written = Math.min(cache_write_tokens, uncached);
  const microUsd =
    (uncached - written) * rates.input +
    written * (rates.cache_write ?? rates.input) +
    usage.cached_input_tokens * (rates.cached_input ?? rates.input) +
    usage.output_tokens * rates.output;
  return { ...usage, cost_usd: roundUsd(microUsd / 1e6) };
}

/** For a command or a function, which may report tokens and no cost. */
export function withPrices(runner: Runner, prices: Prices): Runner {
  return {
    ...runner,
    async run(request, attempt, executor): Promise<RunResult> {
      const run = await runner.run(request, attempt, executor);
      const { usage } = run;
      // With no tokens named, the cost is unknown and not zero.
      if (!usage || usage.input_tokens + usage.output_tokens === 0) return run;
      return { ...run, usage: priced(usage, prices, request.task.model) };
    },
  };
}
