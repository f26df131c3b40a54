// What stands in for an agent's conversation, around the sidecar's real mailbox: it takes in what is news to it.
import type { AttemptContext } from '../../../shared/src/messages.js';
import type { Attempt } from '../../../sidecar/src/attempt/attempt.js';
import { Mailbox } from '../../../sidecar/src/steps/mailbox.js';
import type { Execution } from '../oracle/facts.js';
import type { Requests } from './requests.js';

export class Talk {
  private mailbox?: Mailbox;

  constructor(
    private readonly attempt: Attempt,
    private readonly execution: Execution,
    private readonly requests: Requests,
  ) {}

  get heard(): number | undefined {
    return this.mailbox?.heard;
  }

  /** A run that has been told of a message does not end before it has that. */
  get isBehind(): boolean {
    return this.mailbox?.hasNews ?? this.attempt.lastMessage > 0;
  }

  get mayAsk(): boolean {
    return this.mailbox?.mayAsk ?? false;
  }

  /** `remembered` is what the session that it continues holds. */
  async begin(context: AttemptContext | undefined, remembered: readonly number[] = []): Promise<void> {
    const { attempt, requests, execution } = this;
    const hub = {
      messages: async () =>
        (await requests.ask(attempt.signal, ({ store }) => store.tasks.messages(attempt.assignment.task_id))) ?? [],
    };
    const mailbox = new Mailbox(attempt, hub, context);
    execution.conversation = [...remembered];
    await mailbox.fetch();
    this.mailbox = mailbox;
    this.takeIn(mailbox);
  }

  private takeIn(mailbox: Mailbox): void {
    if (this.execution.state !== 'running') return;
    const news = mailbox.unheard.map(({ id }) => id);
    this.execution.conversation?.push(...news);
    mailbox.heard = mailbox.handOut(() => this.takeIn(mailbox)) || undefined;
  }
}
