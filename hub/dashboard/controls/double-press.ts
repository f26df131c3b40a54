// An action changes what is under the pointer: Pause becomes Resume, and the next row moves up. So the second half of
// a double click, a double tap or a held key must do nothing.
import { useEffect, useState } from 'preact/hooks';

/** Longer than most systems' double click. */
export const REST_MS = 600;
const listeners = new Set<(resting: boolean) => void>();
let rest: ReturnType<typeof setTimeout> | undefined;

function tell(): void {
  for (const listener of listeners) listener(rest !== undefined);
}

/** Whether an action may start now. If so, no other may for a moment. */
export function takeTurn(): boolean {
  if (rest !== undefined) return false;
  rest = setTimeout(() => {
    rest = undefined;
    tell();
  }, REST_MS);
  tell();
  return true;
}

export function useResting(): boolean {
  const [resting, setResting] = useState(rest !== undefined);
  useEffect(() => {
    setResting(rest !== undefined);
    listeners.add(setResting);
    return () => void listeners.delete(setResting);
  }, []);
  return resting;
}

function isOnButton({ target }: Event): boolean {
  return target instanceof Element && target.closest('button:not(.repeatable)') !== null;
}

/** Covers a double click of any length, and one whose second half lands on a link or in a dialog. */
export function ignoreRepeatedPresses(): () => void {
  let beganOnButton = false;
  const onClick = (event: MouseEvent): void => {
    if (event.detail <= 1) beganOnButton = isOnButton(event);
    else if (beganOnButton) {
      event.preventDefault();
      event.stopPropagation();
    }
  };
  const onKey = (event: KeyboardEvent): void => {
    if (event.repeat && event.key === 'Enter' && isOnButton(event)) event.preventDefault();
  };
  addEventListener('click', onClick, true);
  addEventListener('keydown', onKey, true);
  return () => {
    removeEventListener('click', onClick, true);
    removeEventListener('keydown', onKey, true);
  };
}
