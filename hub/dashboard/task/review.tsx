import type { VNode } from 'preact';
import type { Review, Task } from '../../../shared/client/index.js';
import { messageOf } from '../../../shared/src/problem.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { taskHref } from '../app/route.js';
import { ActionButton } from '../controls/action.js';
import { DialogForm, type Objection, openDialog } from '../controls/dialog.js';
import { words } from '../controls/format.js';
import { Notice } from '../controls/layout.js';
import { Ago } from '../controls/time.js';
import { announce } from '../controls/toast.js';
import { type Session, useSession } from '../live/session.js';

type Verdict = Review['verdict'];

export const NOTE_CHARS = 4_096;
const WORDING: Record<Verdict, { label: string; question: string }> = {
  accepted: { label: 'Accept', question: 'Accept this result? The task then no longer needs attention.' },
  rejected: {
    label: 'Reject',
    question: 'Reject this result? The task then no longer needs attention, and its cost counts as waste.',
  },
};

/** `task` is as the user saw it, so the hub refuses the verdict if the task has run again since. */
export async function giveVerdict(
  { client, feed }: Session,
  task: Task,
  verdict: Verdict,
  note?: string,
): Promise<void> {
  const input = { verdict, note, generation: task.assignment_generation };
  await client.review(task.id, input).finally(() => feed.hint('action'));
  announce(`${task.spec.land ? 'Dismissed' : words(verdict)}: ${taskTitle(task.spec)}`);
}

/** A note is seldom more than a line. */
function submitOnEnter(event: KeyboardEvent): void {
  if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.stopPropagation();
  if (!event.repeat) (event.currentTarget as HTMLTextAreaElement).form?.requestSubmit();
}

interface FormProps {
  task: Task;
  verdict: Verdict;
  onGiven?(): void;
  close(): void;
}

function ReviewForm({ task, verdict, onGiven, close }: FormProps): VNode {
  const session = useSession();
  const submit = async (form: FormData): Promise<Objection | undefined> => {
    try {
      await giveVerdict(session, task, verdict, String(form.get('note')).trim() || undefined);
      onGiven?.();
      return undefined;
    } catch (error) {
      return { title: 'The verdict was not confirmed', lines: [messageOf(error)] };
    }
  };
  const { label, question } = WORDING[verdict];
  const scope = task.spec.follow_up_of ? ' This also covers the earlier steps that have no verdict.' : '';
  return (
    <DialogForm question={question + scope} confirmLabel={label} onSubmit={submit} close={close}>
      <label class="field">
        Note
        <textarea
          name="note"
          rows={3}
          maxLength={NOTE_CHARS}
          placeholder="Optional. Enter confirms"
          enterkeyhint="send"
          onKeyDown={submitOnEnter}
        />
      </label>
    </DialogForm>
  );
}

export function askForVerdict(task: Task, verdict: Verdict, onGiven?: () => void): void {
  openDialog((close) => <ReviewForm task={task} verdict={verdict} onGiven={onGiven} close={close} />);
}

/** A verdict can be changed, so the other one stays on offer. */
export function ReviewActions({ task }: { task: Task }): VNode | null {
  const session = useSession();
  // A verdict on a landing only clears its attention, and "Reject" would seem to undo it.
  if (task.spec.land) {
    if (task.attention.length === 0) return null;
    return <ActionButton label="Dismiss" needs="maintain" onPress={() => giveVerdict(session, task, 'accepted')} />;
  }
  const offered = (['accepted', 'rejected'] as const).filter((verdict) => verdict !== task.review?.verdict);
  return (
    <>
      {offered.map((verdict) => (
        <ActionButton
          key={verdict}
          label={WORDING[verdict].label}
          needs="maintain"
          onPress={() => askForVerdict(task, verdict)}
        />
      ))}
    </>
  );
}

export function ReviewNotice({ review, isOfLanding }: { review: Review; isOfLanding: boolean }): VNode {
  const { verdict, by, at, note, through } = review;
  const title = (
    <>
      {isOfLanding ? 'Dismissed' : words(verdict)} by {by}, <Ago time={at} />
      {through && (
        <>
          , with <a href={taskHref(through)}>a later step</a>
        </>
      )}
    </>
  );
  return (
    <Notice state={isOfLanding ? 'released' : verdict} title={title}>
      {note && <p>{note}</p>}
    </Notice>
  );
}
