import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { messageOf } from '../../../shared/src/problem.js';
import { isOutage } from '../live/session.js';
import { Mark } from './status.js';

interface Message {
  text: string;
  state: keyof typeof SHOWN_MS;
  /** Takes its place when the hub answers again. */
  afterOutage?: string;
}

/** A failure stays until it is dismissed. */
const SHOWN_MS = { completed: 4_000, warning: 10_000, failed: undefined };
let show: ((message: Message) => void) | undefined;

export function announce(text: string, state: Message['state'] = 'completed'): void {
  show?.({ text, state });
}

/** `action` is the label of the button that was pressed. */
export function announceFailure(action: string, error: unknown): void {
  const afterOutage = `The hub answers again. "${action}" was not confirmed, so check whether it is still needed.`;
  show?.({ text: messageOf(error), state: 'failed', afterOutage: isOutage(error) ? afterOutage : undefined });
}

/** `answeredAt` changes with each answer of the hub. */
export function Toast({ answeredAt }: { answeredAt: string | undefined }): VNode {
  const [message, setMessage] = useState<Message>();
  show = setMessage;
  useEffect(() => {
    const shownMs = message && SHOWN_MS[message.state];
    if (!shownMs) return;
    const timer = setTimeout(() => setMessage(undefined), shownMs);
    return () => clearTimeout(timer);
  }, [message]);
  useEffect(() => {
    setMessage((shown) => (shown?.afterOutage ? { text: shown.afterOutage, state: 'warning' } : shown));
  }, [answeredAt]);
  return (
    <div role="status">
      {message && (
        <div class="toast">
          <Mark state={message.state} />
          {message.text}
          <button type="button" onClick={() => setMessage(undefined)}>
            Dismiss
          </button>
        </div>
      )}
    </div>
  );
}
