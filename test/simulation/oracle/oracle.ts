import type { Database } from '../../../hub/src/store/db/sql.js';
import { type MachinePlan, TIMES } from '../scenario.js';
import { checkAttention } from './attention.js';
import { checkCounts, checkOpenAttempts, checkRunningWork } from './capacity.js';
import { Checkpoints } from './checkpoints.js';
import { Circuits } from './circuits.js';
import { checkDialogues } from './dialogue.js';
import { attemptName, type Evidence, type Execution, hasEnded, type Order, Violation } from './facts.js';
import { checkHistory, isReplay } from './history.js';
import { HubWords } from './hub-words.js';
import { PaidWork } from './paid-work.js';
import { NO_ROWS, readRows } from './rows.js';
import { checkRuns } from './runs.js';
import { type Fetched, Starts } from './starts.js';

/** A hub in service commits at least once a heartbeat. */
const OUTAGE_MS = 2 * TIMES.heartbeatMs;

/**
 * Judges each commit, each frame from a hub and each start of work. It notes the first violation instead of throwing,
 * since it is called from inside the product, which would catch that.
 */
export class Oracle implements Evidence {
  violation?: string;
  before = NO_ROWS;
  rows = NO_ROWS;
  resumedAt = 0;
  readonly orders = new Map<string, Order>();
  readonly executions = new Map<string, Execution>();
  readonly replays = new Map<string, number[]>();
  readonly reached = new Set<string>();
  private readonly circuits = new Circuits();
  private readonly starts = new Starts();
  private readonly checkpoints = new Checkpoints(this.starts);
  private readonly paidWork = new PaidWork();
  private readonly words = new HubWords();
  private committedAt = 0;

  constructor(
    private readonly read: Database['read'],
    private readonly time: { now: number },
    readonly machines: ReadonlyMap<string, MachinePlan>,
  ) {}

  get now(): number {
    return this.time.now;
  }

  readonly reach = (situation: string): void => void this.reached.add(situation);

  fail(violation: string): void {
    this.violation ??= violation;
  }

  async committed(hasChanged: boolean): Promise<void> {
    if (this.now - this.committedAt > OUTAGE_MS) this.resumedAt = this.now;
    this.committedAt = this.now;
    if (!hasChanged) return;
    this.before = this.rows;
    this.rows = await readRows(this.read, this.before);
    for (const { task, generation } of this.rows.events.filter(isReplay)) {
      if (task) this.replays.set(task.name, [...(this.replays.get(task.name) ?? []), generation]);
    }
    this.judge(() => {
      checkHistory(this);
      checkRuns(this);
      checkOpenAttempts(this);
      checkCounts(this);
      checkAttention(this);
      checkDialogues(this);
      this.circuits.check(this);
      this.paidWork.check(this);
      // In a commit, checkpoints are stored before tasks are assigned.
      this.checkpoints.check(this);
      this.starts.check(this);
    });
  }

  acknowledged(order: Order, id: string): void {
    if (this.rows.tasks.get(order.name)?.id !== id) this.fail(`${order.name} was acknowledged before it was stored`);
    order.id = id;
  }

  messageAcknowledged(task: string, { id, text }: { id: number; text: string }): void {
    const isStored = this.rows.tasks.get(task)?.messages[id - 1]?.text === text;
    if (!isStored) this.fail(`message ${id} of ${task} was acknowledged before it was stored`);
  }

  hubSaid(agent: string, frame: string): void {
    this.judge(() => this.words.check(this, agent, frame));
  }

  workBegins(execution: Execution): void {
    const name = attemptName(execution.task, execution.generation);
    if (this.executions.has(name)) this.fail(`${name} was run twice`);
    this.executions.set(name, execution);
    this.judge(() => checkRunningWork(this));
  }

  checkpointAcknowledged(execution: Execution, sequence: number, isLate: boolean): void {
    this.judge(() => this.checkpoints.acknowledge(this, execution, sequence, isLate));
  }

  startFetched(execution: Execution, fetched: Fetched): void {
    this.judge(() => this.starts.checkFetched(this, execution, fetched));
  }

  get awaitsUpgrade(): boolean {
    return this.starts.anyNeedsNewSidecar(this);
  }

  hasEndedBadly(name: string): boolean {
    const status = this.rows.tasks.get(name)?.status ?? 'queued';
    return hasEnded(status) && status !== 'completed';
  }

  private judge(check: () => void): void {
    try {
      check();
    } catch (error) {
      this.fail(error instanceof Violation ? error.message : `a check threw ${(error as Error).stack}`);
    }
  }
}
