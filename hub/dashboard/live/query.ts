import { createContext } from 'preact';
import { useContext, useEffect, useRef, useState } from 'preact/hooks';
import type { Client } from '../../../shared/client/index.js';
import { messageOf } from '../../../shared/src/problem.js';
import type { Hint } from './feed.js';
import { isOutage, isRefusedToken, refusalText, useSession } from './session.js';

export interface Query<Data> {
  /** The last answer, which is kept through an outage. */
  data?: Data;
  error?: string;
  /** `data` answers an earlier key. */
  stale: boolean;
}

/** Counts the queries that show an old answer because the last request failed, so that the page can say so. */
export const OutdatedContext = createContext<(change: 1 | -1) => void>(() => {});

const LEAST_GAP_MS = 1_000;
const LONGEST_GAP_MS = 10_000;
/** A slow answer lengthens the gap, so that the page adds little to a busy hub's load. */
const GAP_PER_ANSWER_TIME = 4;

/**
 * Loads when `key` changes, and again on each hint that `matters`: one request at a time, and at most one a second
 * unless the user acted.
 */
export function useQuery<Data>(
  key: string,
  load: (client: Client) => Promise<Data>,
  matters: (hint: Hint, data: Data) => boolean = () => true,
): Query<Data> {
  const { client, feed, signOut } = useSession();
  const [answer, setAnswer] = useState<{ key: string; data?: Data; error?: string }>({ key });
  const latest = useRef({ load, matters, answer });
  latest.current = { load, matters, answer };

  useEffect(() => {
    let closed = false;
    let loading = false;
    let wanted = false;
    let gap: ReturnType<typeof setTimeout> | undefined;

    const run = async (): Promise<void> => {
      clearTimeout(gap);
      loading = true;
      wanted = false;
      const askedAt = performance.now();
      try {
        const data = await latest.current.load(client);
        if (!closed) setAnswer({ key, data });
      } catch (error) {
        if (closed) return;
        if (isRefusedToken(error)) signOut(refusalText(error, 'The hub no longer accepts this token.'));
        const keep = isOutage(error) && latest.current.answer.key === key;
        setAnswer({ key, data: keep ? latest.current.answer.data : undefined, error: messageOf(error) });
      }
      loading = false;
      if (closed) return;
      const gapMs = Math.max(LEAST_GAP_MS, (performance.now() - askedAt) * GAP_PER_ANSWER_TIME);
      gap = setTimeout(
        () => {
          gap = undefined;
          if (wanted) void run();
        },
        Math.min(gapMs, LONGEST_GAP_MS),
      );
    };

    void run();
    const unsubscribe = feed.subscribe((hint) => {
      const { data, error } = latest.current.answer;
      if (data !== undefined && !error && !latest.current.matters(hint, data)) return;
      wanted = true;
      const urgent = hint === 'action' || (hint === 'missed' && error !== undefined);
      if (!loading && (gap === undefined || urgent)) void run();
    });
    return () => {
      closed = true;
      clearTimeout(gap);
      unsubscribe();
    };
  }, [key, client, feed, signOut]);

  const outdated = answer.key === key && answer.data !== undefined && answer.error !== undefined;
  const countOutdated = useContext(OutdatedContext);
  useEffect(() => {
    if (!outdated) return;
    countOutdated(1);
    return () => countOutdated(-1);
  }, [outdated, countOutdated]);

  return { data: answer.data, error: answer.key === key ? answer.error : undefined, stale: answer.key !== key };
}

/** For answers that never change, such as an artifact. */
export function never(): boolean {
  return false;
}
