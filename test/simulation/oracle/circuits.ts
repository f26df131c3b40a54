import { attemptName, type Evidence, ensure } from './facts.js';
import type { EventRow } from './rows.js';

interface Circuit {
  state: string;
  retryAt: number;
  /** What was assigned since it became half open. */
  trials: { task: string; generation: number }[];
}

/** Follows each circuit through its events: an open one gets no work, and a half-open one has one trial at most. */
export class Circuits {
  /** By agent and runner. One that is absent has always been closed. */
  private readonly all = new Map<string, Circuit>();

  check(evidence: Evidence): void {
    const { rows } = evidence;
    for (const event of rows.events) this.follow(evidence, event);
    for (const [pair, { trials }] of this.all) {
      const open = trials
        .filter(({ task, generation }) => rows.tasks.get(task)?.attempts[generation - 1]?.outcome === undefined)
        .map(({ task, generation }) => attemptName(task, generation));
      ensure(open.length <= 1, () => `the half-open circuit of ${pair} has the trials ${open.join(', ')}`);
    }
    for (const agent of rows.agents.values()) {
      for (const { name, circuit } of agent.runners) {
        const told = this.all.get(`${agent.name}/${name}`)?.state ?? 'closed';
        ensure(circuit.state === told, () => `${agent.name}/${name} went from ${told} to ${circuit.state} in silence`);
      }
    }
  }

  private follow({ now, reach, orders }: Evidence, event: EventRow): void {
    const { type, agent, runner, state, task, generation } = event;
    const pair = `${agent}/${runner}`;
    const circuit = this.all.get(pair);
    if (type === 'agent_removed') {
      for (const key of this.all.keys()) if (key.startsWith(`${agent}/`)) this.all.delete(key);
    } else if (type === 'circuit_changed') {
      const isDue = circuit?.state === 'open' && now >= circuit.retryAt;
      ensure(state !== 'half_open' || isDue, () => `the circuit of ${pair} became half open before its time`);
      this.all.set(pair, { state, retryAt: Date.parse(event.retry_at ?? ''), trials: [] });
      reach(`a circuit goes from ${circuit?.state ?? 'closed'} to ${state}`);
    } else if (type === 'assigned' && task) {
      ensure(circuit?.state !== 'open', () => `${task.name} was assigned to ${pair}, whose circuit is open`);
      if (circuit?.state === 'half_open') circuit.trials.push({ task: task.name, generation });
      if (runner === 'codex' && orders.get(task.name)?.plan.route === 'fallback') reach('a fallback');
    }
  }
}
