import type { Outcomes } from '../../../shared/client/index.js';
import { outcomeLines } from '../../../shared/client/outcome-text.js';
import { NO_USAGE } from '../../../shared/src/usage.js';
import { section, table } from '../output/table.js';
import { cost } from './values.js';

function price(cost_usd: number | null, cost_complete: boolean | undefined): string {
  return cost({ ...NO_USAGE, cost_usd, cost_complete }) ?? 'unknown';
}

/** Nothing until some work has a verdict. A hub of the first release sends no outcomes. */
export function outcomeSection(outcomes: Outcomes | undefined, period?: string): string[] {
  if (!outcomes?.by_model.length) return [];
  const lines = table(outcomeLines(outcomes), [
    { title: 'RUNNER', text: ({ runner }) => runner, maxWidth: 32 },
    { title: 'MODEL', text: ({ model }) => model, maxWidth: 40, keepsEnd: () => true },
    { title: 'ACCEPTED', text: ({ accepted }) => accepted },
    { title: 'LANDED', text: ({ landed }) => landed },
    { title: 'REJECTED', text: ({ rejected }) => rejected },
    { title: 'COST', text: (line) => price(line.cost_usd, line.cost_complete) },
    {
      title: 'PER ACCEPTED',
      text: (line) => (line.accepted > 0 ? price(line.cost_per_accepted_usd, line.cost_complete) : '-'),
    },
  ]);
  return section(`What the money bought${period ? ` (${period})` : ''}`, lines);
}
