import { abridged } from '../../../shared/client/result-text.js';
import type { TaskMessage } from '../../../shared/src/dialogue.js';
import { LIMITS } from '../../../shared/src/limits.js';
import type { AttemptContext } from '../../../shared/src/messages.js';
import { messageOf } from '../../../shared/src/problem.js';
import type { Attempt } from '../attempt/attempt.js';
import type { HubApi } from '../link/hub-api.js';

/** The questions and messages of an attempt's task, and how far its runner has come with them. */
export class Mailbox {
  messages: readonly TaskMessage[] = [];
  /** The last that the runner has responded to, in this attempt or in the one that it carries on from. */
  heard?: number;
  /** The last that a run of this attempt was given. */
  private given = 0;
  /** Beyond the last of `messages` only if the hub, restored from a backup, has fewer than it once named. */
  private fetched = 0;

  constructor(
    private readonly attempt: Pick<Attempt, 'assignment' | 'lastMessage' | 'onTold' | 'signal' | 'logbook'>,
    private readonly hub: Pick<HubApi, 'messages'>,
    context: AttemptContext | undefined,
  ) {
    // A followed task has messages of its own.
    if (context?.previous?.kind === 'interrupted') this.heard = context.sources?.[0]?.checkpoint?.heard;
  }

  /** Whether the hub has named a message that no run was given. */
  get hasNews(): boolean {
    return this.attempt.lastMessage > this.given;
  }

  get unheard(): TaskMessage[] {
    return this.messages.filter(({ id }) => id > (this.heard ?? 0));
  }

  /** Those of `unheard` that no run of this attempt was given. */
  get news(): TaskMessage[] {
    return this.unheard.filter(({ id }) => id > this.given);
  }

  get mayAsk(): boolean {
    if (this.attempt.assignment.task.wait_for_answer === undefined) return false;
    return this.messages.filter(({ kind }) => kind === 'question').length < LIMITS.questions;
  }

  private get last(): number {
    return this.messages.at(-1)?.id ?? 0;
  }

  /** Nothing if it has them all, which spares most attempts a wait. */
  fetch(): Promise<void> | undefined {
    const { assignment, lastMessage } = this.attempt;
    if (lastMessage <= this.fetched) return undefined;
    // Only now, since a signal is made on first use, and is dear.
    const { signal } = this.attempt;
    return this.hub.messages(assignment, signal).then((messages) => {
      if (messages.length > this.messages.length) this.messages = messages;
      this.fetched = Math.max(this.fetched, lastMessage, this.last);
    });
  }

  /** For a run that begins now. `onNews` is called once a further message is here, so that no run stops in vain. */
  handOut(onNews: () => void): number {
    const { attempt } = this;
    this.given = this.fetched;
    const onTold = (): void =>
      void Promise.resolve(this.fetch()).then(onNews, (error) => {
        if (!attempt.signal.aborted) attempt.logbook.say(`A message could not be fetched: ${messageOf(error)}`);
      });
    // V8 puts a function that is written straight into a property among its old objects, which then keep the attempt alive.
    attempt.onTold = onTold;
    if (this.hasNews) onTold();
    return this.last;
  }

  /** The run is over. `heard` is what `handOut` returned, if the runner responded. */
  takeBack(heard: number | undefined): void {
    this.attempt.onTold = undefined;
    if (heard) this.heard = heard;
  }

  /** So that the result says which decisions the agent made alone. */
  warnOfUnanswered(): void {
    const { messages, attempt } = this;
    for (const { id, kind, text } of messages) {
      const replies = messages.filter(({ question_id }) => question_id === id);
      if (kind !== 'question' || replies.length === 0 || replies.some((reply) => reply.kind === 'answer')) continue;
      const message = `Nobody answered in time, so the agent used its own judgement on this: ${abridged(text)}`;
      attempt.logbook.warn('question_unanswered', message);
    }
  }
}
