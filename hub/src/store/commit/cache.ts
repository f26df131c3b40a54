import { Fleet } from '../../core/fleet.js';
import type { AgentRecord, Meta, TaskRecord } from '../../core/model.js';
import { Routes } from '../../core/routes.js';
import type { Read, Sql } from '../db/sql.js';

interface RouteRow {
  route_key: string;
  head_priority: number;
  head_seq: number;
  needs: string;
}

/** What a hub keeps between commits: the fleet, the routes and the tasks in flight. The store is the truth. */
export class Cache {
  readonly fleet = new Fleet();
  readonly routes = new Routes();
  readonly tasks = new Map<number, TaskRecord>();
  private revision = -1;
  private agentRemovals = 0;

  /** A removed agent leaves no row to load, and a restored backup turns the revision back. */
  canCatchUpWith(meta: Meta): boolean {
    return meta.revision >= this.revision && meta.agentRemovals === this.agentRemovals;
  }

  catchUpReads(): [agents: Read, routes: Read] {
    return [
      ['SELECT state FROM agents WHERE revision > ? ORDER BY name', this.revision],
      ['SELECT * FROM routes WHERE revision > ?', this.revision],
    ];
  }

  /** Loads what others have written since, and returns the agents among it. */
  async catchUp(sql: Sql, meta: Meta): Promise<AgentRecord[]> {
    if (meta.revision === this.revision) return [];
    const [agentsRead, routesRead] = this.catchUpReads();
    const [agents, routes] = await Promise.all([
      sql.all<{ state: string }>(...agentsRead),
      sql.all<RouteRow>(...routesRead),
    ]);
    for (const row of routes) {
      this.routes.put(row.route_key, JSON.parse(row.needs), { priority: row.head_priority, seq: row.head_seq });
    }
    return agents.map((row) => {
      const agent: AgentRecord = JSON.parse(row.state);
      for (const { taskSeq } of this.fleet.agents.get(agent.name)?.open ?? []) this.tasks.delete(taskSeq);
      return this.fleet.put(agent);
    });
  }

  markCurrent(meta: Meta): void {
    this.revision = meta.revision;
    this.agentRemovals = meta.agentRemovals;
  }
}
