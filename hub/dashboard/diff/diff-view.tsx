import { type ComponentChildren, Fragment, type VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { type DiffLine, type FileDiff, parsePatch } from '../../../shared/client/patch.js';
import { LineTotals } from '../controls/changes.js';
import { Fold } from '../controls/fold.js';
import { count, plural } from '../controls/format.js';
import { InSteps } from '../controls/layout.js';
import { Tag } from '../controls/status.js';

export const LINE_CHARS = 2_000;
export const LINES_A_STEP = 500;
export const FILES_A_STEP = 100;
/** Files past this many lines of the whole patch start folded. */
export const LINES_OPEN_AT_FIRST = 2_000;

/** Lets the reader pick a line, and puts something under it. A new object renders every line again. */
export interface Annotations {
  /** Says how. */
  hint: VNode;
  onPick(path: string, line: DiffLine): void;
  under(path: string, line: DiffLine): VNode | undefined;
}

function lineText({ text, changed }: DiffLine): ComponentChildren {
  if (text.length > LINE_CHARS) {
    return [text.slice(0, LINE_CHARS), <i key="rest"> … {count(text.length - LINE_CHARS)} more characters</i>];
  }
  if (!changed) return text;
  return [text.slice(0, changed[0]), <mark key="changed">{text.slice(...changed)}</mark>, text.slice(changed[1])];
}

/** A mouse picks a line by its numbers, so that its text can still be selected. A finger has the whole line. */
function pickHandlers(pick: () => void): object {
  return {
    onClick({ target }: MouseEvent): void {
      if (matchMedia('(pointer: coarse)').matches || !(target as Element).closest('code')) pick();
    },
    onKeyDown(event: KeyboardEvent): void {
      if (event.key !== 'Enter') return;
      event.preventDefault();
      if (!event.repeat && !event.ctrlKey && !event.metaKey) pick();
    },
  };
}

interface FileProps {
  file: FileDiff;
  annotations: Annotations | undefined;
}

function Lines({ file, shown, annotations }: FileProps & { shown: number }): VNode {
  const row = (line: DiffLine, index: number): VNode => {
    const isCode = line.kind !== 'hunk' && line.kind !== 'note';
    const notes = isCode ? annotations : undefined;
    return (
      <Fragment key={index}>
        <div
          class={`diff-line ${line.kind}${notes ? ' pickable' : ''}`}
          data-old={line.oldNumber}
          data-new={line.newNumber}
          tabIndex={isCode ? -1 : undefined}
          {...(notes && pickHandlers(() => notes.onPick(file.path, line)))}
        >
          <code>{lineText(line)}</code>
        </div>
        {notes?.under(file.path, line)}
      </Fragment>
    );
  };
  // The page around a diff renders every second.
  return useMemo(() => <>{file.lines.slice(0, shown).map(row)}</>, [file, shown, annotations]);
}

function FileView({ file, annotations, startsOpen }: FileProps & { startsOpen: boolean }): VNode {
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
        {(lines) => <Lines file={file} shown={lines.length} annotations={annotations} />}
      </InSteps>
    </Fold>
  );
}

interface DiffProps {
  patch: string;
  annotations?: Annotations;
  children: ComponentChildren;
}

export function DiffView({ patch, annotations, children }: DiffProps): VNode {
  const files = useMemo(() => parsePatch(patch), [patch]);
  const total = (key: 'added' | 'removed'): number => files.reduce((sum, file) => sum + file[key], 0);
  let linesBefore = 0;
  const startsOpen = (file: FileDiff): boolean => {
    const open = linesBefore < LINES_OPEN_AT_FIRST && file.lines.length > 0;
    linesBefore += Math.min(file.lines.length, LINES_A_STEP);
    return open;
  };
  return (
    <div class="stack diff">
      <div class="section-head">
        <p>
          {plural(files.length, 'file')} changed <LineTotals added={total('added')} removed={total('removed')} />
        </p>
        <div class="actions">
          {annotations?.hint}
          {children}
        </div>
      </div>
      <InSteps items={files} step={FILES_A_STEP} noun="files">
        {(shown) =>
          shown.map((file, index) => (
            <FileView key={index} file={file} annotations={annotations} startsOpen={startsOpen(file)} />
          ))
        }
      </InSteps>
    </div>
  );
}
