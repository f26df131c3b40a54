import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Client } from '../../../shared/client/index.js';
import { type ActingRole, useSession } from '../live/session.js';
import { DialogForm, openDialog } from './dialog.js';
import { takeTurn, useResting } from './double-press.js';
import { announce, announceFailure } from './toast.js';

interface ButtonProps {
  label: string;
  /** The least role that is offered the button. */
  needs: ActingRole;
  onPress(client: Client): unknown;
}

/** Runs one call at a time, and announces its failure. */
function useWork(label: string, work: (client: Client) => unknown): [busy: boolean, start: () => Promise<void>] {
  const { client } = useSession();
  const [busy, setBusy] = useState(false);
  const start = async (): Promise<void> => {
    if (busy) return;
    setBusy(true);
    try {
      await work(client);
    } catch (error) {
      announceFailure(label, error);
    }
    setBusy(false);
  };
  return [busy, start];
}

/** A button that leads to a change on the hub. It is never `disabled`, which would take the focus from it. */
export function ActionButton({ label, needs, onPress }: ButtonProps): VNode | null {
  const { may } = useSession();
  const resting = useResting();
  const [busy, start] = useWork(label, onPress);
  if (!may(needs)) return null;
  return (
    <button
      type="button"
      class={busy ? 'busy-button' : undefined}
      aria-disabled={busy || resting}
      onClick={() => takeTurn() && start()}
    >
      {label}
    </button>
  );
}

interface ActionProps extends Omit<ButtonProps, 'onPress'> {
  /** A question to ask first, for what loses work or spends a lot. */
  confirm?: string;
  run(client: Client): Promise<unknown>;
  done: string;
}

/** A button that makes one call. */
export function Action({ label, needs, confirm, run, done }: ActionProps): VNode {
  const { client, feed } = useSession();
  const act = async (): Promise<undefined> => {
    await run(client).then(
      () => announce(done),
      (error) => announceFailure(label, error),
    );
    feed.hint('action');
  };
  const ask = (question: string): void =>
    openDialog((close) => (
      <DialogForm isCostly question={question} confirmLabel={label} onSubmit={act} close={close} />
    ));
  return <ActionButton label={label} needs={needs} onPress={confirm ? () => ask(confirm) : act} />;
}

const DOWNLOAD_START_MS = 30_000;

interface DownloadProps {
  label?: string;
  name: string;
  load(client: Client): Promise<BlobPart>;
}

/** A plain link could not carry the token. The type keeps a browser from ever showing the file as a page. */
export function Download({ label = 'Download', name, load }: DownloadProps): VNode {
  const [busy, start] = useWork(label, async (client) => {
    const link = document.createElement('a');
    link.href = URL.createObjectURL(new Blob([await load(client)], { type: 'application/octet-stream' }));
    link.download = name;
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), DOWNLOAD_START_MS);
  });
  return (
    <button type="button" class={busy ? 'busy-button' : undefined} aria-disabled={busy} onClick={start}>
      {label}
    </button>
  );
}
