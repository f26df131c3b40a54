import type { VNode } from 'preact';
import { useRef } from 'preact/hooks';
import { HubError, isEnded, type Task } from '../../../shared/client/index.js';
import { hasFailed, isLandable } from '../../../shared/client/landing-text.js';
import { isAsking } from '../../../shared/client/questions.js';
import { useKeys } from '../app/shortcuts.js';
import { openDialog } from '../controls/dialog.js';
import { Tag } from '../controls/status.js';
import { announce, announceFailure } from '../controls/toast.js';
import { focusMessageBox } from '../dialogue/message-box.js';
import { askToLand } from '../landing/land-form.js';
import { useSession } from '../live/session.js';
import { isRetriable, retryTask, roleToActOn } from '../task/retry-task.js';
import { askForVerdict, giveVerdict } from '../task/review.js';
import { ChangesForm, takesPrompt } from './changes-form.js';
import { useDraft } from './drafts.js';
import type { Outcome } from './entries.js';

interface ItemAction {
  key: string;
  label: string;
  isOffered: boolean;
  run(): unknown;
}

interface ActionsProps {
  /** As it is on the screen. */
  task: Task;
  /** The task itself, or the work of a landing. */
  work: Task;
  /** What of the work the screen does not show. */
  unseen: string[];
  isSeen: boolean;
  /** Its diff could not be loaded, so nobody can say that it will do. */
  lacksDiff: boolean;
  onDone(outcome: Outcome, landingId?: string): void;
}

function useActions({ task, work, unseen, lacksDiff, onDone }: ActionsProps): ItemAction[] {
  const session = useSession();
  const landing = task.spec.land && task;
  const mayJudge = session.may('maintain') && isEnded(task.status);
  const mayCarryOn = session.may(roleToActOn(task)) && isEnded(task.status) && !work.spec.land;
  const accept = async (): Promise<void> => {
    // A second verdict of the same kind would only erase the first one's note.
    if (task.review?.verdict !== 'accepted' || task.review.through) await giveVerdict(session, task, 'accepted');
    onDone(landing ? 'dismissed' : 'accepted');
  };
  const all: ItemAction[] = [
    { key: 'a', label: landing ? 'Dismiss' : 'Accept', isOffered: mayJudge && (!lacksDiff || !!landing), run: accept },
    {
      key: 'l',
      label: landing ? 'Land again' : 'Land',
      isOffered: mayJudge && !lacksDiff && isLandable(work) && (!landing || hasFailed(landing)),
      run: () =>
        askToLand(session.client, { work, after: landing, unseen, onStarted: ({ id }) => onDone('sent_to_land', id) }),
    },
    {
      key: 'r',
      label: 'Reject',
      isOffered: mayJudge && !landing,
      run: () => askForVerdict(task, 'rejected', () => onDone('rejected')),
    },
    {
      key: 'c',
      label: takesPrompt(work) ? 'Ask for changes' : 'Follow up',
      isOffered: mayCarryOn,
      run: () =>
        openDialog((close) => (
          <ChangesForm task={work} landing={landing} onSent={() => onDone('followed_up')} close={close} />
        )),
    },
    { key: 'c', label: 'Answer', isOffered: session.may('submit') && isAsking(task), run: focusMessageBox },
    {
      key: 't',
      label: 'Retry',
      isOffered: mayCarryOn && isRetriable(task),
      run: () => retryTask(session, task, () => onDone('retried')),
    },
  ];
  return all.filter(({ isOffered }) => isOffered);
}

export function ItemActions(props: ActionsProps): VNode {
  const actions = useActions(props);
  const { comments } = useDraft(props.work.id);
  const isBusy = useRef(false);
  const start = async ({ label, run }: ItemAction): Promise<void> => {
    if (!props.isSeen || isBusy.current) return;
    isBusy.current = true;
    try {
      await run();
    } catch (error) {
      const hasChanged = error instanceof HubError && error.code === 'conflict';
      if (hasChanged) announce(`Nothing was done: ${error.message}`, 'warning');
      else announceFailure(label, error);
    }
    isBusy.current = false;
  };
  useKeys(Object.fromEntries(actions.map((action) => [action.key, { run: () => start(action) }])));
  return (
    <>
      {actions.map((action) => (
        <button
          key={action.key}
          type="button"
          class={action.key === (props.task.spec.land ? 'l' : 'a') ? 'primary' : undefined}
          aria-label={action.label}
          aria-keyshortcuts={action.key}
          aria-disabled={!props.isSeen}
          onClick={() => start(action)}
        >
          {action.label}
          {action.key === 'c' && comments.length > 0 && <Tag tone="busy">{comments.length}</Tag>}
          <kbd>{action.key}</kbd>
        </button>
      ))}
    </>
  );
}
