import type { Agent } from './agent.js';

/** Something about a machine that needs a person. */
export interface FleetTrouble {
  kind: 'offline_agents' | 'unavailable_runners' | 'open_circuits';
  agent: string;
  runner?: string;
  message: string;
}

function* troublesOf({ name: agent, status, drained, running, runners }: Agent): Generator<FleetTrouble> {
  if (status === 'offline') {
    // Whoever drained it expects it to go. What its runners last said no longer holds.
    if (!drained || running > 0) yield { kind: 'offline_agents', agent, message: `${agent} went offline` };
    return;
  }
  for (const { name: runner, available, reason, circuit } of runners) {
    if (!available) {
      const message = `${runner} is unavailable on ${agent}: ${reason ?? 'no reason given'}`;
      yield { kind: 'unavailable_runners', agent, runner, message };
    } else if (circuit && circuit.state !== 'closed') {
      const message = `${runner} on ${agent} has not recovered: ${circuit.reason ?? 'its circuit opened'}`;
      yield { kind: 'open_circuits', agent, runner, message };
    }
  }
}

export function fleetTroubles(agents: readonly Agent[]): FleetTrouble[] {
  return agents.flatMap((agent) => [...troublesOf(agent)]);
}
