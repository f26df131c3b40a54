import type { VNode } from 'preact';
import { useCallback, useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { messageOf } from '../../../shared/src/problem.js';
import { announce } from '../controls/toast.js';
import { isOutage, isRefusedToken, openSession, refusalText, type Session, SessionContext } from '../live/session.js';
import { takeTokenFromAddress } from './route.js';
import { Shell } from './shell.js';
import { SignIn } from './sign-in.js';
import { recall, remember } from './storage.js';

interface Entry {
  session?: Session;
  problem?: string;
  refused?: boolean;
  /** A token to try again once the hub is back. */
  waiting?: string;
  /** Why the page is not signed in with the token that was offered last. */
  notice?: string;
}

const RETRY_MS = 3_000;

export function App(): VNode | null {
  const [entry, setEntry] = useState<Entry>();
  const tries = useRef(0);
  /** Known here too, since a browser may forbid storage. */
  const tokenInUse = useRef<string | undefined>(undefined);

  const signIn = useCallback(async (token: string, notice?: string): Promise<void> => {
    const thisTry = ++tries.current;
    const signOut = (problem?: string): void => {
      // That this tab's token is refused says nothing of one that another tab has stored since.
      if (problem === undefined || token === recall('token')) remember('token', undefined);
      // Drafts quote code, so they leave the browser with the user who signs out.
      if (problem === undefined) remember('drafts', undefined);
      tokenInUse.current = undefined;
      setEntry({ problem });
    };
    const next = await openSession(token, signOut).then(
      (session): Entry => ({ session, notice }),
      (error): Entry => {
        if (isOutage(error)) return { waiting: token, problem: 'The hub does not answer. Trying again…' };
        if (isRefusedToken(error))
          return { refused: true, problem: refusalText(error, 'The hub does not accept that token.') };
        return { problem: messageOf(error) };
      },
    );
    if (thisTry !== tries.current) return;
    if (next.session) {
      remember('token', token);
      tokenInUse.current = token;
    } else if (!next.waiting) {
      // A bad link signs nobody out.
      const earlier = tokenInUse.current ?? recall('token');
      if (earlier && earlier !== token && notice === undefined) return signIn(earlier, next.problem);
      if (next.refused && token === recall('token')) remember('token', undefined);
      tokenInUse.current = undefined;
    }
    setEntry(next);
  }, []);

  useLayoutEffect(() => {
    const token = takeTokenFromAddress() ?? recall('token');
    if (token) void signIn(token);
    else setEntry({});
    // A sign-in link that is opened in this tab changes only the hash.
    const onAddress = (): void => {
      const linked = takeTokenFromAddress();
      if (linked) void signIn(linked);
    };
    const onChangeInOtherTab = (): void => {
      const stored = recall('token');
      if (stored === undefined) {
        tokenInUse.current = undefined;
        setEntry({});
      } else if (tokenInUse.current === undefined) void signIn(stored);
    };
    addEventListener('hashchange', onAddress);
    addEventListener('storage', onChangeInOtherTab);
    return () => {
      removeEventListener('hashchange', onAddress);
      removeEventListener('storage', onChangeInOtherTab);
    };
  }, [signIn]);

  useEffect(() => {
    const token = entry?.waiting;
    if (!token) return entry?.session?.feed.start();
    const timer = setTimeout(() => signIn(token), RETRY_MS);
    return () => clearTimeout(timer);
  }, [entry, signIn]);

  useEffect(() => {
    if (entry?.notice)
      announce(`${entry.notice} You are still signed in as ${entry.session?.identity.name}.`, 'warning');
  }, [entry]);

  if (!entry) return null;
  if (!entry.session) return <SignIn problem={entry.problem} onToken={signIn} />;
  return (
    <SessionContext.Provider value={entry.session}>
      <Shell />
    </SessionContext.Provider>
  );
}
