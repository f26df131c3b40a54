// One box answers and steers. A draft is for what the task was doing at its first letter, until the user says otherwise.
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { HubError, isEnded, type Task } from '../../../shared/client/index.js';
import { messageOf } from '../../../shared/src/problem.js';
import { href } from '../app/route.js';
import { submitOnControlEnter } from '../controls/dialog.js';
import { Notice } from '../controls/layout.js';
import { announce } from '../controls/toast.js';
import { useSession } from '../live/session.js';
import { discardMessageDraft, keepMessageDraft, type MessageDraft, takesMessage } from './message-draft.js';

const BOX_ID = 'message-box';

export function focusMessageBox(): void {
  document.getElementById(BOX_ID)?.focus();
}

/** So that the page's keys work again. */
function leaveOnEscape({ key, isComposing, currentTarget }: KeyboardEvent): void {
  if (key !== 'Escape' || isComposing) return;
  (currentTarget as HTMLElement).closest<HTMLElement>('.review-item, main')?.focus({ preventScroll: true });
}

function Refusal({ error }: { error: unknown }): VNode {
  const mayHaveArrived = error instanceof HubError && error.transient;
  return (
    <Notice state="critical" title={mayHaveArrived ? 'It was not confirmed' : 'It was not sent'}>
      <p>{messageOf(error)}</p>
      {mayHaveArrived && <p>If it did arrive, it is listed here once the hub answers.</p>}
    </Notice>
  );
}

function whatChanged(task: Task, { questionId }: MessageDraft): string {
  if (isEnded(task.status)) return 'The task has ended since you began this text';
  if (questionId === undefined) return 'The agent has asked a question since you began this message';
  const since = task.question_id ? `the task now waits for question ${task.question_id}` : 'that waits no more';
  return `You began this as the answer to question ${questionId}, and ${since}`;
}

interface DraftProps {
  task: Task;
  draft: MessageDraft;
}

/** No choice here sends anything. */
function Overtaken({ task, draft, onChosen }: DraftProps & { onChosen(): void }): VNode {
  const choose = (act: () => void) => (): void => {
    act();
    onChosen();
  };
  const redirect = (): void => {
    keepMessageDraft(task.id, { text: draft.text, questionId: task.question_id });
    focusMessageBox();
  };
  return (
    <Notice state="warning" title={whatChanged(task, draft)}>
      <div class="actions">
        {takesMessage(task) ? (
          <button type="button" onClick={choose(redirect)}>
            {task.question_id ? `Make it the answer to question ${task.question_id}` : 'Make it a message'}
          </button>
        ) : (
          <a class="button" href={href('/submit', { follow_up_of: task.id, kind: 'prompt', from: 'message' })}>
            Follow up with this text
          </a>
        )}
        <button type="button" onClick={choose(() => discardMessageDraft(task.id, draft.text))}>
          Discard it
        </button>
      </div>
    </Notice>
  );
}

export function MessageBox({ task, draft, onAnswered }: DraftProps & { onAnswered?(): void }): VNode {
  const { client, feed } = useSession();
  const [busy, setBusy] = useState(false);
  const [failure, setFailure] = useState<{ error: unknown }>();
  const { text } = draft;
  const questionId = text ? draft.questionId : task.question_id;
  // While it is on its way, the change may well be its own doing.
  const isOvertaken = !busy && (!takesMessage(task) || questionId !== task.question_id);

  const submit = async (event: Event): Promise<void> => {
    event.preventDefault();
    if (busy || isOvertaken) return;
    if (text.trim() === '') return focusMessageBox();
    const form = event.currentTarget as HTMLFormElement;
    setBusy(true);
    setFailure(undefined);
    try {
      const message = await client.tell(task.id, { text, question_id: questionId ?? null });
      discardMessageDraft(task.id, text);
      announce(questionId ? `Question ${questionId} is answered` : 'The message is stored, and goes to the agent');
      if (message.kind === 'answer') onAnswered?.();
    } catch (error) {
      if (!form.isConnected)
        announce(`Your text was not confirmed, and stays as a draft: ${messageOf(error)}`, 'failed');
      setFailure({ error });
    }
    setBusy(false);
    feed.hint('action');
  };

  const action = questionId ? 'Send answer' : 'Send message';
  const label = questionId ? `Answer to question ${questionId}` : 'Message to the agent';
  return (
    <form class="message-box" onSubmit={submit} onKeyDown={submitOnControlEnter}>
      <textarea
        id={BOX_ID}
        aria-label={label}
        aria-keyshortcuts="Control+Enter"
        placeholder={questionId ? 'Your answer' : 'Steer the agent'}
        rows={questionId || text ? 3 : 1}
        readOnly={busy}
        value={text}
        onInput={({ currentTarget: { value } }) => keepMessageDraft(task.id, { text: value, questionId })}
        onKeyDown={leaveOnEscape}
      />
      {!isOvertaken && (
        <button
          type="submit"
          class={[questionId && 'primary', busy && 'busy-button'].filter(Boolean).join(' ')}
          aria-label={action}
          aria-disabled={busy}
        >
          {action} <kbd>Ctrl Enter</kbd>
        </button>
      )}
      <div role="alert" class="stack">
        {failure && <Refusal error={failure.error} />}
        {isOvertaken && <Overtaken task={task} draft={draft} onChosen={() => setFailure(undefined)} />}
      </div>
    </form>
  );
}
