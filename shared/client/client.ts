import type { Agent } from '../src/agent.js';
import type { ReviewInput } from '../src/attention.js';
import type { Batch, BatchInput, BatchReceipt } from '../src/batch.js';
import type { BatchChange, CostCorrection } from '../src/budget.js';
import type { Checkpoint } from '../src/checkpoint.js';
import type { MessageInput, TaskMessage } from '../src/dialogue.js';
import type { LandInput } from '../src/landing.js';
import { LIMITS } from '../src/limits.js';
import type {
  Budget,
  Dashboard,
  DeadLetterGroup,
  FrictionEvent,
  FrictionInput,
  Issue,
  RuntimeEvent,
} from '../src/operations.js';
import type { RetryOutcome } from '../src/retry.js';
import type { SearchPage } from '../src/search-page.js';
import { isEnded } from '../src/statuses.js';
import type { Artifact, Attempt, HubEvent, LogChunk, Task, Waiting } from '../src/task.js';
import type { RetryOptions, TaskInput } from '../src/task-spec.js';
import type { CreatedToken, Identity, Token, TokenInput } from '../src/token.js';
import type { TranscriptEntry } from '../src/transcript.js';
import { type Call, type ClientOptions, Connection, route } from './connection.js';
import { followEvents } from './event-stream.js';
import type { Abortable, AttemptChoice, LogChoice, TaskFilter, TelemetryFilter } from './filters.js';
import { Listing } from './listing.js';
import { pollUntil, type WaitOptions } from './long-poll.js';
import type { FollowOptions } from './outage.js';
import { Schedules } from './schedules.js';
import type { SearchOptions } from './search.js';
import { encodeWithin, Submitter } from './submitter.js';

export interface LogOptions extends LogChoice, FollowOptions {
  /** Go on until the task ends, through later attempts too unless `generation` is given. */
  follow?: boolean;
  /** When following, begin with the first attempt instead of the latest. */
  fromStart?: boolean;
}

/** Part of the answer to a retry of several tasks. */
export type RetryRefusals = Pick<RetryOutcome, 'refusals'>;

export interface RetryChoices extends RetryOptions {
  /** Also retry, with their own limits, the tasks that were cancelled because they depend on it. */
  dependents?: boolean;
}

const SLOW_LINK_BYTES_A_SECOND = 64 * 1024;

function retryCall(options: RetryChoices & { task_ids?: readonly string[] }): Partial<Call> {
  const body = JSON.stringify(options);
  return body === '{}' ? {} : { body };
}

async function blobOf(stream: AsyncIterable<Uint8Array>): Promise<Blob> {
  const pieces: Uint8Array<ArrayBuffer>[] = [];
  for await (const piece of stream) pieces.push(piece as Uint8Array<ArrayBuffer>);
  return new Blob(pieces);
}

/** The REST API of one hub. A refusal or a network fault rejects with a `HubError`. */
export class Client {
  /** The hub's address, with no trailing slash. */
  readonly hub: string;
  readonly schedules: Schedules;
  private readonly connection: Connection;
  private readonly submitter: Submitter;

  constructor(options: ClientOptions) {
    this.connection = new Connection(options);
    this.submitter = new Submitter(this.connection);
    this.schedules = new Schedules(this.connection);
    this.hub = this.connection.hub;
  }

  /**
   * Resolves once the task is on the hub's disk. Concurrent calls share requests, keep their order, and succeed or
   * fail each on its own. Only a task with an `idempotency_key` is sent again after a lost connection.
   */
  submit(task: TaskInput): Promise<Task> {
    return this.submitter.submit(task);
  }

  /** A task as it is now. */
  task(id: string, { signal }: Abortable = {}): Promise<Task> {
    return this.connection.json({ path: route`/api/tasks/${id}`, signal });
  }

  /** Newest first. `brief` shortens the prompt and the output, and leaves out input, data and checks. */
  tasks(filter: TaskFilter & { brief?: boolean; with_follow_ups?: boolean } = {}): Listing<Task> {
    return new Listing(this.connection, '/api/tasks', filter);
  }

  /** In brief and best first: the tasks that have all of the words in their name, prompt, answer or changed paths. */
  search(words: string, { signal, ...query }: SearchOptions = {}): Promise<SearchPage> {
    return this.connection.json({ path: '/api/search', query: { q: words, ...query }, signal });
  }

  /** Oldest first: the tasks that lead to this one, the task itself, and all that follow it. */
  thread(id: string, options: { brief?: boolean } = {}): Listing<Task> {
    return new Listing(this.connection, route`/api/tasks/${id}/thread`, options);
  }

  /**
   * In brief: the tasks that need attention, and then the work that has no verdict, each newest first. A thread is
   * listed once, by its last step, and belongs to the batch of its first.
   */
  toReview(filter: TaskFilter = {}): Listing<Task> {
    return new Listing(this.connection, '/api/review', filter);
  }

  /** Checks a task and submits nothing. `waiting` is why it could not start now, if there is such a reason. */
  preview(task: TaskInput): Promise<{ waiting: Waiting | null }> {
    return this.post('/api/tasks/preview', { body: JSON.stringify(task), repeatable: true });
  }

  /** Stores a git bundle for a task's `local_changes`. The hub removes it after a day if no task names it. */
  uploadLocalChanges(bundle: Uint8Array<ArrayBuffer>): Promise<Pick<Artifact, 'sha256' | 'size_bytes'>> {
    const heldMs = (bundle.length / SLOW_LINK_BYTES_A_SECOND) * 1_000;
    return this.post('/api/local-changes', { body: bundle, repeatable: true, heldMs });
  }

  /** Resolves with the task once it has ended, in whatever status. It outlasts a restart of the hub. */
  wait(id: string, options: WaitOptions<Task> = {}): Promise<Task> {
    return pollUntil(this.connection, route`/api/tasks/${id}`, (task) => isEnded(task.status), options);
  }

  /** Ends a task at once. `conflict` if it has already ended. */
  cancel(id: string): Promise<Task> {
    return this.post(route`/api/tasks/${id}/cancel`);
  }

  /**
   * Answers the task's question, or else steers its agent. Resolves once the message is stored, not once it is delivered.
   * `conflict` if the task has ended. Only an answer with a `question_id` is sent again after a lost connection.
   */
  tell(id: string, input: MessageInput): Promise<TaskMessage> {
    const repeatable = typeof input.question_id === 'number';
    return this.post(route`/api/tasks/${id}/messages`, { body: JSON.stringify(input), repeatable });
  }

  /** Oldest first: what the task's agent has asked, and what it has been told. */
  messages(id: string): Listing<TaskMessage> {
    return new Listing(this.connection, route`/api/tasks/${id}/messages`);
  }

  /**
   * Queues an ended task again, with all of its retries. `conflict` if it is open or completed, or has spent its
   * `max_cost_usd`. A hub of version 1.0.0 ignores the options.
   */
  retry(id: string, options: RetryChoices = {}): Promise<Task> {
    return this.post(route`/api/tasks/${id}/retry`, retryCall(options));
  }

  /**
   * Retries the tasks with these ids, or those that match a filter and ended without completing. A hub of version
   * 1.0.0 answers `not_found`.
   */
  retryTasks(tasks: TaskFilter | readonly string[], options: RetryChoices = {}): Promise<RetryOutcome> {
    const call = Array.isArray(tasks)
      ? retryCall({ ...options, task_ids: tasks })
      : { ...retryCall(options), query: tasks };
    return this.post('/api/tasks/retry', call);
  }

  /** In brief and oldest first: the tasks that were cancelled for a dependency, and build on this one. */
  cancelledDependents(id: string): Listing<Task> {
    return new Listing(this.connection, route`/api/tasks/${id}/cancelled-dependents`);
  }

  /**
   * Gives a verdict on an ended task's result, which clears its `attention`. It covers the earlier steps of its thread
   * that have none of their own. `conflict` if the task is open.
   */
  review(id: string, input: ReviewInput): Promise<Task> {
    return this.post(route`/api/tasks/${id}/review`, { body: JSON.stringify(input) });
  }

  /**
   * Accepts the task's result, and resolves to the task that lands it. A repeat gives the same landing while that is
   * open, or once it has landed. `conflict` if the work cannot land.
   */
  land(id: string, input: LandInput = {}): Promise<Task> {
    return this.post(route`/api/tasks/${id}/land`, { body: JSON.stringify(input) });
  }

  /** Oldest first. */
  attempts(id: string): Listing<Attempt> {
    return new Listing(this.connection, route`/api/tasks/${id}/attempts`);
  }

  /** A task's history, oldest first. */
  taskEvents(id: string): Listing<HubEvent> {
    return new Listing(this.connection, route`/api/tasks/${id}/events`);
  }

  /** The ask, the answer, the attempts and the cost, as Markdown. */
  report(id: string): Promise<string> {
    return this.connection.text({ path: route`/api/tasks/${id}/report` });
  }

  /** One attempt's log so far, with its streams mixed. */
  logText(id: string, { signal, ...query }: LogChoice & Abortable = {}): Promise<string> {
    return this.connection.text({ path: route`/api/tasks/${id}/logs`, query, signal });
  }

  /** A log piece by piece. A stream that breaks or stalls is resumed with no gap and no repeat. */
  async *logs(id: string, options: LogOptions = {}): AsyncGenerator<LogChunk, void> {
    const { generation, follow, tail_bytes, fromStart } = options;
    const callFrom = (lastId: string | undefined): Call => ({
      path: route`/api/tasks/${id}/logs`,
      query: { generation, follow, ...(lastId === undefined && { tail_bytes }) },
    });
    const lastId = fromStart && follow && generation === undefined ? '1:0' : undefined;
    for await (const { name, data } of followEvents(this.connection, callFrom, { ...options, lastId })) {
      if (name === 'end') return;
      if (name === 'log') yield data as LogChunk;
    }
  }

  /**
   * All that an agent said and did in one attempt, up to its latest checkpoint. By default of the latest attempt that
   * has a transcript; `not_found` if there is none.
   */
  async transcript(id: string, options: AttemptChoice & Abortable = {}): Promise<TranscriptEntry[]> {
    const { signal, ...query } = options;
    // As a stream it is bounded by silence, and not by the time that many megabytes take on a slow link.
    const pieces = this.connection.stream({ path: route`/api/tasks/${id}/transcript`, query, signal });
    const lines = await (await blobOf(pieces)).text();
    return lines.split('\n').flatMap((line) => (line ? [JSON.parse(line)] : []));
  }

  /** By default those of the latest attempt that has any. */
  artifacts(id: string, choice: AttemptChoice = {}): Listing<Artifact> {
    return new Listing(this.connection, route`/api/tasks/${id}/artifacts`, choice);
  }

  /** An artifact's bytes as they arrive. */
  download(id: string, name: string, options: AttemptChoice & Abortable = {}): AsyncGenerator<Uint8Array, void> {
    const { signal, ...query } = options;
    return this.connection.stream({ path: route`/api/tasks/${id}/artifacts/${name}`, query, signal });
  }

  /** A whole artifact. */
  artifact(id: string, name: string, options: AttemptChoice & Abortable = {}): Promise<Blob> {
    return blobOf(this.download(id, name, options));
  }

  /** An attempt's latest checkpoint, by default of the latest attempt that has one. `not_found` if there is none. */
  checkpoint(id: string, options: AttemptChoice & Abortable = {}): Promise<Checkpoint> {
    const { signal, ...query } = options;
    return this.connection.json({ path: route`/api/tasks/${id}/checkpoint`, query, signal });
  }

  /**
   * That checkpoint's git bundle as it arrives. A running attempt may have replaced it since `checkpoint`, so compare
   * its SHA-256 with `work.bundle`.
   */
  checkpointBundle(id: string, options: AttemptChoice & Abortable = {}): AsyncGenerator<Uint8Array, void> {
    const { signal, ...query } = options;
    return this.connection.stream({ path: route`/api/tasks/${id}/checkpoint/bundle`, query, signal });
  }

  /** What that checkpoint's task changed itself. `not_found` unless the checkpoint has `work.own_patch`. */
  ownPatch(id: string, options: AttemptChoice & Abortable = {}): Promise<Blob> {
    const { signal, ...query } = options;
    return blobOf(this.connection.stream({ path: route`/api/tasks/${id}/checkpoint/own-patch`, query, signal }));
  }

  /** The dead letters, grouped by their failure code. */
  deadLetters(): Listing<DeadLetterGroup> {
    return new Listing(this.connection, '/api/dead-letters');
  }

  /** Retries every dead letter that matches. */
  retryDeadLetters(filter: Omit<TaskFilter, 'status'> = {}, options: RetryChoices = {}): Promise<RetryOutcome> {
    return this.post('/api/dead-letters/retry', { query: filter, ...retryCall(options) });
  }

  /** Stores all of the tasks or none. */
  async submitBatch(batch: BatchInput): Promise<BatchReceipt> {
    const body = encodeWithin(batch, LIMITS.batchRequestBytes, 'a batch');
    return this.post('/api/batches', { body, repeatable: batch.idempotency_key !== undefined });
  }

  /** A batch's summary. Its tasks are `tasks({ batch_id })`. */
  batch(id: string): Promise<Batch> {
    return this.connection.json({ path: route`/api/batches/${id}` });
  }

  /** Newest first. */
  batches(): Listing<Batch> {
    return new Listing(this.connection, '/api/batches');
  }

  /** Resolves once all of the batch's tasks have ended. It outlasts a restart of the hub. */
  waitBatch(id: string, options: WaitOptions<Batch> = {}): Promise<Batch> {
    return pollUntil(this.connection, route`/api/batches/${id}`, (batch) => batch.status === 'ended', options);
  }

  /** Sets, changes or lifts the batch's cap. Tasks that waited for it go on. */
  updateBatch(id: string, change: BatchChange): Promise<Batch> {
    const body = JSON.stringify(change);
    return this.connection.json({ method: 'PATCH', path: route`/api/batches/${id}`, body, repeatable: true });
  }

  /** Cancels the batch's unfinished tasks. */
  cancelBatch(id: string): Promise<Batch> {
    return this.post(route`/api/batches/${id}/cancel`);
  }

  /**
   * Retries the batch's tasks that ended without completing; `retryTasks` takes some of them. A hub of version 1.0.0
   * answers with the batch alone.
   */
  retryBatch(id: string, options: RetryChoices = {}): Promise<Batch & Partial<RetryOutcome>> {
    return this.post(route`/api/batches/${id}/retry`, retryCall(options));
  }

  /** By name, offline ones included. */
  agents(): Listing<Agent> {
    return new Listing(this.connection, '/api/agents');
  }

  /** One sidecar, with its runners, circuits and health. */
  agent(name: string): Promise<Agent> {
    return this.connection.json({ path: route`/api/agents/${name}` });
  }

  /** Gives the sidecar no new work until it is resumed. What it is running goes on. */
  drainAgent(name: string): Promise<Agent> {
    return this.post(route`/api/agents/${name}/drain`, { repeatable: true });
  }

  /** Undoes `drainAgent`. */
  resumeAgent(name: string): Promise<Agent> {
    return this.post(route`/api/agents/${name}/resume`, { repeatable: true });
  }

  /** Closes the circuits of all of the sidecar's runners. */
  resetCircuits(name: string): Promise<Agent> {
    return this.post(route`/api/agents/${name}/reset-circuits`, { repeatable: true });
  }

  /** Forgets an offline sidecar, and requeues its tasks now. */
  async removeAgent(name: string): Promise<void> {
    await this.connection.text({ method: 'DELETE', path: route`/api/agents/${name}` });
  }

  /** Stops assignment. Running tasks go on, and submissions are still taken. */
  pauseQueue(): Promise<{ paused: boolean }> {
    return this.post('/api/queue/pause', { repeatable: true });
  }

  /** Undoes `pauseQueue`. */
  resumeQueue(): Promise<{ paused: boolean }> {
    return this.post('/api/queue/resume', { repeatable: true });
  }

  /** The answer holds the secret, which the hub never shows again. */
  createToken(input: TokenInput): Promise<CreatedToken> {
    return this.post('/api/tokens', { body: JSON.stringify(input) });
  }

  /** Without their secrets. */
  tokens(): Listing<Token> {
    return new Listing(this.connection, '/api/tokens');
  }

  /** Also closes the sockets and streams that the token opened. */
  async revokeToken(id: string): Promise<void> {
    await this.connection.text({ method: 'DELETE', path: route`/api/tokens/${id}` });
  }

  /** The name, role and expiry of this client's token. */
  whoami(): Promise<Identity> {
    return this.connection.json({ path: '/api/whoami' });
  }

  /** Every change from now on, or after the event with the id `after`, until the caller stops reading. */
  async *events(options: FollowOptions & { after?: number } = {}): AsyncGenerator<HubEvent, void> {
    const from = { ...options, lastId: options.after?.toString() };
    for await (const { name, data } of followEvents(this.connection, () => ({ path: '/api/events' }), from)) {
      if (name === 'message') yield data as HubEvent;
    }
  }

  /** All that a status screen needs. `window` is how far back `recent` goes, `1h` by default. */
  dashboard({ signal, ...query }: { window?: string } & Abortable = {}): Promise<Dashboard> {
    return this.connection.json({ path: '/api/dashboard', query, signal });
  }

  /** The monitor's open issues. */
  issues(): Listing<Issue> {
    return new Listing(this.connection, '/api/monitor/issues');
  }

  /** This month's spend and limit. */
  budget(): Promise<Budget> {
    return this.connection.json({ path: '/api/budget' });
  }

  /** Overrides the hub's `monthly_budget_usd`, across restarts. Null means no limit. */
  setBudget(limit_usd: number | null): Promise<Budget> {
    const body = JSON.stringify({ limit_usd });
    return this.connection.json({ method: 'PUT', path: '/api/budget', body, repeatable: true });
  }

  /** Undoes `setBudget`. */
  resetBudget(): Promise<Budget> {
    return this.connection.json({ method: 'DELETE', path: '/api/budget', repeatable: true });
  }

  /** Replaces the cost of one closed attempt, in its task, its batch and its month. */
  correctCost(id: string, correction: CostCorrection): Promise<Task> {
    return this.post(route`/api/tasks/${id}/cost`, { body: JSON.stringify(correction) });
  }

  /** One for each command that an attempt ran. */
  runtimeEvents(filter: TelemetryFilter = {}): Listing<RuntimeEvent> {
    return new Listing(this.connection, '/api/runtime/events', filter);
  }

  /** One for each failure, timeout and lost attempt. */
  frictionEvents(filter: TelemetryFilter = {}): Listing<FrictionEvent> {
    return new Listing(this.connection, '/api/friction/events', filter);
  }

  /** Adds a friction event of another tool's. */
  reportFriction(input: FrictionInput): Promise<FrictionEvent> {
    return this.post('/api/friction/events', { body: JSON.stringify(input) });
  }

  /** In Prometheus's text format. */
  metrics(): Promise<string> {
    return this.connection.text({ path: '/metrics' });
  }

  /** Rejects while the hub cannot reach its store. Needs no token. */
  health(): Promise<{ status: 'ok'; version: string }> {
    return this.connection.json({ path: '/health' });
  }

  private post<T>(path: string, call: Partial<Call> = {}): Promise<T> {
    return this.connection.json({ method: 'POST', path, ...call });
  }
}
