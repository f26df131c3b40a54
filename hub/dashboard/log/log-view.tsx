import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Attempt } from '../../../shared/client/index.js';
import { shortId } from '../../../shared/client/short-id.js';
import { sleep, systemClock } from '../../../shared/src/clock.js';
import { LIMITS } from '../../../shared/src/limits.js';
import { messageOf } from '../../../shared/src/problem.js';
import { Download } from '../controls/action.js';
import { whileVisible } from '../live/feed.js';
import { useSession } from '../live/session.js';
import { LogBuffer } from './log-buffer.js';
import { Terminal } from './terminal.js';

const REDRAW_MS = 50;
/** Text that has already arrived would otherwise be read with no pause for the user's input. */
const LONGEST_STRETCH_MS = 20;

/** The hub keeps the first half of its limit whatever follows, and a character takes three bytes at most. */
const NEVER_CUT_CHARS = LIMITS.logBytes / 2 / 3;

interface LogState {
  buffer: LogBuffer;
  ended?: boolean;
  error?: string;
}

/** An attempt that was given up as lost goes on if its agent returns, and so does its log, which had ended. */
function useRevivals(finishedAt: string | null): number {
  const seen = useRef({ finishedAt, revivals: 0 }).current;
  if (seen.finishedAt !== null && seen.finishedAt !== finishedAt) seen.revivals++;
  seen.finishedAt = finishedAt;
  return seen.revivals;
}

/** When its tab comes back into view, an unfinished log is read again, passing over what is already shown. */
function useLog(taskId: string, { generation, finished_at }: Attempt): LogState {
  const revivals = useRevivals(finished_at);
  const { client } = useSession();
  const [state, setState] = useState<LogState>(() => ({ buffer: new LogBuffer() }));
  useEffect(() => {
    let ended = false;
    let buffer = new LogBuffer();
    let heldChars = 0;
    return whileVisible(async (signal) => {
      if (ended) return;
      if (heldChars > NEVER_CUT_CHARS) [buffer, heldChars] = [new LogBuffer(), 0];
      let readChars = 0;
      let redraw: ReturnType<typeof setTimeout> | undefined;
      const show = (outcome?: Partial<LogState>): void => {
        clearTimeout(redraw);
        redraw = undefined;
        if (!signal.aborted) setState({ buffer, ...outcome });
      };
      try {
        const options = { generation, follow: true, signal, outageMs: Number.POSITIVE_INFINITY };
        let pausedAt = performance.now();
        for await (const { stream, text } of client.logs(taskId, options)) {
          if (signal.aborted) return;
          const fresh = text.slice(heldChars - readChars);
          readChars += text.length;
          heldChars += fresh.length;
          if (fresh) buffer.append(stream, fresh);
          redraw ??= setTimeout(show, REDRAW_MS);
          if (performance.now() - pausedAt < LONGEST_STRETCH_MS) continue;
          await sleep(systemClock, 0);
          pausedAt = performance.now();
        }
        if (signal.aborted) return;
        ended = true;
        show({ ended });
      } catch (error) {
        show({ error: messageOf(error) });
      }
    });
  }, [client, taskId, generation, revivals]);
  return state;
}

export function LogView({ taskId, attempt }: { taskId: string; attempt: Attempt }): VNode {
  const { generation } = attempt;
  const { buffer, ended, error } = useLog(taskId, attempt);
  return (
    <Terminal
      buffer={buffer}
      isWhole={ended === true}
      placeholder={ended ? 'This attempt printed nothing.' : 'Waiting for output…'}
    >
      {!ended && <span>{error ? `The log broke off: ${error}` : 'Streaming…'}</span>}
      {buffer.trimmed && <span>The oldest lines are only in the download</span>}
      <Download
        name={`${shortId(taskId)}-${generation}.log`}
        load={(client) => client.logText(taskId, { generation })}
      />
    </Terminal>
  );
}
