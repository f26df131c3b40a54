import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Task, TaskInput } from '../../../shared/client/index.js';
import { messageOf, UserError } from '../../../shared/src/problem.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { href, taskHref } from '../app/route.js';
import { DialogForm, type Objection } from '../controls/dialog.js';
import { Segments } from '../controls/segments.js';
import { announce } from '../controls/toast.js';
import { useSession } from '../live/session.js';
import { CatchUpFields } from '../tasks/submit-fields.js';
import { catchUpOfForm, earlierSubmission, newKey } from '../tasks/task-form.js';
import { inReadingOrder, keyOf, placeText, promptOf } from './comments.js';
import { changeDraft, DRAFT_LIMITS, type Draft, discardDraft, useDraft } from './drafts.js';
import { setComment } from './line-comments.js';

export function takesPrompt({ spec }: Task): boolean {
  return spec.command === undefined;
}

function askOf(task: Task, { text, comments }: Draft): TaskInput {
  if (!takesPrompt(task)) {
    if (!text.trim()) throw new UserError('The command is blank');
    return { follow_up_of: task.id, command: text };
  }
  const prompt = promptOf(text, comments);
  if (!prompt) throw new UserError('Say what should change, here or in a comment on a line of the diff.');
  return { follow_up_of: task.id, prompt };
}

function AskFields({ task }: { task: Task }): VNode {
  const { text, comments } = useDraft(task.id);
  const ofPrompt = comments.length > 0 ? 'Anything to add to the comments' : 'What should change';
  return (
    <>
      <label class="field">
        {takesPrompt(task) ? ofPrompt : 'The next command, which starts from its work'}
        <textarea
          autofocus
          rows={4}
          maxLength={DRAFT_LIMITS.textChars}
          spellcheck={takesPrompt(task)}
          autocapitalize={takesPrompt(task) ? 'sentences' : 'off'}
          value={text}
          onInput={({ currentTarget: { value } }) => changeDraft(task.id, () => ({ text: value }))}
        />
      </label>
      <p class="muted by-key">
        <kbd>Ctrl</kbd> <kbd>Enter</kbd> sends it. <kbd>Esc</kbd> keeps it as a draft.
      </p>
      {comments.length > 0 && (
        <ul class="comment-list" aria-label="Comments">
          {inReadingOrder(comments).map((comment) => (
            <li key={keyOf(comment)}>
              <div>
                <span class="muted">{placeText(comment)}</span>
                <code class="clip">{comment.quote}</code>
                <p>{comment.text}</p>
              </div>
              <button type="button" onClick={() => setComment(task.id, comment, '')}>
                Remove
              </button>
            </li>
          ))}
        </ul>
      )}
      {!takesPrompt(task) && (
        <p class="muted">
          This task ran a command, so no agent would read a prompt.{' '}
          <a href={href('/submit', { follow_up_of: task.id, kind: 'prompt' })}>Hand its work to an agent</a>
        </p>
      )}
    </>
  );
}

interface FormProps {
  task: Task;
  /** A landing of `task`. The hub makes its follow-up into one of the work, merged onto the branch. */
  landing?: Task;
  onSent(): void;
  close(): void;
}

export function ChangesForm({ task, landing, onSent, close }: FormProps): VNode {
  const { client, feed } = useSession();
  const [kind, setKind] = useState<'ask' | 'catch_up'>('ask');
  const [firstId, setFirstId] = useState<string>();

  const send = async (form: FormData): Promise<void> => {
    // The key is stored before the request leaves, so that even a reload after a lost answer makes no second task.
    const draft = changeDraft(task.id, ({ key }) => ({ key: key && !form.has('another') ? key : newKey() }));
    setFirstId(undefined);
    const followUp = kind === 'ask' ? askOf(task, draft) : catchUpOfForm(form, task);
    await client.submit({ ...followUp, follow_up_of: (landing ?? task).id, idempotency_key: draft.key });
    if (kind === 'ask') discardDraft(task.id);
    else changeDraft(task.id, () => ({ key: undefined }));
  };
  const submit = async (form: FormData): Promise<Objection | undefined> => {
    try {
      await send(form);
      announce('The follow-up is submitted. The thread comes back to this list when it ends.');
      onSent();
      return undefined;
    } catch (error) {
      const first = earlierSubmission(error);
      setFirstId(first);
      if (!first) return { title: 'The follow-up was not confirmed', lines: [messageOf(error)] };
      return { title: 'The first follow-up did arrive', lines: ['It lacks your later edits. No second one was made.'] };
    } finally {
      feed.hint('action');
    }
  };

  const choices = { ask: takesPrompt(task) ? 'Ask for changes' : 'Run a command', catch_up: 'Bring up to date' };
  return (
    <DialogForm question={`Follow up "${taskTitle(task.spec)}"`} confirmLabel="Send" onSubmit={submit} close={close}>
      <div class="stack changes-form">
        {task.spec.workspace && (
          <Segments label="Kind of follow-up" choices={choices} chosen={kind} onChoose={setKind} />
        )}
        {kind === 'ask' ? (
          <AskFields task={task} />
        ) : (
          <CatchUpFields earlier={task} onto={landing?.result?.landing?.branch} />
        )}
        {firstId && (
          <div class="section-head">
            <label class="field check">
              <input name="another" type="checkbox" />
              Send this as a second follow-up
            </label>
            <a href={taskHref(firstId)}>Open the first</a>
          </div>
        )}
      </div>
    </DialogForm>
  );
}
