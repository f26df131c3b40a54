// What the rules work on. These shapes are stored as JSON, so a change to one needs a migration.
// Times are milliseconds since the epoch, by the store's clock.
import type { Review } from '../../../shared/src/attention.js';
import type { TaskMessage } from '../../../shared/src/dialogue.js';
import type { Landed, LandedSource, PendingPush } from '../../../shared/src/landing.js';
import type { RunnerOffer } from '../../../shared/src/messages.js';
import type { AttemptOutcome, Phase, Usage } from '../../../shared/src/result.js';
import type { StatusCounts, TaskStatus } from '../../../shared/src/statuses.js';
import type { Failure } from '../../../shared/src/task.js';

export const WEBHOOK_EVENTS = [
  'task.ended',
  'batch.ended',
  'issue.opened',
  'issue.resolved',
  'task.attention',
] as const;
export type WebhookEvent = (typeof WEBHOOK_EVENTS)[number];

/** The hub's settings that the rules read. */
export interface RuleSettings {
  wake_timeout: number;
  heartbeat_interval: number;
  sweep_interval: number;
  stuck_after: string;
  max_retries: number;
  simple_timeout: string;
  agentic_timeout: string;
  circuit_threshold: number;
  circuit_reset: number;
  retention: number;
  idea_id: string;
  time_cost_per_second: number;
  expensive_failure_window: number;
  expensive_failure_threshold: number;
  monthly_budget_usd?: number;
  webhooks: readonly { url: string; events?: readonly WebhookEvent[] }[];
}

/** A limit on open attempts across the fleet: a concurrency key, or a batch's `max_concurrent`. */
export interface Gate {
  key: string;
  limit: number;
}

/** The small part of a spec that the rules need. Only a retry replaces it, and like tasks share one object. */
export interface Terms {
  /** `runner`, then each fallback. The names in one stage are equals. */
  stages: string[][];
  requires?: string[];
  needsCommands?: true;
  capabilities?: string[];
  gates?: Gate[];
  timeoutMs: number;
  /** Its deadline once it has gone on as agentic. Present only if the tier auto picked simple. */
  agenticTimeoutMs?: number;
  maxRetries: number;
  backoffMs: number;
  /** Absent means any. */
  retryExitCodes?: number[];
  stuckAfterMs: number;
  /** How long it waits for an answer. Absent if it may not ask. */
  answerWaitMs?: number;
  batchId?: string;
  /** It depends on, starts from, follows or recalls another task. */
  hasContext?: true;
  /** It named a `workspace.ref` of its own, onto which the work that it starts from is merged. */
  ontoRef?: true;
  type?: string;
  model?: string;
  ideaId?: string;
}

/** The usage of several attempts, kept so that one attempt's share can be replaced as it grows. */
export interface Tally {
  input: number;
  cachedInput: number;
  output: number;
  usd: number;
  /** Attempts with a cost, and attempts that lack some or all of theirs. */
  priced: number;
  unpriced: number;
}

/** What a task has learnt from its failures. A retry by hand forgets it. */
export interface Setbacks {
  freeRequeues: number;
  /** Assignments that a sidecar refused as older than one that it had seen. */
  stale?: number;
  /** An agent's name for each failure there. */
  agents: string[];
  /** A runner's name for each failure on it. */
  runners: string[];
  /** Pairs, as `pairKey` writes them, that it never returns to. */
  excluded: string[];
  /** Sidecars that died while holding it. */
  crashes: number;
  countedForCircuit?: true;
  limitedSince?: number;
}

export interface TaskState {
  name?: string;
  submittedBy: string;
  generation: number;
  retryCount: number;
  /** The rows of the event log that hold its events. The store keeps it. */
  history: number[];
  /** When it last became ready to be assigned. */
  readyAt?: number;
  startedAt?: number;
  failure?: Failure;
  usage?: Tally;
  /** The model that a sidecar gave its runner, and in which attempt. */
  ranModel?: { name: string; generation: number };
  setbacks?: Setbacks;
  /** Not before this time: its schedule, or a backoff. */
  notBefore?: number;
  /** Tasks that it depends on and that have not completed. */
  waitsFor?: number[];
  /** How many more of them the store keeps in a table of their own. While there are any, `waitsFor` is not empty. */
  moreWaits?: number;
  /** A task whose work it starts from, until that one has ended in any way and its last attempt has stopped. */
  awaitsStopOf?: number;
  /** It would be ready, but the hub had no memory left for its route. */
  awaitsRoom?: true;
  /** It would be ready, but its batch is at its cap. */
  awaitsBudget?: true;
  /** It ran out of time or iterations as simple, and is agentic from then on. */
  escalated?: true;
  hasDependents?: true;
  /** Other tasks may have started from its attempts up to this one, so their checkpoints stay as they are. */
  inheritedUpTo?: number;
  /** Its start was more than one patch, when that was last worked out. */
  needsCheckpoints?: true;
  /** A retry asked to forget the work of the attempts up to this one. */
  freshAfter?: number;
  /** Dependents up to this one know how it ended. */
  notifiedUpTo?: number;
  /** The stuck sweep closed its latest attempt, which may yet come back. */
  revivable?: true;
  /** The codes of its result's warnings that put the work in doubt. */
  doubts?: string[];
  /** Its result has changes, or the answer of a coding agent. */
  hasWork?: true;
  review?: Omit<Review, 'at'> & { at: number };
  /** How many rejections a retry has made final. */
  finalRejections?: number;
  dialogue?: Dialogue;
  /** While it waits for the answer. */
  question?: { id: number; text: string; expiresAt: number };
  /** The task is a landing. */
  lands?: Landing;
  /** The latest landing that was made for its result. */
  landingId?: string;
  /** The latest arrival of its result. */
  landed?: Omit<Landed, 'at'> & { at: number };
  /** The latest few, of any of its attempts. A retry forgets none. */
  arrivals?: Arrival[];
  /** The address of the pull request that a landing opened for it. */
  pullRequest?: string;
}

/** A question, or a word to the agent. It is stored in a table of its own, and never changes. */
export type MessageRecord = Omit<TaskMessage, 'at' | 'delivery'> & { at: number };

/** Where a task's messages stand. */
export interface Dialogue {
  last: number;
  /** The last that is not a question. */
  lastTold: number;
  /** The last that its saved work has taken in. */
  heard: number;
  questions: number;
  steers: number;
}

/** An attempt's work has reached a branch. */
export interface Arrival {
  generation: number;
  landingId: string;
  branch: string;
  commit: string;
  /** The landing named no branch. */
  byDefault?: true;
  withLocalChanges?: true;
}

export interface Landing {
  work: AttemptId;
  /** The earlier attempts whose work is in that, of its own task and of others, nearest first. */
  steps: (AttemptId & {
    /** It has landed somewhere, and the work has moved to another base since, which may hold it. */
    mayBeInBase?: true;
    /** The places in this list of those that started from it. */
    heirs: number[];
  })[];
  /** While there is one, only a look at the remote can end the landing. */
  pending?: PendingPush;
  /** The follow-up that it gave the work to. */
  fixId?: string;
}

export interface TaskRecord {
  /** Rises with each submission; the key of all that hangs on the task. */
  seq: number;
  id: string;
  status: TaskStatus;
  priority: number;
  /** Set while the task is ready to be assigned, and only then. */
  routeKey: string | null;
  /** When the sweeper must next look at it. */
  dueAt: number | null;
  agent: string | null;
  runner: string | null;
  /** The attempt whose result is the task's. */
  resultGeneration: number | null;
  /** Why it needs a person. Never an empty list. */
  attention: string[] | null;
  createdAt: number;
  finishedAt: number | null;
  terms: Terms;
  state: TaskState;
}

export interface AttemptId {
  taskSeq: number;
  generation: number;
}

export interface WorkId extends AttemptId {
  hasPatch: boolean;
}

/** The earlier work that an attempt builds on. `lineage.ts` chooses it. */
export interface Start {
  /** The attempt whose work and session it carries on. `interruption` is absent for a followed task's. */
  from?: WorkId & { interruption?: string };
  /** Further work, which is merged with that. */
  merged?: WorkId[];
  ontoRef?: true;
  /** It is more than one patch on a commit of the remote. */
  needsCheckpoints?: true;
  /** The attempt whose answer it follows up. */
  followed?: AttemptId;
  /** What an earlier attempt of this landing may have pushed. */
  pendingPush?: PendingPush;
  /** For a landing. Each `source` is a place in `merged`. */
  landed?: LandedSource[];
}

/** How an attempt stands in the activity of past minutes, so that those can be corrected. */
export interface Ledger {
  /** What it spent in each minute, oldest first. */
  minutes: [at: number, usd: number][];
  /** Present while all of it counts as waste. */
  wastedMs?: number;
  /** Its minutes are marked as lacking some cost. */
  isPartial?: true;
}

export interface AttemptRecord {
  taskSeq: number;
  taskId: string;
  generation: number;
  agent: string;
  runner: string;
  /** By the runner's offer when it was assigned. */
  sandbox?: true;
  assignedAt: number;
  timeoutMs: number;
  stuckAfterMs: number;
  gates?: string[];
  /** The size of its spec, if that is long. */
  specBytes?: number;
  /** Fixed when it is assigned. Absent if it can have none, or was assigned under format 1. */
  start?: Start;
  /** It is the trial of a half-open circuit. */
  trial?: true;
  suspect?: true;
  startedAt?: number;
  lastWordAt?: number;
  phase?: string;
  iteration?: number;
  /** Already added to its task, its batch and the month's spend. */
  usage?: Usage;
  /** Why the hub wants it stopped. Such an attempt cannot change its task. */
  cancelReason?: string;
  /** The task's last message, while its sidecar may not have heard of that. */
  told?: number;
  /** The question with which it ended. */
  questionId?: number;
  /** It stopped for its batch's cap. */
  paused?: true;
  /** Its end made its task agentic. */
  escalated?: true;
  /** An admin has set its cost, which no later report changes. */
  corrected?: { reportedUsd: number | null };
  finishedAt?: number;
  outcome?: AttemptOutcome;
  failure?: Failure;
  phases?: Phase[];
  /** The sidecar's own account of its end has arrived. */
  reported?: true;
  stale?: true;
  /** Its result names a commit or a session, which another attempt can take up. */
  leftWork?: true;
  lastLogSeq?: number;
  /** What its failure or its loss cost, as the monitor counts it. */
  waste?: { ms: number; usd: number };
  ledger?: Ledger;
  /** It is waste only because the task was rejected, when it had this many `finalRejections`. */
  rejectedAfter?: number;
}

export interface CircuitRecord {
  state: 'closed' | 'open' | 'half_open';
  failures: number;
  /** Usage limits in a row, for the wait that doubles. */
  limits: number;
  retryAt?: number;
  reason?: string;
}

export interface HealthRecord {
  successes: number;
  failuresByCode: [code: string, count: number][];
  earlyTerminations: number;
  detectMs: number;
  failingSince?: number;
  recoveries: number;
  recoverMs: number;
}

export interface RunnerRecord {
  name: string;
  circuit: CircuitRecord;
  health: HealthRecord;
}

export interface Session {
  id: string;
  hubId: string;
  instanceId: string;
  /** Its `state_report` has been answered, so it may be given work. */
  reconciled: boolean;
}

/** An agent owns its open attempts: slots, gates and trials are all counted from them. */
export interface AgentRecord {
  name: string;
  slots: number;
  tags: string[];
  offers: RunnerOffer[];
  allowCommands: boolean;
  capabilities?: string[];
  version: string | null;
  session: Session | null;
  connectedAt: number;
  offlineSince: number | null;
  /** Since when it has had no reconciled session. A link that keeps failing before that does not restart timers. */
  awaySince: number | null;
  /** Online, or gone so briefly that routes still count on it. */
  present: boolean;
  /** By an operator. */
  drained: boolean;
  /** By its own word. */
  draining: boolean;
  blocked: string | null;
  /** The assignment that it failed to confirm. It gets no work until it answers. */
  unanswered: { taskId: string; generation: number } | null;
  runners: RunnerRecord[];
  open: AttemptRecord[];
}

export interface BatchRecord {
  /** Its tasks are `firstSeq` and the `total - 1` after it, each after those that it depends on. */
  firstSeq: number;
  id: string;
  /** Its deadline, while it runs. */
  dueAt: number | null;
  finishedAt: number | null;
  state: {
    name: string | null;
    submittedBy: string;
    createdAt: number;
    maxConcurrent: number | null;
    maxCostUsd?: number;
    /** The first few that finished a run under its cap, and gave no cost. */
    unpricedRunners?: string[];
    timeout: string | null;
    timedOut: boolean;
    total: number;
    counts: StatusCounts;
    /** Its tasks that need a person. */
    attention: number;
    usage?: Tally;
    runTimeMs: number;
    retries: number;
    fallbacks: number;
    earlyTerminations: number;
  };
}

export interface Activity {
  started: number;
  completed: number;
  failed: number;
  waitMs: number;
  costUsd: number;
  wastedMs: number;
  wastedUsd: number;
  /** Attempts that lack some or all of their cost. Absent in what format 1 counted. */
  unpriced?: number;
}

/** The one record that every commit reads and writes. */
export interface Meta {
  /** Rises with each commit, so that a hub can load just what others changed. */
  revision: number;
  /** Rises when anything changes that routes depend on. */
  fleetShape: number;
  agentRemovals: number;
  lastTaskSeq: number;
  lastEventId: number;
  /** The ids of the tasks up to this seq are in the index of short ids. */
  indexedTaskSeq?: number;
  paused: boolean;
  counts: StatusCounts;
  /** The tasks that need a person, and the dead letters among them. */
  attention: { tasks: number; deadLetters: number };
  /** Each live hub's lease on its sessions, and the end of its own last stall. */
  hubs: { id: string; renewedAt: number; leaseMs: number; resumedAt: number }[];
  /** A commit later than this finds that no hub was in service. */
  serviceUntil: number;
  /** The end of the last outage. No timer counts from before it. */
  resumedAt: number;
  /** How far the clock has been set back, until a sweep has mended the times that were stored before. */
  setBackMs?: number;
  /** When the monitor first saw tasks that no agent can take, while there still are some. */
  unroutableSince?: number;
  /** It overrides the setting. */
  monthlyLimit?: { usd: number | null; by: string; at: number };
  /** By UTC month. */
  spend: Record<string, { usd: number; entries: number; unpriced?: number }>;
  /** The minute being counted, which moves to its own table when it is over. */
  minute: Activity & { at: number };
  totals: Activity;
}
