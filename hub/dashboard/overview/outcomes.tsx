import type { VNode } from 'preact';
import type { Outcomes, RecentOutcomes } from '../../../shared/client/index.js';
import { type OutcomeLine, outcomeLines, outcomePeriod } from '../../../shared/client/outcome-text.js';
import { NO_USAGE } from '../../../shared/src/usage.js';
import { cost, count, NONE } from '../controls/format.js';
import { Empty, Panel } from '../controls/layout.js';

export const OUTCOMES_TITLE = 'What the money bought';

function price(cost_usd: number | null, { cost_complete }: OutcomeLine): string {
  return cost_usd === null ? 'unknown' : cost({ ...NO_USAGE, cost_usd, cost_complete });
}

const FIGURES = Object.entries<(line: OutcomeLine) => string>({
  Accepted: ({ accepted }) => count(accepted),
  Landed: ({ landed }) => count(landed),
  Rejected: ({ rejected }) => count(rejected),
  Cost: (line) => price(line.cost_usd, line),
  'Per accepted': (line) => (line.accepted > 0 ? price(line.cost_per_accepted_usd, line) : NONE),
});

export function OutcomeTable({ outcomes }: { outcomes: Outcomes }): VNode {
  return (
    <div class="outcomes">
      <table aria-label={OUTCOMES_TITLE}>
        <thead>
          <tr>
            <th>Runner and model</th>
            {FIGURES.map(([title]) => (
              <th key={title} class="number">
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {outcomeLines(outcomes).map((line) => (
            <tr key={JSON.stringify([line.runner, line.model, line.isTotal])} class={line.isTotal && 'total'}>
              <td>
                <b>{line.runner}</b> <bdi class="muted">{line.model}</bdi>
              </td>
              {FIGURES.map(([title, textOf]) => (
                <td key={title} class="number" data-title={title}>
                  {textOf(line)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      <p class="muted">
        A task and its follow-ups are one change. Costs include rejected work, but not unreviewed work.
      </p>
    </div>
  );
}

export function RecentOutcomesPanel({ outcomes }: { outcomes: RecentOutcomes }): VNode {
  return (
    <Panel title={OUTCOMES_TITLE} aside={<span class="muted">{outcomePeriod(outcomes)}</span>}>
      {outcomes.by_model.length > 0 ? (
        <OutcomeTable outcomes={outcomes} />
      ) : (
        <Empty title="No work has been accepted or rejected">
          <p>Once some is, this shows what an accepted change costs with each runner and model.</p>
        </Empty>
      )}
    </Panel>
  );
}
