import { getHeapStatistics } from 'node:v8';
import { Fleet } from '../../core/fleet.js';
import type { AgentRecord, Meta, TaskRecord } from '../../core/model.js';
import { Routes } from '../../core/routes.js';
import type { Read, Sql } from '../db/sql.js';

const ROUTES_BYTES = getHeapStatistics().heap_size_limit / 6;

type Reader = Pick<Sql, 'all'>;

interface RouteRow {
  route_key: string;
  head_priority: number;
  head_seq: number;
  needs: string;
}

/** What a hub keeps between commits: the fleet, the routes and the tasks in flight. The store is the truth. */
export class Cache {
  readonly fleet = new Fleet();
  readonly routes = new Routes(ROUTES_BYTES);
  readonly tasks = new Map<number, TaskRecord>();
  private revision = -1;
  private agentRemovals = 0;

  /** Only a claim needs the routes. */
  constructor(private readonly options = { withRoutes: true }) {}

  /** A restored backup turns the revision back. */
  canCatchUpWith(meta: Meta): boolean {
    return meta.revision >= this.revision;
  }

  catchUpReads(): [agents: Read, routes: Read] {
    return [
      ['SELECT state FROM agents WHERE revision > ? ORDER BY name', this.revision],
      ['SELECT * FROM routes WHERE revision > ?', this.revision],
    ];
  }

  /** Loads what others have written since, and returns the agents among it. */
  async catchUp(sql: Reader, meta: Meta): Promise<AgentRecord[]> {
    if (meta.revision === this.revision) return [];
    const [agentsRead, routesRead] = this.catchUpReads();
    const [agents, routes] = await Promise.all([
      sql.all<{ state: string }>(...agentsRead),
      this.options.withRoutes ? sql.all<RouteRow>(...routesRead) : [],
    ]);
    if (meta.agentRemovals !== this.agentRemovals) await this.dropRemovedAgents(sql);
    for (const row of routes) {
      this.routes.put(row.route_key, JSON.parse(row.needs), { priority: row.head_priority, seq: row.head_seq });
    }
    return agents.map((row) => {
      const agent: AgentRecord = JSON.parse(row.state);
      this.dropTasksOf(this.fleet.agents.get(agent.name));
      return this.fleet.put(agent);
    });
  }

  markCurrent(meta: Meta): void {
    this.revision = meta.revision;
    this.agentRemovals = meta.agentRemovals;
  }

  /** A removed agent leaves no row to load. */
  private async dropRemovedAgents(sql: Reader): Promise<void> {
    const stored = new Set((await sql.all<{ name: string }>('SELECT name FROM agents')).map(({ name }) => name));
    for (const agent of this.fleet.agents.values()) {
      if (stored.has(agent.name)) continue;
      this.dropTasksOf(agent);
      this.fleet.remove(agent);
    }
  }

  private dropTasksOf(agent: AgentRecord | undefined): void {
    for (const { taskSeq } of agent?.open ?? []) this.tasks.delete(taskSeq);
  }
}
