import type { VNode } from 'preact';
import type { Agent } from '../../../shared/client/index.js';
import { href } from '../app/route.js';
import { Action } from '../controls/action.js';
import { count, plural } from '../controls/format.js';
import { Facts, Panel } from '../controls/layout.js';
import { Status, Tag } from '../controls/status.js';
import { Ago } from '../controls/time.js';
import { RunnerTable } from './runner-table.js';

function AgentActions({ agent }: { agent: Agent }): VNode {
  const { name, running } = agent;
  return (
    <>
      {agent.runners.some(({ circuit }) => circuit && circuit.state !== 'closed') && (
        <Action
          label="Reset circuits"
          needs="admin"
          run={(client) => client.resetCircuits(name)}
          done={`The circuits of ${name} are closed`}
        />
      )}
      {agent.drained ? (
        <Action label="Resume" needs="admin" run={(client) => client.resumeAgent(name)} done={`${name} is resumed`} />
      ) : (
        <Action
          label="Drain"
          needs="admin"
          run={(client) => client.drainAgent(name)}
          done={`${name} finishes what it has, and gets no new work`}
        />
      )}
      {agent.status === 'offline' && (
        <Action
          label="Remove"
          needs="admin"
          confirm={`Remove ${name}?${running > 0 ? ` Its ${plural(running, 'task')} will be requeued without using a retry, unless already cancelled.` : ''}`}
          run={(client) => client.removeAgent(name)}
          done={`${name} is removed`}
        />
      )}
    </>
  );
}

function sandboxText({ runners }: Agent): string {
  const sandboxed = runners.filter(({ sandbox }) => sandbox).length;
  if (sandboxed === 0) return 'None';
  return sandboxed === runners.length ? 'All runners' : `${sandboxed} of ${runners.length} runners`;
}

export function AgentCard({ agent }: { agent: Agent }): VNode {
  const title = (
    <>
      {agent.name} <Status state={agent.status} />
      {agent.reason && <Tag tone="warn">{agent.reason}</Tag>}
    </>
  );
  const facts = {
    Slots: (
      <a href={href('/tasks', { agent: agent.name, status: 'running,assigned' })}>
        {agent.running} of {agent.slots} in use
      </a>
    ),
    Attempts: (
      <a href={href('/tasks', { agent: agent.name })}>
        {count(agent.health.successes)} succeeded, {count(agent.health.failures)} failed
      </a>
    ),
    [agent.offline_since ? 'Went offline' : 'Connected']: <Ago time={agent.offline_since ?? agent.connected_at} />,
    Commands: agent.allow_commands ? 'Allowed' : 'Not allowed',
    Sandbox: sandboxText(agent),
    Version: agent.version,
    Capabilities: agent.capabilities.join(', ') || 'None',
    Tags: (
      <span class="actions">
        {agent.tags.map((tag) => (
          <Tag key={tag}>{tag}</Tag>
        ))}
      </span>
    ),
  };
  return (
    <Panel title={title} aside={<AgentActions agent={agent} />}>
      <Facts facts={facts} />
      {agent.runners.length === 0 ? (
        <p class="padded muted">It offers no runner. Add one to its settings, or allow commands.</p>
      ) : (
        <RunnerTable agent={agent} />
      )}
    </Panel>
  );
}
