import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { Fold, type FoldProps } from './fold.js';

/** As in the style sheets. */
const PHONE = '(max-width: 720px)';

/** For what would fill a phone's screen, and hide what the user came for. */
export function FoldedOnPhone(props: FoldProps): ComponentChildren {
  const [isPhone] = useState(() => matchMedia(PHONE).matches);
  return isPhone ? <Fold {...props} /> : props.children;
}
