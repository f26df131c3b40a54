import type { VNode } from 'preact';
import type { Agent } from '../../../shared/client/index.js';
import { NoAgents } from '../agents/agents-view.js';
import { runnerState } from '../agents/runner-state.js';
import { href } from '../app/route.js';
import { count, plural } from '../controls/format.js';
import { Panel } from '../controls/layout.js';
import { Meter, Status, Tag } from '../controls/status.js';

const AGENTS_SHOWN = 8;

function isTroubled(agent: Agent): boolean {
  if (agent.status === 'offline') return agent.running > 0;
  return agent.reason !== null || agent.runners.some((runner) => runnerState(runner).tone !== 'good');
}

/** Agents that are offline and hold no work go last. */
function troubledFirst(agents: Agent[]): Agent[] {
  const rank = (agent: Agent): number => (isTroubled(agent) ? 0 : agent.status === 'offline' ? 2 : 1);
  return agents.toSorted((a, b) => rank(a) - rank(b));
}

function AgentRow({ agent }: { agent: Agent }): VNode {
  return (
    <li class="line">
      <a class="clip" href={href('/agents', { q: agent.name })}>
        {agent.name}
      </a>
      <span class="actions">
        <Status state={agent.status} />
        {agent.runners.map((runner) => {
          const { tone, label } = runnerState(runner);
          // What an offline sidecar last said of its runners no longer holds.
          if (tone === 'good' || agent.status === 'offline') return null;
          return (
            <Tag key={runner.name} tone={tone}>
              {runner.name}: {label.toLowerCase()}
            </Tag>
          );
        })}
      </span>
      <Meter share={agent.running / (agent.slots || 1)} tone="busy" label="Slots in use" />
      <span class="number muted">
        {agent.running} of {agent.slots}
      </span>
    </li>
  );
}

export function Fleet({ agents }: { agents: Agent[] }): VNode {
  const present = agents.filter((agent) => agent.status !== 'offline');
  const total = (key: 'running' | 'slots'): number => present.reduce((sum, agent) => sum + agent[key], 0);
  const summary = (
    <a href="#/agents">
      {plural(agents.length, 'sidecar')}, {count(total('running'))} of {plural(total('slots'), 'slot')} in use
    </a>
  );
  return (
    <Panel title="Fleet" aside={agents.length > 0 && summary}>
      {agents.length === 0 && <NoAgents />}
      <ul>
        {troubledFirst(agents)
          .slice(0, AGENTS_SHOWN)
          .map((agent) => (
            <AgentRow key={agent.name} agent={agent} />
          ))}
      </ul>
    </Panel>
  );
}
