import type { Dashboard, Issue, Task } from '../../../shared/client/index.js';
import { outcomePeriod } from '../../../shared/client/outcome-text.js';
import { type FleetTrouble, troublesWithNoIssue } from '../../../shared/src/fleet-troubles.js';
import { facts, section } from '../output/table.js';
import { paint } from '../output/terminal.js';
import { counted, oneLine } from '../output/text.js';
import { attentionLines } from './attention-list.js';
import { spendText } from './budget-text.js';
import { outcomeSection } from './outcome-table.js';
import { taskDetail } from './task-table.js';
import { ago, shortId, statusCounts } from './values.js';

function issueLines({ severity, condition, message, suggested_action, opened_at }: Issue): string[] {
  const heading = paint(severity === 'critical' ? 'red' : 'yellow', oneLine(`${severity}: ${condition}`));
  return [`${heading} (opened ${ago(opened_at)})`, `  ${oneLine(message)}`, `  ${oneLine(suggested_action)}`];
}

function troubleLines({ message, suggested_action }: FleetTrouble): string[] {
  return [paint('yellow', oneLine(message)), `  ${oneLine(suggested_action)}`];
}

function attentionCounts(attention: Dashboard['attention']): string {
  const counts: [count: number, noun: string, plural?: string][] = [
    [attention.tasks, 'task'],
    [attention.batches_at_cap, 'batch at its cap', 'batches at their caps'],
    [attention.unavailable_runners, 'unavailable runner'],
    [attention.open_circuits, 'open circuit'],
    [attention.offline_agents, 'offline sidecar'],
  ];
  return counts.flatMap(([count, ...nouns]) => (count > 0 ? counted(count, ...nouns) : [])).join(', ') || 'nothing';
}

function fleet({ agents }: Dashboard): string {
  if (agents.length === 0) return 'none has connected';
  const byStatus = ['online', 'draining', 'offline'].flatMap((status) => {
    const { length } = agents.filter((agent) => agent.status === status);
    return length > 0 ? [`${length} ${status}`] : [];
  });
  const present = agents.filter(({ status }) => status !== 'offline');
  const total = (key: 'running' | 'slots'): number => present.reduce((sum, agent) => sum + agent[key], 0);
  return `${byStatus.join(', ')}; ${total('running')} of ${total('slots')} slots busy`;
}

function longestWait(task: Task, since: string | null): string {
  const when = since ? `ready ${ago(since)}` : `submitted ${ago(task.created_at)}`;
  return [`${shortId(task.id)}, ${when}`, taskDetail(task)].filter(Boolean).join('; ');
}

/** `needy` are some of the tasks that need a person. A hub of the first release knows of none, and has no `attention`. */
export function statusPage(hub: string, dashboard: Dashboard, needy: readonly Task[]): string[] {
  const { attention, issues, budget, paused, oldest_waiting, outcomes } = dashboard;
  const circuits = dashboard.open_circuits.map(({ agent, runner, state }) => `${runner} on ${agent} (${state})`);
  return [
    ...facts([
      ['Hub', `${hub} (version ${dashboard.version})`],
      ['Attention', attention && attentionCounts(attention), attention?.total ? 'yellow' : 'green'],
      ['Issues', issues.length || 'none', issues.length > 0 ? 'red' : 'green'],
      ['Queue', paused && 'paused; muster queue resume starts it again', 'yellow'],
      ['Tasks', statusCounts(dashboard.counts)],
      ['Oldest waiting', oldest_waiting && longestWait(oldest_waiting, dashboard.oldest_waiting_since)],
      ['Sidecars', fleet(dashboard)],
      ['Circuits', circuits.join(', '), 'red'],
      ['Spent', spendText(budget), budget.at_hard_limit ? 'red' : budget.at_soft_limit ? 'yellow' : undefined],
    ]),
    ...outcomeSection(outcomes, outcomes && outcomePeriod(outcomes)),
    ...section('Needs attention', [
      ...issues.flatMap(issueLines),
      ...troublesWithNoIssue(dashboard).flatMap(troubleLines),
      ...attentionLines(needy, attention?.tasks ?? 0, 'muster ls --attention'),
    ]),
  ];
}
