import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Client, LandInput, Task } from '../../../shared/client/index.js';
import { LOCAL_CHANGES_REMARK } from '../../../shared/client/landing-scope.js';
import { type Choices, choicesAfter, isFixable, toggled } from '../../../shared/client/landing-text.js';
import { messageOf } from '../../../shared/src/problem.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { ActionButton } from '../controls/action.js';
import { DialogForm, type Objection, openDialog } from '../controls/dialog.js';
import { plural, someOf, words } from '../controls/format.js';
import { Notice } from '../controls/layout.js';
import { announce } from '../controls/toast.js';
import { useSession } from '../live/session.js';
import { NOTE_CHARS } from '../task/review.js';
import { type LandingScope, loadScope } from './scope.js';

interface LandWish {
  /** As it was shown, so that the hub refuses if it has run again since. */
  work: Task;
  /** The landing that failed, whose options are offered again. */
  after?: Task;
  unseen?: string[];
  onStarted?(landing: Task): void;
}

function cautionsOf({ attention }: Task, { unseen, hasLocalChanges }: LandingScope, choices: Choices): string[] {
  const ofLocal = choices.local_changes
    ? 'The local changes land too, and the diff does not show them.'
    : LOCAL_CHANGES_REMARK;
  const doubts = attention.map((reason) => words(reason).toLowerCase()).join(', ');
  return [
    ...unseen,
    ...(hasLocalChanges ? [ofLocal] : []),
    ...(doubts ? [`This accepts it in spite of: ${doubts}.`] : []),
  ];
}

function LandForm(props: LandWish & { scope: LandingScope; close(): void }): VNode {
  const { work, after, scope, onStarted, close } = props;
  const { client, feed } = useSession();
  const [choices, setChoices] = useState<Choices>(after ? choicesAfter(after, work) : {});
  const submit = async (form: FormData): Promise<Objection | undefined> => {
    const text = (name: string): string | undefined => String(form.get(name)).trim() || undefined;
    const input: LandInput = { ...choices, onto: text('onto'), note: text('note') };
    try {
      const landing = await client.land(work.id, { ...input, generation: work.assignment_generation });
      announce(`${choices.pull_request ? 'Sent for a pull request' : 'Sent to land'}: ${taskTitle(work.spec)}`);
      onStarted?.(landing);
      return undefined;
    } catch (error) {
      return { title: 'The landing was not confirmed', lines: [messageOf(error)] };
    } finally {
      feed.hint('action');
    }
  };
  const option = (name: Parameters<typeof toggled>[1], label: string): VNode => (
    <label class="field check">
      <input type="checkbox" checked={!!choices[name]} onChange={() => setChoices(toggled(choices, name))} />
      {label}
    </label>
  );
  const { earlier } = scope;
  const cautions = cautionsOf(work, scope, choices);
  return (
    <DialogForm
      question={`Accept and land "${taskTitle(work.spec)}"?`}
      confirmLabel={choices.pull_request ? 'Open a pull request' : 'Land'}
      onSubmit={submit}
      close={close}
    >
      {earlier.length > 0 && (
        <p>
          It holds the work of {plural(earlier.length, 'earlier step')}:{' '}
          {someOf(earlier.map(({ spec }) => taskTitle(spec)))}.
        </p>
      )}
      {cautions.length > 0 && (
        <Notice state="warning" title="Before you land it">
          {cautions.map((caution) => (
            <p key={caution}>{caution}</p>
          ))}
        </Notice>
      )}
      <label class="field">
        Onto the branch
        <input
          name="onto"
          defaultValue={after?.spec.land?.onto}
          placeholder={work.spec.workspace?.ref ?? 'The default branch'}
          autocapitalize="off"
          spellcheck={false}
        />
      </label>
      <div class="land-options">
        {option('pull_request', 'Open a pull request instead')}
        {isFixable(work) && option('fix', 'Give a conflict or a failed check back to the agent')}
        {option('force', 'Land even with no checks, or if it takes back a landed step')}
        {scope.hasLocalChanges && option('local_changes', 'Land the local changes too')}
      </div>
      {/* It has the focus, so that stray words and a stray Enter end up here and push nothing. */}
      <label class="field">
        Note
        <textarea autofocus name="note" rows={2} maxLength={NOTE_CHARS} placeholder="Optional" />
      </label>
      <p class="muted by-key">
        <kbd>Ctrl</kbd> <kbd>Enter</kbd> confirms.
      </p>
    </DialogForm>
  );
}

export async function askToLand(client: Client, wish: LandWish): Promise<void> {
  const address = location.hash;
  const scope = await loadScope(client, wish.work, wish.unseen);
  // The user may have gone on to another task meanwhile.
  if (location.hash === address) openDialog((close) => <LandForm {...wish} scope={scope} close={close} />);
}

export function LandButton(wish: Pick<LandWish, 'work' | 'after'>): VNode {
  const label = wish.after ? 'Land again' : 'Land';
  return <ActionButton label={label} needs="maintain" onPress={(client) => askToLand(client, wish)} />;
}
