import type { VNode } from 'preact';
import type { Dashboard } from '../../../shared/client/index.js';
import { href, type Params, replaceAddress } from '../app/route.js';
import { FilterInput } from '../controls/filter-input.js';
import { Empty, InSteps, PageHead } from '../controls/layout.js';
import { AgentCard } from './agent-card.js';

export function NoAgents(): VNode {
  return (
    <Empty title="No sidecar has connected yet">
      <p>
        Run <code>muster token create NAME --role agent --agent NAME</code>. It prints the line that starts one.
      </p>
      <p>
        Leave its <code>--sandbox</code> off on macOS, in unprivileged Docker, and for tasks that need the machine
        itself.
      </p>
    </Empty>
  );
}

export function AgentsView({ status, params }: { status: Dashboard; params: Params }): VNode {
  const text = params.q?.toLowerCase() ?? '';
  // They stay in the order of their names, so that no button moves under the pointer.
  const agents = status.agents.filter(({ name, status, tags, runners }) =>
    [name, status, ...tags, ...runners.map((runner) => runner.name)].some((word) => word.toLowerCase().includes(text)),
  );
  return (
    <>
      <PageHead title="Sidecars">
        <FilterInput
          type="search"
          label="Name, status, tag or runner"
          value={params.q}
          onChange={(q) => replaceAddress(href('/agents', { q }))}
        />
      </PageHead>
      {agents.length === 0 && (
        <div class="panel">
          {status.agents.length === 0 ? (
            <NoAgents />
          ) : (
            <Empty title="No sidecar matches">
              <a href="#/agents">Show them all</a>
            </Empty>
          )}
        </div>
      )}
      <InSteps items={agents} step={25} noun="sidecars">
        {(shown) => shown.map((agent) => <AgentCard key={agent.name} agent={agent} />)}
      </InSteps>
    </>
  );
}
