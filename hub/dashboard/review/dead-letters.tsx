// The review list under its filter for dead letters: grouped by cause, with a retry for each group.
import type { VNode } from 'preact';
import type { Client, DeadLetterGroup } from '../../../shared/client/index.js';
import { href } from '../app/route.js';
import { count, plural } from '../controls/format.js';
import { ANY_DEPENDENTS, RetryAction } from '../controls/retry-action.js';
import { Tag } from '../controls/status.js';
import { byCause, type Entry, type Listed, waits } from './entries.js';
import type { Reading } from './reading.js';
import { Rows } from './rows.js';

const CAUSES_FETCHED = 20;
const TASKS_A_CAUSE = 25;

/** Some of each cause, so that a flood of one hides no other. */
export async function loadDeadLetters(client: Client): Promise<Listed & { groups: DeadLetterGroup[] }> {
  const groups = await client.deadLetters().all();
  const lists = await Promise.all(
    groups
      .slice(0, CAUSES_FETCHED)
      .map(({ failure_code }) => client.toReview({ status: 'dead_letter', failure_code }).all(TASKS_A_CAUSE)),
  );
  const isWhole = groups.length <= CAUSES_FETCHED && lists.every(({ length }) => length < TASKS_A_CAUSE);
  return { groups, tasks: lists.flat(), isWhole };
}

export function RetryMany({ label, total, code }: { label: string; total: number; code?: string }): VNode {
  return (
    <RetryAction
      label={label}
      question={`Queue ${plural(total, 'task')} again, with all retries restored? Mend the cause first, or the same cost is spent again.`}
      dependents={{ label: ANY_DEPENDENTS, isChecked: true }}
      run={(client, choices) => client.retryDeadLetters({ failure_code: code }, choices)}
    />
  );
}

interface CausesProps {
  groups: DeadLetterGroup[];
  entries: Entry[];
  reading: Reading;
}

export function Causes({ groups, entries, reading }: CausesProps): VNode {
  const rowsOf = byCause(entries);
  const codes = new Set([...rowsOf.keys(), ...groups.map(({ failure_code }) => failure_code)]);
  const cause = (code: string): VNode => {
    const rows = rowsOf.get(code) ?? [];
    const total = groups.find(({ failure_code }) => failure_code === code)?.count ?? 0;
    return (
      <section key={code} aria-label={code}>
        <header class="list-group section-head">
          <h3>
            <code>{code}</code> {total > 0 && <Tag tone="bad">{plural(total, 'task')}</Tag>}
          </h3>
          {total > 0 && <RetryMany label="Retry these" total={total} code={code} />}
        </header>
        <Rows entries={rows} reading={reading} isByCause />
        {total > rows.filter(waits).length && (
          <p class="pager">
            <a href={href('/tasks', { status: 'dead_letter', failure_code: code, attention: 'true' })}>
              See all {count(total)}
            </a>
          </p>
        )}
      </section>
    );
  };
  return <>{[...codes].map(cause)}</>;
}
