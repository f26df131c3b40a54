import type { Usage } from '../../../shared/src/result.js';
import { roundUsd } from '../../../shared/src/usage.js';
import type { Prices } from '../settings/runner-settings.js';
import type { Runner, RunResult } from './runner.js';

/** Fills in a cost that the runner did not report. */
export function priced(usage: Usage, prices: Prices | undefined, model: string | undefined): Usage {
  if (usage.cost_usd !== null || !prices) return usage;
  const rates = Object.entries(prices.models ?? {}).find(([name]) => name === model)?.[1] ?? prices;
  const fresh = Math.max(0, usage.input_tokens - usage.cached_input_tokens);
  const cached = usage.cached_input_tokens * (rates.cached_input ?? rates.input);
  return { ...usage, cost_usd: roundUsd((fresh * rates.input + cached + usage.output_tokens * rates.output) / 1e6) };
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
