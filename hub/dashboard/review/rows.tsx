import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { isEnded, type Task } from '../../../shared/client/index.js';
import { isAsking } from '../../../shared/client/questions.js';
import { abridged } from '../../../shared/client/result-text.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { followInPlace } from '../app/route.js';
import { ChangeTotals } from '../controls/changes.js';
import { words } from '../controls/format.js';
import { Mark, type State, Tag } from '../controls/status.js';
import { useMessageDraft } from '../dialogue/message-draft.js';
import { stateTitle, useLiveTask } from '../landing/landing-state.js';
import { plainText } from '../log/terminal-text.js';
import { briefFailure, causeOfEnd } from '../task/failure-text.js';
import { isRetriable, RetryTask } from '../task/retry-task.js';
import { hasWriting, useDraft } from './drafts.js';
import { type Entry, waits } from './entries.js';
import type { Reading } from './reading.js';

/** The mark and the word of a row that waits no more. */
function settledAs({ task, outcome }: Entry, landing: Task | undefined): [State, string] {
  if (landing) return [landing.status, stateTitle(landing)];
  if (outcome === 'dismissed') return ['released', words(outcome)];
  if (outcome === 'followed_up' || outcome === 'retried' || outcome === 'sent_to_land' || outcome === 'answered')
    return ['queued', words(outcome)];
  const verdict = outcome ?? task.review?.verdict;
  if (verdict) return [verdict, words(verdict)];
  return isEnded(task.status) || isAsking(task) ? ['released', 'No longer waiting'] : [task.status, words(task.status)];
}

function Waiting({ entry: { task }, isByCause }: { entry: Entry; isByCause?: boolean }): VNode {
  const cause = isByCause && causeOfEnd(task);
  const reasons = task.spec.land && task.failure ? [task.failure.code] : task.attention;
  const changes = task.result?.changes;
  const message = useMessageDraft(task.id);
  const hasDraft = hasWriting(useDraft(task.id)) || message.text !== '';
  return (
    <>
      {cause && <span class="row-note">{briefFailure(cause)}</span>}
      {isAsking(task) && (
        <span class="row-note">
          <span class="clamp">{abridged(plainText(task.question))}</span>
        </span>
      )}
      <span class="actions muted">
        {!cause &&
          reasons.map((reason) => (
            <Tag key={reason} tone="warn">
              {words(reason)}
            </Tag>
          ))}
        {changes && changes.files > 0 && <ChangeTotals changes={changes} />}
        {task.spec.follow_up_of && <Tag>Thread</Tag>}
        {hasDraft && <Tag tone="busy">Draft</Tag>}
      </span>
    </>
  );
}

function waitingMark({ task }: Entry): State {
  const { status, attention } = task;
  if (isAsking(task)) return 'question';
  if (status !== 'completed') return status;
  return attention.length > 0 ? 'warning' : 'to_review';
}

interface RowsProps {
  entries: Entry[];
  reading: Reading;
  /** Each row then has the end of its own error, and a retry. */
  isByCause?: boolean;
}

function Row({ entry, reading, isByCause }: Omit<RowsProps, 'entries'> & { entry: Entry }): VNode {
  const { task } = entry;
  const isShown = task.id === reading.shownId;
  const landing = useLiveTask(entry.outcome && entry.landingId);
  const row = useRef<HTMLLIElement>(null);
  useLayoutEffect(() => {
    // Only the list scrolls: `scrollIntoView` would move the page too.
    const list = row.current?.closest('.review-rows');
    if (!isShown || !row.current || !list) return;
    const [own, frame] = [row.current.getBoundingClientRect(), list.getBoundingClientRect()];
    list.scrollTop += Math.min(0, own.top - frame.top) || Math.max(0, own.bottom - frame.bottom);
  }, [isShown]);
  const [mark, outcome] = waits(entry) ? [waitingMark(entry)] : settledAs(entry, landing);
  return (
    <li ref={row} class={outcome ? 'review-row settled' : 'review-row'}>
      <Mark state={mark} />
      <div>
        <a class="row-link clamp" href={reading.addressOf(task.id)} aria-current={isShown} onClick={followInPlace}>
          {taskTitle(task.spec)}
        </a>
        {outcome ? <span class="row-note">{outcome}</span> : <Waiting entry={entry} isByCause={isByCause} />}
      </div>
      {isByCause && !outcome && isRetriable(task) && (
        <RetryTask task={task} onQueued={() => reading.settle(task.id, 'retried')} />
      )}
    </li>
  );
}

export function Rows({ entries, ...props }: RowsProps): VNode {
  return (
    <ul>
      {entries.map((entry) => (
        <Row key={entry.task.id} entry={entry} {...props} />
      ))}
    </ul>
  );
}
