import type { ComponentChildren, VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { LineTotals } from '../controls/changes.js';
import { Fold } from '../controls/fold.js';
import { count, plural } from '../controls/format.js';
import { InSteps } from '../controls/layout.js';
import { Tag } from '../controls/status.js';
import { type DiffLine, type FileDiff, parsePatch } from './patch.js';

const LINE_CHARS = 2_000;
const LINES_A_STEP = 500;
/** Files past this many lines of the whole patch start folded. */
const LINES_OPEN_AT_FIRST = 2_000;

function lineText({ text, changed }: DiffLine): ComponentChildren {
  if (text.length > LINE_CHARS) {
    return [text.slice(0, LINE_CHARS), <i key="rest"> … {count(text.length - LINE_CHARS)} more characters</i>];
  }
  if (!changed) return text;
  return [text.slice(0, changed[0]), <mark key="changed">{text.slice(...changed)}</mark>, text.slice(changed[1])];
}

function FileView({ file, startsOpen }: { file: FileDiff; startsOpen: boolean }): VNode {
  const summary = (
    <>
      <code>{file.renamedFrom ? `${file.renamedFrom} → ${file.path}` : file.path}</code>
      {file.notes.map((note) => (
        <Tag key={note}>{note}</Tag>
      ))}
      <LineTotals added={file.added} removed={file.removed} />
    </>
  );
  return (
    <Fold summary={summary} startsOpen={startsOpen}>
      <InSteps items={file.lines} step={LINES_A_STEP} noun="lines">
        {(lines) =>
          lines.map((line, index) => (
            <div key={index} class={`diff-line ${line.kind}`} data-old={line.oldNumber} data-new={line.newNumber}>
              <code>{lineText(line)}</code>
            </div>
          ))
        }
      </InSteps>
    </Fold>
  );
}

export function DiffView({ patch, children }: { patch: string; children: ComponentChildren }): VNode {
  const files = useMemo(() => parsePatch(patch), [patch]);
  const total = (key: 'added' | 'removed'): number => files.reduce((sum, file) => sum + file[key], 0);
  let linesBefore = 0;
  const startsOpen = (file: FileDiff): boolean => {
    const open = linesBefore < LINES_OPEN_AT_FIRST && file.lines.length > 0;
    linesBefore += Math.min(file.lines.length, LINES_A_STEP);
    return open;
  };
  return (
    <div class="stack">
      <div class="section-head">
        <p>
          {plural(files.length, 'file')} changed <LineTotals added={total('added')} removed={total('removed')} />
        </p>
        <div class="actions">{children}</div>
      </div>
      <InSteps items={files} step={100} noun="files">
        {(shown) => shown.map((file, index) => <FileView key={index} file={file} startsOpen={startsOpen(file)} />)}
      </InSteps>
    </div>
  );
}
