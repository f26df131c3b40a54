// How the CLI and the dashboard word what the money bought, so that the two agree.
import type { OutcomeFigures, Outcomes, RecentOutcomes } from '../src/outcomes.js';

export interface OutcomeLine extends OutcomeFigures {
  runner: string;
  model: string | null;
  isTotal?: true;
}

/** The total follows, unless it would only repeat a single line. */
export function outcomeLines({ by_model, omitted, total }: Outcomes): OutcomeLine[] {
  if (by_model.length < 2) return by_model;
  return [...by_model, { ...total, runner: 'All', model: omitted > 0 ? `with ${omitted} more` : null, isTotal: true }];
}

export function outcomePeriod({ since, truncated }: RecentOutcomes): string {
  return truncated ? `since ${since.slice(0, 16).replace('T', ' ')} UTC` : 'last 30 days';
}
