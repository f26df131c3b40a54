import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { sleep, systemClock } from '../../../shared/src/clock.js';
import { messageOf } from '../../../shared/src/problem.js';
import { Download } from '../controls/action.js';
import { shortId } from '../controls/format.js';
import { whileVisible } from '../live/feed.js';
import { useSession } from '../live/session.js';
import { LogBuffer } from './log-buffer.js';
import { Terminal } from './terminal.js';

const REDRAW_MS = 50;
/** Text that has already arrived would otherwise be read with no pause for the user's input. */
const LONGEST_STRETCH_MS = 20;

interface LogState {
  buffer: LogBuffer;
  ended?: boolean;
  error?: string;
}

/** An unfinished log is read again from its start when its tab comes back into view. */
function useLog(taskId: string, generation: number): LogState {
  const { client } = useSession();
  const [state, setState] = useState<LogState>(() => ({ buffer: new LogBuffer() }));
  useEffect(() => {
    let ended = false;
    return whileVisible(async (signal) => {
      if (ended) return;
      const buffer = new LogBuffer();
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
          buffer.append(stream, text);
          redraw ??= setTimeout(show, REDRAW_MS);
          if (performance.now() - pausedAt < LONGEST_STRETCH_MS) continue;
          await sleep(systemClock, 0);
          pausedAt = performance.now();
        }
        ended = true;
        show({ ended });
      } catch (error) {
        show({ error: messageOf(error) });
      }
    });
  }, [client, taskId, generation]);
  return state;
}

export function LogView({ taskId, generation }: { taskId: string; generation: number }): VNode {
  const { buffer, ended, error } = useLog(taskId, generation);
  return (
    <Terminal buffer={buffer} placeholder={ended ? 'This attempt printed nothing.' : 'Waiting for output…'}>
      {!ended && <span>{error ? `The log broke off: ${error}` : 'Streaming…'}</span>}
      {buffer.trimmed && <span>The oldest lines are only in the download</span>}
      <Download
        name={`${shortId(taskId)}-${generation}.log`}
        load={(client) => client.logText(taskId, { generation })}
      />
    </Terminal>
  );
}
