import type { VNode } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { announce } from '../controls/toast.js';
import type { Annotations } from '../diff/diff-view.js';
import { keyOf, type Place, placeOf, placeText } from './comments.js';
import { changeDraft, DRAFT_LIMITS, useDraft } from './drafts.js';

/** An empty text removes the comment. */
export function setComment(taskId: string, place: Place, text: string): void {
  changeDraft(taskId, ({ comments }) => {
    const others = comments.filter((comment) => keyOf(comment) !== keyOf(place));
    return { comments: text ? [...others, { ...place, text }] : others };
  });
}

interface BoxProps {
  taskId: string;
  place: Place;
  isOpen: boolean;
  setOpen(isOpen: boolean): void;
}

/** Each key press is saved, so there is no way to close it that loses the text. */
function CommentBox({ taskId, place, isOpen, setOpen }: BoxProps): VNode {
  const text = useDraft(taskId).comments.find((comment) => keyOf(comment) === keyOf(place))?.text ?? '';
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (!isOpen) return;
    box.current?.querySelector('textarea')?.focus({ preventScroll: true });
    box.current?.scrollIntoView({ block: 'nearest' });
  }, [isOpen]);
  const closeWith = (final: string): void => {
    (box.current?.previousElementSibling as HTMLElement | null)?.focus();
    setComment(taskId, place, final);
    setOpen(false);
  };
  const onKeyDown = ({ key, ctrlKey, metaKey, isComposing }: KeyboardEvent): void => {
    if (!isComposing && (key === 'Escape' || (key === 'Enter' && (ctrlKey || metaKey)))) closeWith(text.trim());
  };
  return (
    <div ref={box} class="line-comment">
      {isOpen ? (
        <textarea
          aria-label={`Comment on ${placeText(place)}`}
          placeholder="What should change here?"
          rows={3}
          maxLength={DRAFT_LIMITS.commentChars}
          value={text}
          onInput={(event) => setComment(taskId, place, event.currentTarget.value)}
          onKeyDown={onKeyDown}
        />
      ) : (
        <p>{text}</p>
      )}
      <div class="actions">
        <button
          type="button"
          aria-label={isOpen ? 'Done' : 'Edit'}
          onClick={() => (isOpen ? closeWith(text.trim()) : setOpen(true))}
        >
          {isOpen ? 'Done' : 'Edit'}
          {isOpen && <kbd>Esc</kbd>}
        </button>
        <button type="button" onClick={() => closeWith('')}>
          Remove
        </button>
      </div>
    </div>
  );
}

function Hint(): VNode {
  return (
    <span class="muted">
      <span class="by-touch">Tap a line to comment</span>
      <span class="by-key">
        To comment, click a line's number, or use <kbd>n</kbd> <kbd>p</kbd> and <kbd>Enter</kbd>
      </span>
    </span>
  );
}

/** The answer changes only when a comment comes, goes or opens, so typing in one does not render the diff again. */
export function useLineComments(taskId: string, isOfLastStep: boolean): Annotations {
  const { comments } = useDraft(taskId);
  const [openKey, setOpenKey] = useState<string>();
  const keys = comments.map(keyOf).sort();
  return useMemo(
    () => ({
      hint: <Hint />,
      onPick(path, line) {
        const key = keyOf(placeOf(path, line, isOfLastStep));
        if (keys.includes(key) || keys.length < DRAFT_LIMITS.comments) setOpenKey(key);
        else announce(`One follow-up takes at most ${DRAFT_LIMITS.comments} comments`, 'warning');
      },
      under(path, line) {
        const place = placeOf(path, line, isOfLastStep);
        const key = keyOf(place);
        if (key !== openKey && !keys.includes(key)) return undefined;
        const setOpen = (isOpen: boolean): void => setOpenKey(isOpen ? key : undefined);
        return <CommentBox taskId={taskId} place={place} isOpen={key === openKey} setOpen={setOpen} />;
      },
    }),
    [taskId, isOfLastStep, openKey, keys.join()],
  );
}
