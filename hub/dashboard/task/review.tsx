import type { VNode } from 'preact';
import type { Review, Task } from '../../../shared/client/index.js';
import { messageOf } from '../../../shared/src/problem.js';
import { ActionButton } from '../controls/action.js';
import { DialogForm, type Objection, openDialog } from '../controls/dialog.js';
import { words } from '../controls/format.js';
import { Notice } from '../controls/layout.js';
import { Ago } from '../controls/time.js';
import { announce } from '../controls/toast.js';
import { useSession } from '../live/session.js';

type Verdict = Review['verdict'];

const NOTE_CHARS = 4_096;
const WORDING: Record<Verdict, { label: string; question: string }> = {
  accepted: { label: 'Accept', question: 'Accept this result? The task then no longer needs attention.' },
  rejected: {
    label: 'Reject',
    question: 'Reject this result? The task then no longer needs attention, and its cost counts as waste.',
  },
};

/** `task` is as the user saw it, so the hub refuses the verdict if the task has run again since. */
function ReviewForm({ task, verdict, close }: { task: Task; verdict: Verdict; close(): void }): VNode {
  const { client, feed } = useSession();
  const submit = async (form: FormData): Promise<Objection | undefined> => {
    const note = String(form.get('note')).trim() || undefined;
    try {
      await client.review(task.id, { verdict, note, generation: task.assignment_generation });
      announce(`The result is ${verdict}`);
      return undefined;
    } catch (error) {
      return { title: 'The verdict was not confirmed', lines: [messageOf(error)] };
    } finally {
      feed.hint('action');
    }
  };
  const { label, question } = WORDING[verdict];
  return (
    <DialogForm question={question} confirmLabel={label} onSubmit={submit} close={close}>
      <label class="field">
        Note
        <textarea name="note" rows={3} maxLength={NOTE_CHARS} placeholder="Optional" />
      </label>
    </DialogForm>
  );
}

/** A verdict can be changed, so the other one stays on offer. */
export function ReviewActions({ task }: { task: Task }): VNode {
  const offered = (['accepted', 'rejected'] as const).filter((verdict) => verdict !== task.review?.verdict);
  return (
    <>
      {offered.map((verdict) => (
        <ActionButton
          key={verdict}
          label={WORDING[verdict].label}
          needs="maintain"
          onPress={() => openDialog((close) => <ReviewForm task={task} verdict={verdict} close={close} />)}
        />
      ))}
    </>
  );
}

export function ReviewNotice({ review: { verdict, by, at, note } }: { review: Review }): VNode {
  const title = (
    <>
      {words(verdict)} by {by}, <Ago time={at} />
    </>
  );
  return (
    <Notice state={verdict} title={title}>
      {note && <p>{note}</p>}
    </Notice>
  );
}
