import type { Agent } from './agent.js';
import type { Dashboard } from './operations.js';

/** Something about a machine that needs a person. */
export interface FleetTrouble {
  kind: 'offline_agents' | 'unavailable_runners' | 'open_circuits';
  agent: string;
  runner?: string;
  message: string;
  suggested_action: string;
}

function* troublesOf({ name: agent, status, drained, running, runners }: Agent): Generator<FleetTrouble> {
  if (status === 'offline') {
    // Whoever drained it expects it to go. What its runners last said no longer holds.
    if (drained && running === 0) return;
    const suggested_action = `Start the sidecar again. If the machine is gone, run "muster remove-agent ${agent}"`;
    yield { kind: 'offline_agents', agent, message: `${agent} went offline`, suggested_action };
    return;
  }
  const suggested_action = `Run "muster doctor" on ${agent}`;
  for (const { name: runner, available, reason, circuit } of runners) {
    if (!available) {
      const message = `${runner} is unavailable on ${agent}: ${reason ?? 'no reason given'}`;
      yield { kind: 'unavailable_runners', agent, runner, message, suggested_action };
    } else if (circuit && circuit.state !== 'closed') {
      const message = `${runner} on ${agent} has not recovered: ${circuit.reason ?? 'its circuit opened'}`;
      yield { kind: 'open_circuits', agent, runner, message, suggested_action };
    }
  }
}

export function fleetTroubles(agents: readonly Agent[]): FleetTrouble[] {
  return agents.flatMap((agent) => [...troublesOf(agent)]);
}

/** For a screen that shows the monitor's issues too, and should say each thing once. */
export function troublesWithNoIssue({ agents, issues }: Pick<Dashboard, 'agents' | 'issues'>): FleetTrouble[] {
  const told = new Set(issues.map(({ details }) => JSON.stringify([details.agent, details.runner])));
  return fleetTroubles(agents).filter(({ agent, runner }) => !told.has(JSON.stringify([agent, runner])));
}
