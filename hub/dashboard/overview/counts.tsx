import type { VNode } from 'preact';
import type { Budget, Dashboard } from '../../../shared/client/index.js';
import { href } from '../app/route.js';
import { AmountAction } from '../controls/amount-action.js';
import { count, dollars, NONE, words } from '../controls/format.js';
import { Meter, STATUS_GROUPS, toneOf } from '../controls/status.js';

function LimitAction({ budget: { limit_usd, override } }: { budget: Budget }): VNode {
  const setting = override ? override.setting_usd : limit_usd;
  const asSet = setting === null ? 'no limit' : dollars(setting);
  return (
    <AmountAction
      label="Limit"
      needs="admin"
      question={`At the month's limit, tasks for coding agents wait. An amount here overrides the hub's setting (${asSet}), also after a restart.`}
      field="Monthly limit in dollars"
      present={override ? limit_usd : null}
      whenEmpty={`The hub's setting: ${asSet}`}
      run={(client, usd) => (usd === null ? client.resetBudget() : client.setBudget(usd))}
      done="The monthly limit is changed"
    />
  );
}

function Spend({ budget }: { budget: Budget }): VNode {
  const { limit_usd, consumed_usd, cost_complete, percent_consumed, total_entries } = budget;
  const isPartial = cost_complete === false;
  const tone = budget.at_hard_limit ? 'bad' : budget.at_soft_limit ? 'warn' : 'busy';
  return (
    <div
      title={`${budget.period}, UTC${isPartial ? '. The cost of some attempts is unknown, or known only in part' : ''}`}
    >
      <span class="spend-title">
        Spent this month
        <LimitAction budget={budget} />
      </span>
      <b>
        {total_entries > 0 ? dollars(consumed_usd) + (isPartial ? '+' : '') : NONE}{' '}
        {limit_usd !== null && <small>of {dollars(limit_usd)}</small>}
      </b>
      {percent_consumed !== null && (
        <Meter share={percent_consumed / 100} tone={tone} label={`${Math.round(percent_consumed)}% of the budget`} />
      )}
    </div>
  );
}

export function Counts({ status }: { status: Dashboard }): VNode {
  return (
    <section class="panel counts" aria-label="Counts">
      {STATUS_GROUPS.map((group) => {
        const total = group.reduce((sum, each) => sum + status.counts[each], 0);
        const tone = toneOf(group[0]);
        return (
          <a key={group[0]} href={href('/tasks', { status: group.join(',') })}>
            {words(group[0])}
            <b class={total === 0 ? 'quiet' : tone === 'quiet' ? '' : tone}>{count(total)}</b>
          </a>
        );
      })}
      <Spend budget={status.budget} />
    </section>
  );
}
