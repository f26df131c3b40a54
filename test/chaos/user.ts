// Submits tasks, answers their questions and lands their work, and keeps a receipt of all that a hub acknowledged.
import { setTimeout as delay } from 'node:timers/promises';
import { type Client, HubError, isEnded, type Task } from '../../shared/client/index.js';
import type { TestHub } from '../support/index.js';
import type { Observer } from './observer.js';
import { answerTo, type RepositoryWork } from './repository-work.js';
import type { Traffic } from './traffic.js';
import type { Receipt } from './work-evidence.js';
import type { PlannedWork } from './work-plan.js';

/** Enough to keep the six slots busy, and few enough that the landings, which take turns, keep up. */
const TASKS_AT_ONCE = 5;
/** So that a fault aimed at an answer may come before it. */
const TYPING_MS = 30;

export class User {
  readonly receipts: Receipt[] = [];
  private isLeaving = false;

  constructor(
    private readonly observer: Observer,
    private readonly hubs: readonly TestHub[],
    private readonly work: RepositoryWork,
    private readonly traffic: Traffic,
  ) {}

  /** Works through the plans until `leave`, and then sees to the tasks that it has begun. */
  async run(plans: readonly PlannedWork[]) {
    const { observer, receipts } = this;
    const open = new Set<Promise<unknown>>();
    for (const [turn, plan] of plans.entries()) {
      if (open.size === TASKS_AT_ONCE) await Promise.race(open);
      if (this.isLeaving || observer.isLate) break;
      const earlier = receipts.map(({ id }) => id);
      const { id } = await observer.ask((client) => client.submit(this.work.input(plan, earlier)), turn);
      const receipt: Receipt = { id, plan, answers: [] };
      receipts.push(receipt);
      this.traffic.roles.set(id, 'work');
      const errand = observer.watch(this.seeThrough(receipt, turn)).finally(() => open.delete(errand));
      open.add(errand);
    }
    await Promise.all(open);
  }

  leave() {
    this.isLeaving = true;
  }

  /** `turn` picks the hub that it asks first. */
  private async seeThrough(receipt: Receipt, turn: number) {
    const isNew = ({ question_id }: Task) =>
      question_id && !receipt.answers.some(({ questionId }) => questionId === question_id);
    const next = () => this.until(receipt.id, (task) => isEnded(task.status) || isNew(task), turn);
    // The hub bounds a task's questions.
    let task = await next();
    for (; task && !isEnded(task.status); task = await next()) await this.answer(receipt, task.question_id, turn);
    if (task && task.status === 'completed') await this.land(receipt, turn);
  }

  private async answer({ id, plan, answers }: Receipt, questionId: number, turn: number) {
    const text = answerTo(id, questionId);
    const send = async (firstHub: number) => {
      const message = await this.observer.ask((client) => client.tell(id, { text, question_id: questionId }), firstHub);
      answers.push({ questionId, messageId: message.id, text });
    };
    this.traffic.answerComes(id, this.hubs[turn % this.hubs.length]);
    await delay(TYPING_MS);
    await Promise.all([send(turn), plan.answering === 'twice at once' && send(turn + 1)]);
    if (plan.answering === 'twice in turn') await send(turn + 1);
  }

  private async land(receipt: Receipt, turn: number) {
    const { observer } = this;
    const { id } = await observer.ask((client) => client.land(receipt.id), turn);
    receipt.landing = { id, isCancelled: false };
    this.traffic.roles.set(id, 'landing');
    if (receipt.plan.landing === 'cancelled') {
      await this.until(id, ({ status }) => status !== 'queued', turn);
      await delay(receipt.plan.cancelAfterMs);
      receipt.landing.isCancelled = await observer.ask((client) => cancels(client, id), turn);
    }
    await this.until(id, ({ status }) => isEnded(status), turn);
  }

  /** False once the time limit has passed. */
  private until(id: string, condition: (task: Task) => unknown, turn: number) {
    const look = async () => {
      const task = await this.observer.ask((client) => client.task(id), turn);
      return condition(task) ? task : undefined;
    };
    return this.observer.waitFor(look, `task ${id}`);
  }
}

/** False if it is too late. */
async function cancels(client: Client, id: string) {
  try {
    await client.cancel(id);
    return true;
  } catch (error) {
    if (error instanceof HubError && error.code === 'conflict') return false;
    throw error;
  }
}
