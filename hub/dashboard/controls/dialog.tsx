import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Notice } from './layout.js';
import { announce } from './toast.js';

type Content = (close: () => void) => VNode;

const QUESTION_ID = 'dialog-question';
let show: ((content: Content) => void) | undefined;

/**
 * A dialog is not part of the view that opens it. So it stays when its row goes, and what the user agrees to is what
 * it said when it opened.
 */
export function openDialog(content: Content): void {
  show?.(content);
}

export function DialogHost(): VNode | null {
  const [open, setOpen] = useState<{ content: Content }>();
  const dialog = useRef<HTMLDialogElement>(null);
  show = (content) => setOpen((present) => present ?? { content });
  useLayoutEffect(() => {
    if (open) dialog.current?.showModal();
  }, [open]);
  useEffect(() => {
    const close = (): void => dialog.current?.close();
    addEventListener('hashchange', close);
    return () => removeEventListener('hashchange', close);
  }, []);
  if (!open) return null;
  return (
    <dialog ref={dialog} class="confirm" aria-labelledby={QUESTION_ID} onClose={() => setOpen(undefined)}>
      {open.content(() => dialog.current?.close())}
    </dialog>
  );
}

export interface Objection {
  title: string;
  lines: string[];
}

interface DialogFormProps {
  question: string;
  confirmLabel: string;
  /** Go back has the focus at first, so that a stray Enter costs nothing. */
  isCostly?: boolean;
  /** The dialog closes, unless this resolves with something that the user must read. */
  onSubmit(form: FormData): Promise<Objection | undefined>;
  close(): void;
  children?: ComponentChildren;
}

/** In a text area, Enter alone begins a line. */
export function submitOnControlEnter(event: KeyboardEvent): void {
  if (event.key !== 'Enter' || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  if (!event.repeat && event.target instanceof HTMLTextAreaElement) event.target.form?.requestSubmit();
}

export function DialogForm(props: DialogFormProps): VNode {
  const [busy, setBusy] = useState(false);
  const [objection, setObjection] = useState<Objection>();
  const submit = async (event: Event): Promise<void> => {
    event.preventDefault();
    if (busy) return;
    const form = event.currentTarget as HTMLFormElement;
    setBusy(true);
    const answer = await props.onSubmit(new FormData(form));
    if (!form.isConnected) return answer && announce(`${answer.title}: ${answer.lines[0]}`, 'failed');
    if (!answer) return props.close();
    setObjection(answer);
    setBusy(false);
  };
  return (
    <form class="stack" onSubmit={submit} onKeyDown={submitOnControlEnter}>
      <p id={QUESTION_ID}>{props.question}</p>
      {props.children}
      {objection && (
        <div role="alert">
          <Notice state="critical" title={objection.title}>
            <p>{objection.lines.join('\n\n')}</p>
          </Notice>
        </div>
      )}
      <div class="actions">
        <button type="button" autofocus={props.isCostly} onClick={props.close}>
          Go back
        </button>
        <button type="submit" class={busy ? 'primary busy-button' : 'primary'} aria-disabled={busy}>
          {props.confirmLabel}
        </button>
      </div>
    </form>
  );
}
