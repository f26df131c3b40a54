import type { Agent, AgentRunner } from '../../../shared/src/agent.js';
import type { RunnerOffer } from '../../../shared/src/messages.js';
import { hasCircuit } from './circuit.js';
import { healthView } from './health.js';
import type { AgentRecord } from './model.js';
import { whyIdle } from './routing.js';
import { isoTime, isoTimeOrNull } from './views.js';

function runnerView(agent: AgentRecord, offer: RunnerOffer): AgentRunner {
  const record = agent.runners.find((each) => each.name === offer.name);
  const circuit = record?.circuit;
  return {
    name: offer.name,
    available: offer.available !== false,
    reason: offer.reason ?? null,
    sandbox: offer.sandbox ?? false,
    slots: offer.slots ?? null,
    running: agent.open.filter((attempt) => attempt.runner === offer.name).length,
    circuit: hasCircuit(offer)
      ? {
          state: circuit?.state ?? 'closed',
          retry_at: isoTimeOrNull(circuit?.retryAt),
          reason: circuit?.reason ?? null,
        }
      : null,
    health: healthView(record ? [record.health] : []),
  };
}

export function agentView(agent: AgentRecord): Agent {
  const onlineStatus = agent.drained || agent.draining ? 'draining' : 'online';
  return {
    name: agent.name,
    status: agent.session ? onlineStatus : 'offline',
    reason: (agent.session && whyIdle(agent)) ?? null,
    drained: agent.drained,
    slots: agent.slots,
    running: agent.open.length,
    tags: agent.tags,
    allow_commands: agent.allowCommands,
    capabilities: agent.capabilities ?? [],
    version: agent.version,
    runners: agent.offers.map((offer) => runnerView(agent, offer)),
    health: healthView(agent.runners.map((runner) => runner.health)),
    connected_at: isoTime(agent.connectedAt),
    offline_since: isoTimeOrNull(agent.offlineSince),
  };
}
