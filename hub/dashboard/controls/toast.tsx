import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { Mark } from './status.js';

interface Message {
  text: string;
  failed: boolean;
}

const SHOWN_MS = 4_000;
let show: ((message: Message) => void) | undefined;

export function announce(text: string, failed: boolean = false): void {
  show?.({ text, failed });
}

/** A failure stays until it is dismissed. */
export function Toast(): VNode {
  const [message, setMessage] = useState<Message>();
  show = setMessage;
  useEffect(() => {
    if (!message || message.failed) return;
    const timer = setTimeout(() => setMessage(undefined), SHOWN_MS);
    return () => clearTimeout(timer);
  }, [message]);
  return (
    <div role="status">
      {message && (
        <div class="toast">
          <Mark state={message.failed ? 'failed' : 'completed'} />
          {message.text}
          <button type="button" onClick={() => setMessage(undefined)}>
            Dismiss
          </button>
        </div>
      )}
    </div>
  );
}
