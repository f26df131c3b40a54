import type { VNode } from 'preact';
import { type Agent, isEnded } from '../../../shared/client/index.js';
import { href, navigate, type Params, replaceAddress } from '../app/route.js';
import { FilterInput } from '../controls/filter-input.js';
import { words } from '../controls/format.js';
import { STATUS_GROUPS } from '../controls/status.js';
import { useQuery } from '../live/query.js';
import { batchName } from './batch-summary.js';

type Choice = [value: string, label: string];

const BATCHES_OFFERED = 30;
const ATTENTION_CHOICES: Choice[] = [
  ['true', 'Needs attention'],
  ['false', 'Needs none'],
];

export function runnerNames(agents: Agent[]): string[] {
  return [...new Set(agents.flatMap((agent) => agent.runners.map((runner) => runner.name)))].sort();
}

interface FiltersProps {
  path: '/tasks' | '/review';
  params: Params;
  agents: Agent[];
}

export function TaskFilters({ path, params, agents }: FiltersProps): VNode {
  const { data: batches = [] } = useQuery(
    'batches',
    (client) => client.batches().all(BATCHES_OFFERED),
    (hint) => typeof hint === 'string',
  );
  const addressWith = (key: string, value: string): string =>
    href(path, { ...params, [key]: value, cursor: undefined });
  const named = (names: string[]): Choice[] => names.map((name) => [name, name]);

  const select = (key: string, noun: string, choices: Choice[]): VNode => {
    const value = params[key] ?? '';
    const unlisted = value && !choices.some(([choice]) => choice === value);
    const all: Choice[] = unlisted ? [...choices, [value, value.replaceAll(',', ', ').replaceAll('_', ' ')]] : choices;
    return (
      <select
        aria-label={words(noun)}
        value={value}
        onChange={(event) => navigate(addressWith(key, event.currentTarget.value))}
      >
        <option value="">Any {noun}</option>
        {all.map(([choice, label]) => (
          <option key={choice} value={choice}>
            {label}
          </option>
        ))}
      </select>
    );
  };
  const input = (key: string, type: 'search' | 'text', label: string): VNode => (
    <FilterInput
      type={type}
      label={label}
      value={params[key]}
      onChange={(text) => replaceAddress(addressWith(key, text))}
    />
  );

  const groups = STATUS_GROUPS.filter(([status]) => path === '/tasks' || isEnded(status));
  const statuses = groups.map((group): Choice => [group.join(','), words(group[0])]);
  const batchChoices = batches.map((batch): Choice => [batch.id, batchName(batch)]);
  return (
    <search class="filters">
      {input('q', 'search', 'Search name, prompt, command or id')}
      {select('status', 'status', statuses)}
      {select('attention', 'attention', ATTENTION_CHOICES)}
      {select('batch_id', 'batch', batchChoices)}
      {select('runner', 'runner', named(runnerNames(agents)))}
      {select('agent', 'sidecar', named(agents.map((agent) => agent.name)))}
      {params.failure_code && select('failure_code', 'failure', [])}
      {input('label', 'text', 'Label=value')}
    </search>
  );
}
