// An action brings up the next item. So a second press, or words typed for a form that is not open, must not act on it.
import { useEffect, useState } from 'preact/hooks';
import { REST_MS } from '../controls/double-press.js';

/** Presses closer than this are one burst, and the item is not open to actions before the burst has ended. */
const BURST_GAP_MS = 350;
const READING_KEYS = /^(?:[npNP]|Shift|Arrow\w+|Page\w+|Home|End)$/;

/** Whether `subject` has been on the screen for a moment. It is undefined while something is still loading. */
export function useSeen(subject: string | undefined): boolean {
  const [seen, setSeen] = useState<string>();
  const isSeen = subject !== undefined && subject === seen;
  useEffect(() => {
    if (subject === undefined || isSeen) return;
    const earliest = performance.now() + REST_MS;
    let timer = setTimeout(() => setSeen(subject), REST_MS);
    const postpone = ({ key, target }: KeyboardEvent): void => {
      if (READING_KEYS.test(key) || target instanceof HTMLTextAreaElement) return;
      clearTimeout(timer);
      timer = setTimeout(() => setSeen(subject), Math.max(BURST_GAP_MS, earliest - performance.now()));
    };
    addEventListener('keydown', postpone);
    return () => {
      clearTimeout(timer);
      removeEventListener('keydown', postpone);
    };
  }, [subject, isSeen]);
  return isSeen;
}
