import type { VNode } from 'preact';
import type { Changes } from '../../../shared/client/index.js';
import { count, plural } from './format.js';

export function LineTotals({ added, removed }: { added: number; removed: number }): VNode {
  return (
    <span class="diff-totals">
      <span class="good">+{count(added)}</span> <span class="bad">−{count(removed)}</span>
    </span>
  );
}

export function ChangeTotals({ changes: { files, insertions, deletions } }: { changes: Changes }): VNode {
  if (files === 0) return <span class="muted">No changes</span>;
  return (
    <span>
      {plural(files, 'file')} <LineTotals added={insertions} removed={deletions} />
    </span>
  );
}
