import type { FrictionEvent, RuntimeEvent } from '../../../shared/src/operations.js';
import type { TaskResult } from '../../../shared/src/result.js';
import type { Fleet } from './fleet.js';
import type {
  Activity,
  AgentRecord,
  AttemptRecord,
  BatchRecord,
  Landing,
  MessageRecord,
  Meta,
  RuleSettings,
  TaskRecord,
  WebhookEvent,
} from './model.js';
import type { Outgoing } from './outgoing.js';
import type { Route, Routes } from './routes.js';

export interface EventBody {
  type: string;
  task_id?: string;
  [detail: string]: unknown;
}

/** What the rules may read. The store loads into `tasks` and `batches` all that a command touches. */
export interface Snapshot {
  now: number;
  hubId: string;
  settings: RuleSettings;
  meta: Meta;
  fleet: Fleet;
  routes: Routes;
  tasks: Map<number, TaskRecord>;
  batches: Map<string, BatchRecord>;
}

/** The records that differ from what is stored. */
export class Writes {
  readonly newTasks = new Set<TaskRecord>();
  readonly tasks = new Set<TaskRecord>();
  readonly assigned: AttemptRecord[] = [];
  readonly batches = new Set<BatchRecord>();
  readonly agents = new Set<AgentRecord>();
  readonly routes = new Set<Route>();
  readonly attempts = new Map<AttemptRecord, Partial<TaskResult> | undefined>();
  readonly events: { id: number; task?: TaskRecord; body: EventBody }[] = [];
  readonly taskMessages: { taskSeq: number; message: MessageRecord }[] = [];
  readonly runtimeEvents: Omit<RuntimeEvent, 'id' | 'at'>[] = [];
  readonly frictionEvents: Omit<FrictionEvent, 'id' | 'at'>[] = [];
  readonly waste = new Set<AttemptRecord>();
  /** What to add to the stored activity, by minute. */
  readonly minutes = new Map<number, Activity>();
  readonly webhooks: { url: string; payload: string }[] = [];
}

/**
 * A rule is a function of a `Change` and a command. It edits the snapshot's records in place and notes here what
 * must be written and sent; it does no I/O and reads no clock. A rule that refuses does so before its first edit.
 */
export class Change implements Snapshot {
  readonly now: number;
  readonly hubId: string;
  readonly settings: RuleSettings;
  readonly meta: Meta;
  readonly fleet: Fleet;
  readonly routes: Routes;
  readonly tasks: Map<number, TaskRecord>;
  readonly batches = new Map<string, BatchRecord>();
  writes = new Writes();
  readonly events: EventBody[] = [];
  /** By session id; they leave only after the commit. */
  readonly messages = new Map<string, Outgoing[]>();
  /** Ended tasks whose dependents have yet to hear of it. */
  readonly toPropagate = new Set<TaskRecord>();
  /** Landings that have ended, whose work has yet to hear of it. */
  readonly endedLandings = new Map<TaskRecord, Landing>();
  /** Batches that have come back under their cap, whose tasks have yet to hear of it. */
  readonly refunded = new Set<BatchRecord>();
  /** Routes that this change began, with their tasks. The store has no others on them. */
  readonly newRoutes = new Map<Route, Set<TaskRecord>>();
  sweepAt = Number.POSITIVE_INFINITY;

  constructor(snapshot: Omit<Snapshot, 'batches'>) {
    this.now = snapshot.now;
    this.hubId = snapshot.hubId;
    this.settings = snapshot.settings;
    this.meta = snapshot.meta;
    this.fleet = snapshot.fleet;
    this.routes = snapshot.routes;
    this.tasks = snapshot.tasks;
  }

  task(seq: number): TaskRecord {
    const task = this.tasks.get(seq);
    if (!task) throw new Error(`task ${seq} was not loaded`);
    return task;
  }

  /** The task's batch, if it has one, marked as changed. */
  editBatch({ terms: { batchId } }: TaskRecord): BatchRecord | undefined {
    if (batchId === undefined) return undefined;
    const batch = this.batches.get(batchId);
    if (!batch) throw new Error(`batch ${batchId} was not loaded`);
    this.writes.batches.add(batch);
    return batch;
  }

  /** Marks an agent as changed in a way that may change routes. */
  reshape(agent: AgentRecord): void {
    this.writes.agents.add(agent);
    this.meta.fleetShape++;
  }

  taskEvent(task: TaskRecord, type: string, details?: object): void {
    this.writes.tasks.add(task);
    this.event({ type, task_id: task.id, generation: task.state.generation, ...details }, task);
  }

  event(body: EventBody, task?: TaskRecord): void {
    this.events.push(body);
    this.writes.events.push({ id: ++this.meta.lastEventId, task, body });
  }

  /** Does nothing unless this hub holds the agent's session. What matters is resent by the hub that does. */
  send(agent: AgentRecord, message: Outgoing): void {
    if (agent.session?.hubId !== this.hubId) return;
    const waiting = this.messages.get(agent.session.id);
    if (waiting) waiting.push(message);
    else this.messages.set(agent.session.id, [message]);
  }

  webhook(type: WebhookEvent, data: () => object): void {
    for (const { url, events } of this.settings.webhooks) {
      const isWanted = events ? events.includes(type) : type !== 'task.attention';
      if (!isWanted) continue;
      const payload = JSON.stringify({ type, timestamp: new Date(this.now).toISOString(), data: data() });
      this.writes.webhooks.push({ url, payload });
    }
  }

  sweepBy(time: number): void {
    if (time < this.sweepAt) this.sweepAt = time;
  }
}
