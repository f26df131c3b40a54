import type { VNode } from 'preact';
import type { Dashboard, Issue } from '../../../shared/client/index.js';
import { shortId } from '../../../shared/client/short-id.js';
import { troublesWithNoIssue } from '../../../shared/src/fleet-troubles.js';
import { href, taskHref } from '../app/route.js';
import { duration } from '../controls/format.js';
import { InSteps } from '../controls/layout.js';
import { Mark } from '../controls/status.js';
import { Ago } from '../controls/time.js';

type Link = [label: string, address: string];

interface Concern {
  severity: Issue['severity'];
  message: string;
  suggested_action: string;
  opened_at?: string;
  links: Link[];
}

const COSTLY_TASKS_SHOWN = 3;

function linkToAgent(agent: string): Link {
  return [`See ${agent}`, href('/agents', { q: agent })];
}

function linksOf({ condition, details }: Issue): Link[] {
  switch (condition) {
    case 'expensive_failed_task':
      return ((details.top_tasks ?? []) as { task_id: string; wasted_seconds: number }[])
        .slice(0, COSTLY_TASKS_SHOWN)
        .map((task) => [`${shortId(task.task_id)} (${duration(task.wasted_seconds * 1_000)})`, taskHref(task.task_id)]);
    case 'dead_letter':
      return [['See the causes', '#/dead-letters']];
    case 'unroutable_task':
    case 'budget_hard_limit':
      return [['See what waits', href('/tasks', { status: 'queued' })]];
    case 'circuit_open':
    case 'agent_offline':
      return [linkToAgent(String(details.agent ?? ''))];
    case 'batch_at_cap':
    case 'batch_cost_unknown':
      return [['See the batch', href('/tasks', { batch_id: String(details.batch_id) })]];
    case 'schedule_failing':
    case 'schedule_stopped':
      return [['See the schedule', href('/schedules', { name: String(details.schedule ?? '') })]];
    default:
      return [];
  }
}

/** The monitor's issues, and the states of the queue and the fleet that it has none for. The gravest come first. */
export function concernsOf({ issues, paused, agents, counts }: Dashboard): Concern[] {
  const concerns: Concern[] = issues.map((issue) => ({ ...issue, links: linksOf(issue) }));
  for (const trouble of troublesWithNoIssue({ agents, issues })) {
    concerns.push({ ...trouble, severity: 'warning', links: [linkToAgent(trouble.agent)] });
  }
  if (paused) {
    const suggested_action = 'No task is assigned until an admin resumes it. Running tasks go on.';
    concerns.push({ severity: 'warning', message: 'The queue is paused', suggested_action, links: [] });
  }
  if (!agents.some((agent) => agent.status === 'online')) {
    concerns.push({
      severity: counts.queued > 0 ? 'critical' : 'warning',
      message: 'No sidecar is taking work',
      suggested_action:
        agents.length > 0 ? 'Start a sidecar, or resume one.' : 'Start a sidecar on a machine of yours.',
      links: [[agents.length > 0 ? 'See the sidecars' : 'See how', '#/agents']],
    });
  }
  return concerns.sort((a, b) => Number(b.severity === 'critical') - Number(a.severity === 'critical'));
}

/** The dead letters are among the tasks, so their issue is not one thing more. */
export function thingsNeedingYou(status: Dashboard): number {
  const ofDeadLetters = status.issues.filter(({ condition }) => condition === 'dead_letter');
  return concernsOf(status).length - ofDeadLetters.length + status.attention.tasks;
}

function ConcernRow({ concern }: { concern: Concern }): VNode {
  // What follows the first clause is often a runner's own error text.
  const [headline = ''] = concern.message.split(/[:.] /, 1);
  return (
    <div class="issue">
      <Mark state={concern.severity} />
      <div>
        <p class="clamp">
          <span class="unseen">{concern.severity}: </span>
          <strong>{headline}</strong>
          {concern.message.slice(headline.length)}
        </p>
        <p class="muted">{concern.suggested_action}</p>
      </div>
      <div class="actions muted">
        {concern.links.map(([label, address]) => (
          <a key={address} href={address}>
            {label}
          </a>
        ))}
        {concern.opened_at && <Ago time={concern.opened_at} />}
      </div>
    </div>
  );
}

export function ConcernList({ concerns }: { concerns: Concern[] }): VNode | null {
  if (concerns.length === 0) return null;
  return (
    <section class="panel" aria-label="Issues">
      <InSteps items={concerns} step={8} noun="issues">
        {(shown) => shown.map((concern) => <ConcernRow key={concern.message} concern={concern} />)}
      </InSteps>
    </section>
  );
}
