import type { VNode } from 'preact';
import type { Task, TaskFilter } from '../../../shared/client/index.js';
import { count } from '../controls/format.js';
import { ANY_DEPENDENTS, RetryAction } from '../controls/retry-action.js';
import { statusesText } from './batch-summary.js';

const DEPENDENTS = { label: ANY_DEPENDENTS, isChecked: false };

function RetryRows({ label, tasks, onDone }: { label: string; tasks: Task[]; onDone(): void }): VNode {
  const ids = tasks.map(({ id }) => id);
  const statuses = statusesText((status) => tasks.filter((task) => task.status === status).length);
  return (
    <RetryAction
      label={label}
      question={`Run ${ids.length === 1 ? 'this task' : `these ${count(ids.length)} tasks`} again (${statuses})?`}
      dependents={DEPENDENTS}
      run={(client, choices) => client.retryTasks(ids, choices).finally(onDone)}
    />
  );
}

interface RetryBarProps {
  /** The rows that can be retried. */
  retriable: Task[];
  selected: Task[];
  /** Given if the list has other pages. */
  wholeList?: TaskFilter;
  /** Whether to offer what the filters show. */
  isNarrowed: boolean;
  onDone(): void;
}

export function RetryBar({ retriable, selected, wholeList, isNarrowed, onDone }: RetryBarProps): VNode {
  // As the hub does for a filter.
  const unaccepted = retriable.filter(({ review }) => review?.verdict !== 'accepted');
  const ofFilters = wholeList ? (
    <RetryAction
      label="Retry these"
      question="Run again every task that matches these filters and ended without completing, on all pages?"
      dependents={DEPENDENTS}
      run={(client, choices) => client.retryTasks(wholeList, choices)}
    />
  ) : (
    unaccepted.length > 0 && <RetryRows label="Retry these" tasks={unaccepted} onDone={onDone} />
  );
  return (
    <div class="list-bar">
      <span>{selected.length > 0 ? `${count(selected.length)} selected` : 'Select tasks to retry them'}</span>
      {selected.length > 0 ? (
        <RetryRows label="Retry selected" tasks={selected} onDone={onDone} />
      ) : (
        isNarrowed && ofFilters
      )}
    </div>
  );
}
