import type { AgentRecord, AttemptRecord, Gate } from './model.js';

/** The agents that routes count on. Those that have left cost a claim nothing. */
export interface Roster {
  present: readonly AgentRecord[];
  byTag: ReadonlyMap<string, readonly AgentRecord[]>;
}

function rosterOf(agents: Iterable<AgentRecord>): Roster {
  const present = [...agents].filter((agent) => agent.present);
  const byTag = new Map<string, AgentRecord[]>();
  for (const agent of present) {
    for (const tag of agent.tags) {
      const others = byTag.get(tag);
      if (others) others.push(agent);
      else byTag.set(tag, [agent]);
    }
  }
  return { present, byTag };
}

/** All agents, with their open attempts indexed by task and by gate. */
export class Fleet {
  readonly agents = new Map<string, AgentRecord>();
  private readonly attemptsByTask = new Map<string, AttemptRecord[]>();
  private readonly holdersByGate = new Map<string, number>();
  private roster?: { fleetShape: number; value: Roster };

  /** A known agent keeps its identity, since route plans point at it. */
  put(loaded: AgentRecord): AgentRecord {
    const known = this.agents.get(loaded.name);
    for (const attempt of known?.open ?? []) this.unindex(attempt);
    const agent = known ? Object.assign(known, loaded) : loaded;
    this.agents.set(agent.name, agent);
    for (const attempt of agent.open) this.index(attempt);
    return agent;
  }

  remove(agent: AgentRecord): void {
    for (const attempt of agent.open) this.unindex(attempt);
    this.agents.delete(agent.name);
  }

  rosterAt(fleetShape: number): Roster {
    if (this.roster?.fleetShape !== fleetShape) this.roster = { fleetShape, value: rosterOf(this.agents.values()) };
    return this.roster.value;
  }

  agentOf(attempt: AttemptRecord): AgentRecord {
    const agent = this.agents.get(attempt.agent);
    if (!agent) throw new Error(`attempt ${attempt.taskId}/${attempt.generation} is open on an unknown agent`);
    return agent;
  }

  addAttempt(attempt: AttemptRecord): void {
    this.agentOf(attempt).open.push(attempt);
    this.index(attempt);
  }

  removeAttempt(attempt: AttemptRecord): void {
    const { open } = this.agentOf(attempt);
    const position = open.indexOf(attempt);
    if (position < 0) throw new Error(`attempt ${attempt.taskId}/${attempt.generation} was closed twice`);
    open.splice(position, 1);
    this.unindex(attempt);
  }

  /** More than one when a cancelled attempt is still stopping while its task runs again. */
  attemptsOf(taskId: string): readonly AttemptRecord[] {
    return this.attemptsByTask.get(taskId) ?? [];
  }

  findAttempt(taskId: string, generation: number): AttemptRecord | undefined {
    return this.attemptsByTask.get(taskId)?.find((attempt) => attempt.generation === generation);
  }

  /** How many more attempts the gate lets through. */
  roomAt(gate: Gate): number {
    return gate.limit - (this.holdersByGate.get(gate.key) ?? 0);
  }

  fullGate(gates: readonly Gate[] | undefined): Gate | undefined {
    return gates?.find((gate) => this.roomAt(gate) <= 0);
  }

  private index(attempt: AttemptRecord): void {
    const others = this.attemptsByTask.get(attempt.taskId);
    this.attemptsByTask.set(attempt.taskId, others ? [...others, attempt] : [attempt]);
    this.countHolders(attempt, 1);
  }

  private unindex(attempt: AttemptRecord): void {
    const others = this.attemptsOf(attempt.taskId).filter((each) => each !== attempt);
    if (others.length > 0) this.attemptsByTask.set(attempt.taskId, others);
    else this.attemptsByTask.delete(attempt.taskId);
    this.countHolders(attempt, -1);
  }

  private countHolders(attempt: AttemptRecord, step: number): void {
    for (const key of attempt.gates ?? []) {
      const holders = (this.holdersByGate.get(key) ?? 0) + step;
      if (holders > 0) this.holdersByGate.set(key, holders);
      else this.holdersByGate.delete(key);
    }
  }
}
