import { agentView } from '../../core/agent-view.js';
import type { AgentRecord } from '../../core/model.js';
import { controlAgent, removeAgent } from '../../core/presence.js';
import { budgetOf } from '../../core/spend.js';
import type { StoreContext } from '../commit/context.js';
import { notFound, type UnitOfWork } from '../commit/unit-of-work.js';
import type { FleetStore, Overview } from '../store.js';
import { loadIssues } from './issues.js';

function requireAgent(unit: UnitOfWork, name: string): AgentRecord {
  const agent = unit.change.fleet.agents.get(name);
  if (!agent) throw notFound('sidecar', name);
  return agent;
}

async function overview(unit: UnitOfWork): Promise<Overview> {
  const { change } = unit;
  const agents = [...change.fleet.agents.values()]
    .map(agentView)
    .sort((first, second) => (first.name < second.name ? -1 : 1));
  const issues = [...(await loadIssues(unit)).values()].sort(
    (first, second) => first.severity.localeCompare(second.severity) || second.opened_at.localeCompare(first.opened_at),
  );
  return { now: change.now, meta: change.meta, agents, issues, budget: budgetOf(change) };
}

export function createFleetStore({ committer }: StoreContext): FleetStore {
  return {
    overview: () => committer.inspect(overview),
    agent: (name) => committer.inspect((unit) => agentView(requireAgent(unit, name))),
    control: (name, action) =>
      committer.write((unit) => {
        const agent = requireAgent(unit, name);
        controlAgent(unit.change, agent, action);
        return agentView(agent);
      }),
    removeAgent: (name) =>
      committer.write(async (unit) => {
        const agent = requireAgent(unit, name);
        await unit.loadTasks(agent.open.map((attempt) => attempt.taskSeq));
        removeAgent(unit.change, agent);
        await unit.sql.run('DELETE FROM agents WHERE name = ?', name);
      }),
    setPaused: (paused) =>
      committer.write(({ change }) => {
        if (change.meta.paused === paused) return;
        change.event({ type: paused ? 'queue_paused' : 'queue_resumed' });
        change.meta.paused = paused;
        change.meta.fleetShape++;
      }),
  };
}
