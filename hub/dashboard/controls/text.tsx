import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { plainText } from '../log/terminal-text.js';
import { plural } from './format.js';

/** More than this takes a browser long enough to lay out that the page stutters. */
const CHARS_A_STEP = 100_000;

export function Text({ text, firstChars = CHARS_A_STEP }: { text: string; firstChars?: number }): VNode {
  const [limit, setLimit] = useState(firstChars);
  return (
    <>
      <pre>{text.slice(0, limit)}</pre>
      {text.length > limit && (
        <button type="button" class="more repeatable" onClick={() => setLimit(limit + CHARS_A_STEP)}>
          Show more ({plural(text.length - limit, 'character')} left)
        </button>
      )}
    </>
  );
}

/** What a program wrote for a terminal. */
export function Output({ text, firstChars }: { text: string; firstChars?: number }): VNode {
  return <Text text={useMemo(() => plainText(text), [text])} firstChars={firstChars} />;
}
