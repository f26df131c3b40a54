import { Client } from './client.js';
import type { ClientOptions } from './connection.js';

export type { Agent, AgentRunner, Circuit, Health as AgentHealth } from '../src/agent.js';
export type { Review, ReviewInput } from '../src/attention.js';
export type { Batch, BatchInput, BatchReceipt } from '../src/batch.js';
export type { BatchTask, Matrix } from '../src/batch-task.js';
export type { BatchChange, CostCorrection } from '../src/budget.js';
export type { Aside, Checkpoint, Work } from '../src/checkpoint.js';
export type { MessageInput, TaskMessage } from '../src/dialogue.js';
export type { Landed, LandInput } from '../src/landing.js';
export type {
  Budget,
  Dashboard,
  DeadLetterGroup,
  FrictionEvent,
  FrictionInput,
  Issue,
  RuntimeEvent,
} from '../src/operations.js';
export type { ModelOutcome, OutcomeFigures, Outcomes, RecentOutcomes } from '../src/outcomes.js';
export type { FieldError, Problem } from '../src/problem.js';
export type { Changes, CheckResult, TaskResult, Usage, Verification } from '../src/result.js';
export type { RetryOutcome } from '../src/retry.js';
export type { Role } from '../src/roles.js';
export type { Schedule, ScheduleChange, ScheduleInput, ScheduleRun, ScheduleSummary } from '../src/schedule.js';
export type { Recalled, Snippet } from '../src/search.js';
export type { SearchHit, SearchPage } from '../src/search-page.js';
export { isEnded, type TaskStatus } from '../src/statuses.js';
export type { Artifact, Attempt, Failure, HubEvent, LogChunk, Page, Task, Waiting } from '../src/task.js';
export type { LocalChanges, RetryOptions, SetupStep, TaskInput, TaskSpec } from '../src/task-spec.js';
export type { Assessment } from '../src/tier.js';
export type { CreatedToken, Identity, Token, TokenInput } from '../src/token.js';
export type { TranscriptEntry } from '../src/transcript.js';
export type { Client, LogOptions, RetryChoices, RetryRefusals } from './client.js';
export type { ClientOptions } from './connection.js';
export type { TaskFilter, TelemetryFilter } from './filters.js';
export { HubError } from './hub-error.js';
export type { Listing, PageOptions } from './listing.js';
export type { WaitOptions } from './long-poll.js';
export type { FollowOptions } from './outage.js';
export type { SearchOptions } from './search.js';

/**
 * A typed client of a hub, for Node and the browser. It holds nothing that needs closing.
 *
 * @example
 * const muster = createClient({ hub: 'http://127.0.0.1:4000', token });
 * const { id } = await muster.submit({ command: 'echo hi' });
 * console.log((await muster.wait(id)).result?.output);
 */
export function createClient(options: ClientOptions): Client {
  return new Client(options);
}
