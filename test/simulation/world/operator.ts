import { StoreUnavailable } from '../../../hub/src/store/db/sql.js';
import type { Store } from '../../../hub/src/store/store.js';
import { Refusal } from '../../../shared/src/problem.js';
import type { TaskInput } from '../../../shared/src/task-spec.js';
import { type BatchOrder, hasEnded, type Order } from '../oracle/facts.js';
import { KEY_LIMITS, type Step, type TaskPlan, TIMES } from '../scenario.js';
import { pick } from './chance.js';
import type { HubHost } from './hub-host.js';
import type { Stage } from './stage.js';

const ASK_AGAIN_MS = 4_000;
const REPO = 'https://example.com/a.git';
const ROUTES: Record<TaskPlan['route'], TaskInput> = {
  claude: { runner: 'claude' },
  fallback: { runner: 'claude', fallback: 'codex' },
  equals: { runner: ['claude', 'codex'] },
  shell: { command: 'make' },
  pinned: { runner: 'codex', requires: ['agent:m0'] },
};

const duration = (ms: number | undefined): string | undefined => (ms === undefined ? undefined : `${ms}ms`);

const linkTo = ({ id, name }: Order): string => id ?? name;

function inputOf({ name, plan, needs, follows, startsFrom }: Order): TaskInput {
  const dependencies = needs.filter((need) => !startsFrom.includes(need));
  return {
    ...ROUTES[plan.route],
    ...(plan.hasWorkspace && { workspace: { repo: REPO, ...(plan.hasOwnRef && { ref: 'main' }) } }),
    follow_up_of: follows && linkTo(follows),
    starts_from: startsFrom.length > 0 ? startsFrom.map(linkTo) : undefined,
    name,
    input: plan.conducts,
    priority: plan.priority,
    max_retries: plan.maxRetries,
    retry_exit_codes: plan.onlyExit75 ? [75] : 'any',
    wait_for_answer: plan.mayAsk && duration(TIMES.answerMs),
    delay: duration(plan.delayMs),
    concurrency: plan.key && { key: plan.key, limit: KEY_LIMITS[plan.key] },
    depends_on: dependencies.length > 0 ? dependencies.map(linkTo) : undefined,
  };
}

/** The user. It calls any hub's store as the REST routes do, and notes what it asked for and what it was told. */
export class Operator {
  private readonly batches: BatchOrder[] = [];
  private told = 0;

  constructor(
    private readonly stage: Stage,
    private readonly hubs: readonly HubHost[],
  ) {}

  /** Asks once. No answer comes from a hub that is down, and a refusal is an answer like any other. */
  ask(request: (store: Store) => Promise<unknown>): void {
    const { chance, oracle } = this.stage;
    const hub = pick(this.hubs, chance.below(this.hubs.length))?.listener;
    hub?.life.enter(() =>
      request(hub.store).catch((error) => {
        if (!(error instanceof StoreUnavailable || error instanceof Refusal))
          oracle.fail(`a call threw ${error.stack}`);
      }),
    );
  }

  submit(plan: TaskPlan, followed?: Order): void {
    const order = this.order(plan, undefined, followed);
    const input = { ...inputOf(order), idempotency_key: order.name };
    this.insist(order, async (store) => {
      const [answer] = await store.tasks.submit([input], 'operator');
      if (!answer || answer instanceof Refusal) this.stage.oracle.fail(`${order.name} was refused: ${answer}`);
      else this.stage.oracle.acknowledged(order, answer.task.id);
    });
  }

  submitBatch({ tasks, maxConcurrent, timeoutMs }: Extract<Step, { kind: 'batch' }>): void {
    const batch: BatchOrder = { name: `b${this.batches.length}`, maxConcurrent, timeoutMs, orders: [] };
    this.batches.push(batch);
    // A batch is retried as a whole, with one set of options.
    for (const plan of tasks) batch.orders.push(this.order({ ...plan, replaysAfresh: tasks[0]?.replaysAfresh }, batch));
    const { name, orders } = batch;
    const limits = { max_concurrent: maxConcurrent, timeout: duration(timeoutMs) };
    const input = { name, idempotency_key: name, tasks: orders.map(inputOf), ...limits };
    this.insist(batch, async (store) => {
      const { receipt } = await store.batches.submit(input, 'operator');
      batch.id = receipt.id;
      for (const [at, order] of orders.entries()) this.stage.oracle.acknowledged(order, receipt.task_ids[at] as string);
    });
  }

  /** `back` counts from the newest task, which is the likeliest to be under way. */
  cancel(back: number, followUp?: TaskPlan): void {
    const order = pick(this.known().reverse(), back);
    if (!order) return;
    order.cancelAsked = true;
    this.ask(async (store) => {
      const { status } = await store.tasks.cancel(order.id as string);
      // A replay may share the commit.
      if (status !== 'cancelled' && order.replaysAsked === 0) this.stage.oracle.fail(`a cancel answered ${status}`);
      if (followUp) this.stage.timeline.after(0, () => this.submit(followUp, order));
    });
  }

  /** Prefers a task that waits for an answer, and then one that runs. An answer that names its question goes twice. */
  tell(index: number, namesQuestion: boolean): void {
    const { oracle, timeline } = this.stage;
    const open = [...oracle.rows.tasks.values()].filter(({ status }) => !hasEnded(status));
    const groups = [open.filter(({ question }) => question), open.filter(({ status }) => status !== 'queued'), open];
    const task = pick(groups.find(({ length }) => length > 0) ?? [], index);
    if (!task) return;
    const input = { text: `word ${++this.told}`, question_id: namesQuestion ? task.question?.id : undefined };
    const send = (): void =>
      this.ask(async ({ tasks }) =>
        oracle.messageAcknowledged(task.name, (await tasks.tell(task.id, input, 'operator')).message),
      );
    send();
    if (input.question_id) timeline.after(ASK_AGAIN_MS / 8, send);
  }

  replay(index: number): void {
    const unsuccessful = this.known().filter(({ name }) => this.stage.oracle.hasEndedBadly(name));
    const order = pick(unsuccessful.length > 0 ? unsuccessful : this.known(), index);
    if (!order) return;
    order.replaysAsked++;
    this.ask((store) => store.tasks.retry(order.id as string, { fresh: order.plan.replaysAfresh }));
  }

  review(index: number, verdict: 'accepted' | 'rejected'): void {
    const { id } = pick(this.known(), index) ?? {};
    if (id !== undefined) this.ask((store) => store.tasks.review(id, { verdict }, 'operator'));
  }

  controlBatch(index: number, action: 'cancel' | 'retry'): void {
    const { id, orders = [] } = pick(this.batches, index) ?? {};
    if (id === undefined) return;
    for (const order of orders) {
      if (action === 'cancel') order.cancelAsked = true;
      else order.replaysAsked++;
    }
    const fresh = orders[0]?.plan.replaysAfresh;
    this.ask(async ({ batches, tasks }) => {
      if (action === 'cancel') return batches.cancel(id);
      const places = await Promise.all(orders.map((order) => tasks.locate(order.id as string)));
      return tasks.retryMany(
        places.map(({ seq }) => seq),
        { fresh },
      );
    });
  }

  private known(batch?: BatchOrder): Order[] {
    return [...this.stage.oracle.orders.values()].filter((order) => order.id || (batch && order.batch === batch));
  }

  private order(drawn: TaskPlan, batch?: BatchOrder, followed?: Order): Order {
    const { orders } = this.stage.oracle;
    const earlier = this.known(batch).reverse();
    const choose = (among: Order[], backs: number[] = []) => [...new Set(backs.flatMap((back) => among[back] ?? []))];
    const follows = followed ?? earlier[drawn.follows ?? -1];
    const withWork = earlier.filter(({ plan }) => plan.hasWorkspace);
    const startsFrom = choose(withWork, drawn.startsFrom);
    const needs = [...new Set([...choose(earlier, drawn.needs), ...startsFrom])];
    // The plan says what the task has in the end, with all that it inherits.
    const { route, key, hasWorkspace } = follows?.plan ?? drawn;
    const plan = {
      ...drawn,
      route,
      key,
      hasWorkspace: hasWorkspace || startsFrom.length > 0,
      mayAsk: drawn.mayAsk ?? follows?.plan.mayAsk,
    };
    const name = `t${orders.size}`;
    const order: Order = { name, plan, needs, follows, startsFrom, batch, cancelAsked: false, replaysAsked: 0 };
    orders.set(order.name, order);
    return order;
  }

  /** Repeats a submission, under its idempotency key, until it has an id. */
  private insist(wanted: { id?: string }, request: (store: Store) => Promise<void>): void {
    if (wanted.id !== undefined) return;
    this.ask(request);
    this.stage.timeline.after(ASK_AGAIN_MS, () => this.insist(wanted, request));
  }
}
