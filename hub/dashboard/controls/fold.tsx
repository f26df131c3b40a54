import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';

export interface FoldProps {
  summary: ComponentChildren;
  startsOpen?: boolean;
  class?: string;
  children: ComponentChildren;
}

/** What it holds is rendered only while it is open. */
export function Fold({ summary, startsOpen = false, class: look = 'panel', children }: FoldProps): VNode {
  const [open, setOpen] = useState(startsOpen);
  return (
    <details class={`fold ${look}`} open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{summary}</summary>
      {open && children}
    </details>
  );
}
