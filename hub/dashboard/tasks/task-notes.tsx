// The lines under a task's title in a list.

import type { VNode } from 'preact';
import { isEnded, type Task } from '../../../shared/client/index.js';
import { isAsking } from '../../../shared/client/questions.js';
import { explainAttention, offlineText, whyPartial } from '../../../shared/client/result-text.js';
import { LINK_FIELDS, type LinkField, linksIn } from '../../../shared/src/chains.js';
import { NAMES_SHOWN, someOf, words } from '../controls/format.js';
import { Tag, toneOf } from '../controls/status.js';
import { LandingNote } from '../landing/landing-state.js';
import { plainText } from '../log/terminal-text.js';
import { briefFailure, causeOfEnd } from '../task/failure-text.js';
import { type KnownTasks, titleOf } from '../task/linked-tasks.js';

const NOTE_CHARS = 240;
const LINK_WORDS: Record<LinkField, string> = {
  depends_on: 'Depends on',
  starts_from: 'Starts from',
  follow_up_of: 'Follows',
};

/** The ids of the tasks that a row names. */
export function namedBy({ spec }: Task): string[] {
  return LINK_FIELDS.flatMap((field) => linksIn(spec, field).slice(0, NAMES_SHOWN));
}

function linksOf(spec: Task['spec'], known: KnownTasks): string {
  const parts = LINK_FIELDS.toReversed().flatMap((field) => {
    const ids = linksIn(spec, field);
    const titles = ids.slice(0, NAMES_SHOWN).map((id) => titleOf(id, known));
    return ids.length > 0 ? `${LINK_WORDS[field]} ${someOf(titles, ids.length)}` : [];
  });
  return parts.join(' · ');
}

function shortened(text: string): string {
  return text.length > NOTE_CHARS ? `${text.slice(0, NOTE_CHARS)}…` : text;
}

/** Why it waits, or why it did not complete. */
function stateNote(task: Task): string | undefined {
  const { waiting, failure, status } = task;
  if (isAsking(task)) return shortened(plainText(task.question));
  if (waiting) return shortened(waiting.message);
  if (task.agent_offline) return offlineText(task);
  if (!isEnded(status)) return failure ? `An earlier attempt failed with ${failure.code}` : undefined;
  const cause = causeOfEnd(task);
  if (cause) return briefFailure(cause);
  if (status === 'cancelled') return 'Cancelled on request';
  return status === 'partial_pass' ? shortened(whyPartial(task)) : undefined;
}

/** The warnings that call for a person, or else the first of any kind. */
function warningsOf(task: Task): { reason: string; message: string }[] {
  const warnings = task.result?.warnings ?? [];
  const doubts = explainAttention(task).filter(({ reason }) => warnings.some(({ code }) => code === reason));
  if (doubts.length > 0 || task.status !== 'completed')
    return doubts.filter(({ message }) => shortened(message) !== stateNote(task));
  return warnings.slice(0, 1).map(({ code, message }) => ({ reason: code, message }));
}

/** A row that `isFollowUp` stands under the task that it follows, and need not name it. */
export function TaskNotes({ task, known, isFollowUp }: { task: Task; known: KnownTasks; isFollowUp: boolean }): VNode {
  const { attention, review } = task;
  const links = linksOf(isFollowUp ? { ...task.spec, follow_up_of: undefined } : task.spec, known);
  const note = stateNote(task);
  return (
    <>
      {links && <span class="muted clip">{links}</span>}
      {note && (
        <span class="row-note">
          {isAsking(task) && <Tag tone="warn">Question</Tag>}
          {note}
        </span>
      )}
      <LandingNote task={task} landing={known.get(task.landing_id ?? '')} />
      {warningsOf(task).map(({ reason, message }) => (
        <span key={reason} class="row-note">
          {attention.includes(reason) && <Tag tone="warn">{words(reason)}</Tag>}
          {shortened(message)}
        </span>
      ))}
      {review && (
        <span class="row-note">
          <Tag tone={toneOf(review.verdict)}>
            {words(review.verdict)} by {review.by}
          </Tag>
          {shortened(review.note ?? '')}
        </span>
      )}
    </>
  );
}
