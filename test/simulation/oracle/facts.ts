// What the oracle knows at first hand: what the user asked for, and what really ran.
import type { AttemptReport } from '../../../shared/src/result.js';
import type { MachinePlan, TaskPlan } from '../scenario.js';
import type { Rows } from './rows.js';

/** The message of a failure that a preset read from its provider. */
export const USAGE_LIMIT = 'the usage limit is reached';

export const attemptName = (task: string, generation: number): string => `${task}/${generation}`;
export const outputOf = (task: string, generation: number): string => `the work of ${attemptName(task, generation)}`;
export const hasEnded = (status: string): boolean => !['queued', 'assigned', 'running'].includes(status);

export interface Order {
  name: string;
  plan: TaskPlan;
  /** The tasks of `depends_on` and `starts_from`. */
  needs: Order[];
  follows?: Order;
  startsFrom: Order[];
  batch?: BatchOrder;
  /** Set once a hub has acknowledged it. */
  id?: string;
  cancelAsked: boolean;
  replaysAsked: number;
}

export interface BatchOrder {
  name: string;
  id?: string;
  maxConcurrent?: number;
  timeoutMs?: number;
  orders: Order[];
}

export interface Execution {
  task: string;
  generation: number;
  agent: string;
  runner: string;
  isOld: boolean;
  /** The hash of the patch as its folder holds it. */
  patch?: string;
  /** A delivery of its work was cut short, and may never be finished. */
  isUndelivered?: true;
  isCleanedUp?: true;
  state: 'running' | 'stopping' | 'finished';
  log: string;
  report?: AttemptReport;
  /** The ids of the messages that its agent has taken in, with those of the session that it continues. */
  conversation?: number[];
  /** The same as it was at each checkpoint, by sequence. */
  savedConversations?: Record<number, number[] | undefined>;
  /** What its result must survive by now: the death of the sidecar, or a loss of power too. */
  saved?: 'written' | 'synced';
  outlivedItsSidecar?: true;
  /** Its sidecar or its machine went down before it could be saved. */
  isLost?: true;
}

/** All that a check may look at after a commit. */
export interface Evidence {
  now: number;
  /** The end of the last time in which no hub reached the store. */
  resumedAt: number;
  before: Rows;
  rows: Rows;
  orders: ReadonlyMap<string, Order>;
  machines: ReadonlyMap<string, MachinePlan>;
  /** By attempt name. */
  executions: ReadonlyMap<string, Execution>;
  /** For each task, the generation that it had at each of its replays. */
  replays: ReadonlyMap<string, readonly number[]>;
  /** Records that the run came to a situation worth testing. */
  reach(situation: string): void;
}

export class Violation extends Error {}

/** `describe` is a function because nearly every check passes. */
export function ensure(holds: unknown, describe: () => string): asserts holds {
  if (!holds) throw new Violation(describe());
}
