import type { VNode } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Client } from '../../../shared/client/index.js';
import { messageOf } from '../../../shared/src/problem.js';
import { useSession } from '../live/session.js';
import { announce } from './toast.js';

interface ActionProps {
  label: string;
  /** The least role that is offered the button. */
  needs: 'submit' | 'admin';
  /** A question to ask first, for what loses work or spends a lot. */
  confirm?: string;
  run(client: Client): Promise<unknown>;
  done: string;
}

function Confirm(props: { label: string; question: string; onAnswer(agreed: boolean): void }): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog
      ref={dialog}
      class="confirm stack"
      aria-labelledby={id}
      onClose={(event) => props.onAnswer(event.currentTarget.returnValue === 'agreed')}
    >
      <p id={id}>{props.question}</p>
      <div class="actions">
        <button type="button" onClick={() => dialog.current?.close()}>
          Go back
        </button>
        <button type="button" class="primary" onClick={() => dialog.current?.close('agreed')}>
          {props.label}
        </button>
      </div>
    </dialog>
  );
}

/** Runs one call at a time, and announces its failure. */
function useWork(work: (client: Client) => Promise<void>): [busy: boolean, start: () => Promise<void>] {
  const { client } = useSession();
  const [busy, setBusy] = useState(false);
  const start = async (): Promise<void> => {
    setBusy(true);
    await work(client).catch((error) => announce(messageOf(error), true));
    setBusy(false);
  };
  return [busy, start];
}

/** A button that changes something on the hub. */
export function Action({ label, needs, confirm, run, done }: ActionProps): VNode | null {
  const { may, feed } = useSession();
  const [asking, setAsking] = useState(false);
  const [busy, start] = useWork(async (client) => {
    await run(client).finally(() => feed.hint('action'));
    announce(done);
  });
  if (!may(needs)) return null;
  const onAnswer = (agreed: boolean): void => {
    setAsking(false);
    if (agreed) void start();
  };
  return (
    <>
      <button type="button" disabled={busy} onClick={() => (confirm ? setAsking(true) : start())}>
        {label}
      </button>
      {asking && confirm && <Confirm label={label} question={confirm} onAnswer={onAnswer} />}
    </>
  );
}

const DOWNLOAD_START_MS = 30_000;

/** A plain link could not carry the token. The type keeps a browser from ever showing the file as a page. */
export function Download(props: { label?: string; name: string; load(client: Client): Promise<BlobPart> }): VNode {
  const [busy, start] = useWork(async (client) => {
    const link = document.createElement('a');
    link.href = URL.createObjectURL(new Blob([await props.load(client)], { type: 'application/octet-stream' }));
    link.download = props.name;
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), DOWNLOAD_START_MS);
  });
  return (
    <button type="button" disabled={busy} onClick={start}>
      {props.label ?? 'Download'}
    </button>
  );
}
