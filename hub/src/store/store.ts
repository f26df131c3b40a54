import type { Agent } from '../../../shared/src/agent.js';
import type { ReviewInput } from '../../../shared/src/attention.js';
import type { Batch, BatchInput, BatchReceipt } from '../../../shared/src/batch.js';
import type { CostCorrection } from '../../../shared/src/budget.js';
import type { Checkpoint, Manifest } from '../../../shared/src/checkpoint.js';
import type { MessageInput, TaskMessage } from '../../../shared/src/dialogue.js';
import type { LandInput, PendingPush } from '../../../shared/src/landing.js';
import type { AttemptRef, SidecarMessage } from '../../../shared/src/messages.js';
import type { Budget, Issue } from '../../../shared/src/operations.js';
import type { Refusal } from '../../../shared/src/problem.js';
import type { PageQuery } from '../../../shared/src/queries.js';
import type { Usage } from '../../../shared/src/result.js';
import type { TaskStatus } from '../../../shared/src/statuses.js';
import type { Attempt, LogChunk, Page, Task, Waiting } from '../../../shared/src/task.js';
import type { RetryOptions, TaskInput } from '../../../shared/src/task-spec.js';
import type { Meta } from '../core/model.js';
import type { Outgoing } from '../core/outgoing.js';
import type { HeldAttempt } from '../core/revival.js';
import type { Room } from '../memory/room.js';
import type { UnitOfWork } from './commit/unit-of-work.js';
import type { ScheduleStore } from './queue/schedules/contract.js';

// Every write resolves only once it is on disk. A call rejects with a `Refusal` when the caller is at fault
// (`not_found`, `conflict`, …), and with `StoreUnavailable` when the database is.

/** A repeat whose task is large has only that task's `id`. */
export type Submitted = { created: boolean; task: Task } | { created: false; id: string } | Refusal;

/** Runs in the transaction that stores a task or a batch, once nothing else can refuse it. A `Refusal` calls it off. */
export type BeforeStoring = (unit: UnitOfWork, id: string) => Promise<void>;

/** The name of the caller's token, with the memory that its request holds. */
export type Submitter = string | { name: string; room: Room; mayLand?: boolean; beforeStoring?: BeforeStoring };

/** A landing is retried only with `mayLand`. */
export type RetryOrder = RetryOptions & { mayLand?: boolean };

export interface Retried {
  /** The seqs of the tasks that were queued. */
  queued: number[];
  refused: { id: string; why: string }[];
  /** The ids of those that were left for their verdict. */
  passedOver: string[];
}

export interface TaskStore {
  /** Each input has passed its schema, and is accepted or refused on its own. */
  submit(inputs: readonly TaskInput[], submitter: Submitter): Promise<Submitted[]>;
  /** Refuses as `submit` would, and stores nothing. Resolves to why no sidecar would take the task now. */
  preview(input: TaskInput, submitter: Submitter): Promise<Waiting | null>;
  get(id: string): Promise<Task>;
  /** In the order asked. It skips tasks that are gone, and stops short of `maxBytes`, after one at least. */
  getMany(
    seqs: readonly number[],
    options: { brief: boolean; maxBytes: number },
  ): Promise<{ seq: number; task: Task }[]>;
  /** A cheap look that takes no turn among the writers. */
  locate(id: string): Promise<{ seq: number; status: TaskStatus; generation: number }>;
  /** Oldest first, open ones included; the cursor is a generation. */
  attempts(id: string, page: PageQuery): Promise<Page<Attempt>>;
  /** Open or closed. Nothing if there is no such attempt. */
  attempt(ref: AttemptRef): Promise<HeldAttempt | undefined>;
  /** The parts that the manifest names have been uploaded. */
  saveCheckpoint(ref: AttemptRef, manifest: Manifest): Promise<Checkpoint>;
  cancel(id: string): Promise<Task>;
  /** `by` is the name of the caller's token. */
  tell(id: string, input: MessageInput, by: string): Promise<{ message: TaskMessage; created: boolean }>;
  /** All of them, oldest first. */
  messages(id: string): Promise<TaskMessage[]>;
  retry(id: string, options?: RetryOrder): Promise<Task>;
  /** `by` is the name of the caller's token. */
  review(id: string, input: ReviewInput, by: string): Promise<Task>;
  /** Resolves to the landing. */
  land(id: string, input: LandInput, by: string): Promise<{ task: Task; created: boolean }>;
  /** Refuses unless the attempt may push that commit. */
  recordPush(ref: AttemptRef, push: PendingPush | null): Promise<void>;
  /** In one commit. `statuses` are a filter's: a task with another, or with a verdict, is passed over. */
  retryMany(seqs: readonly number[], options?: RetryOrder, statuses?: readonly TaskStatus[]): Promise<Retried>;
  /** The tasks that were cancelled for a dependency and build on one of `seqs`, oldest first. */
  cancelledDependents(seqs: readonly number[], options?: { evenWithVerdict: boolean }): Promise<number[]>;
  /**
   * Deletes those of the tasks that ended before `endedBefore`, and counts them. It keeps dead letters that have no
   * verdict, tasks with a later verdict or an open attempt, and tasks that are named by one which stays and has
   * not completed.
   */
  forget(seqs: readonly number[], endedBefore: number): Promise<number>;
}

export interface BatchStore {
  submit(input: BatchInput, submitter: Submitter): Promise<{ created: boolean; receipt: BatchReceipt }>;
  get(id: string): Promise<Batch>;
  list(page: PageQuery): Promise<Page<Batch>>;
  cancel(id: string): Promise<Batch>;
}

/** `by` is the name of the caller's token. */
export interface BudgetStore {
  setCap(batchId: string, usd: number | null, by: string): Promise<Batch>;
  /** With no `usd`, the hub's setting holds again. */
  setMonthlyLimit(usd: number | null | undefined, by: string): Promise<Budget>;
  correctCost(taskId: string, input: CostCorrection, by: string): Promise<Task>;
  /** Counts what the attempt has used, and resolves to whether its batch is then at its cap. */
  reportSpend(ref: AttemptRef, usage: Usage | undefined): Promise<boolean>;
}

export interface Overview {
  now: number;
  meta: Meta;
  /** By name. */
  agents: Agent[];
  issues: Issue[];
  budget: Budget;
}

export interface FleetStore {
  overview(): Promise<Overview>;
  agent(name: string): Promise<Agent>;
  control(name: string, action: 'drain' | 'resume' | 'reset-circuits'): Promise<Agent>;
  removeAgent(name: string): Promise<void>;
  setPaused(paused: boolean): Promise<void>;
}

export interface SessionRef {
  id: string;
  agent: string;
}

export interface HeldSession extends SessionRef {
  /** False while the store has yet to answer its `hello`. */
  opened: boolean;
}

/** What a session says once it is open. A `state_report` comes whole, with its pieces joined. */
export type SessionMessage = Exclude<SidecarMessage, { type: 'hello' | 'error' }>;

export type Greeting = 'opened' | 'name_in_use' | 'fleet_too_large';

export interface SessionStore {
  open(session: SessionRef, hello: SidecarMessage<'hello'>): Promise<Greeting>;
  /** Resolves to false, and changes nothing, if the session is no longer the agent's newest. */
  receive(session: SessionRef, messages: readonly SessionMessage[]): Promise<boolean>;
  close(session: SessionRef): Promise<void>;
  /**
   * Renews this hub's lease, and fires every timer that is due. `held` gives the sessions whose sockets are open;
   * the answer is those that have been superseded.
   */
  sweep(held: () => readonly HeldSession[]): Promise<SessionRef[]>;
  /** Assigns what can be assigned, and delivers the cancels and messages that other hubs have stored. */
  dispatch(): Promise<void>;
  /** Opens and resolves the monitor's issues. */
  monitor(): Promise<void>;
  /** Gives up this hub's lease. */
  leave(): Promise<void>;
}

export interface LogPage {
  /** A cut is marked by a `system` chunk. */
  chunks: (LogChunk & { endOffset: number })[];
  sizeBytes: number;
  /** `open` while the attempt is; then `trailing` until the last chunk that its result names has arrived. */
  state: 'open' | 'trailing' | 'whole';
}

export interface LogStore {
  /** The next 128 KiB or so, from the chunk that holds byte `offset`. No chunks means the end, for now. */
  read(taskSeq: number, generation: number, offset: number, room?: Room): Promise<LogPage>;
}

/** What follows from a commit. */
export interface Commit {
  /** Another hub made it, so only the fact is known. */
  remote: boolean;
  /** That other hub may have left this one something to assign or to deliver. */
  leavesWork?: boolean;
  /** By session id. */
  messages: ReadonlyMap<string, readonly Outgoing[]>;
  events: readonly { type: string; task_id?: string }[];
  /** The sweep has work in this many milliseconds. */
  sweepInMs?: number;
}

export interface Store {
  tasks: TaskStore;
  batches: BatchStore;
  budgets: BudgetStore;
  schedules: ScheduleStore;
  fleet: FleetStore;
  sessions: SessionStore;
  logs: LogStore;
  /** Word of other hubs' commits can be lost, so a listener that must see them all also polls. */
  subscribe(listener: (commit: Commit) => void): () => void;
  /** Resolves if the database answers, and the last write did not fail for want of it. */
  ping(): Promise<void>;
  /** Resolves once all that was asked is done. */
  settle(): Promise<void>;
}
