import type { VNode } from 'preact';
import type { Task, TaskFilter } from '../../../shared/client/index.js';
import { count } from '../controls/format.js';
import { ANY_DEPENDENTS, passedOverText, RetryAction } from '../controls/retry-action.js';
import { statusesText } from './batch-summary.js';

const DEPENDENTS = { label: ANY_DEPENDENTS, isChecked: false };

interface RetryRowsProps {
  label: string;
  tasks: Task[];
  /** How many other rows are left out for their verdict. */
  passedOver?: number;
  onDone(): void;
}

function RetryRows({ label, tasks, passedOver, onDone }: RetryRowsProps): VNode {
  const others = passedOver ? ` ${passedOverText(passedOver)}.` : '';
  const ids = tasks.map(({ id }) => id);
  const statuses = statusesText((status) => tasks.filter((task) => task.status === status).length);
  return (
    <RetryAction
      label={label}
      question={`Run ${ids.length === 1 ? 'this task' : `these ${count(ids.length)} tasks`} again (${statuses})?${others}`}
      dependents={DEPENDENTS}
      run={(client, choices) => client.retryTasks(ids, choices).finally(onDone)}
    />
  );
}

interface RetryBarProps {
  /** The rows that can be retried. */
  retriable: Task[];
  selected: Task[];
  filter: TaskFilter;
  /** Whether the list has other pages. */
  isPaged: boolean;
  /** Whether to offer what the filters show. */
  isNarrowed: boolean;
  onDone(): void;
}

export function RetryBar({ retriable, selected, filter, isPaged, isNarrowed, onDone }: RetryBarProps): VNode {
  // As the hub does for a filter.
  const open = retriable.filter(({ review }) => !review);
  const ofFilters =
    isPaged || open.length === 0 ? (
      <RetryAction
        label="Retry these"
        question="Run again every task that matches these filters and ended without completing, on all pages? A task with a verdict is passed over."
        dependents={DEPENDENTS}
        run={(client, choices) => client.retryTasks(filter, choices)}
      />
    ) : (
      <RetryRows label="Retry these" tasks={open} passedOver={retriable.length - open.length} onDone={onDone} />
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
