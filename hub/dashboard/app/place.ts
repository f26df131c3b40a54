// A view loads after its address has changed, which is too late for the browser's own way of going back to a place.
import type { RefObject } from 'preact';
import { useEffect, useLayoutEffect, useRef } from 'preact/hooks';
import { href, type Route } from './route.js';

const TASK_PATH = '/tasks/';

/** Where the user was on opening a task. */
interface Place {
  path: string;
  address: string;
  scrollY: number;
  link: string;
  linkTop: number;
}

let origin: Place | undefined;

/** The view, with its filters and page, from which a task was last opened. */
export function lastList(): Pick<Place, 'path' | 'address'> {
  return origin ?? { path: '/tasks', address: '#/tasks' };
}

function returnTo(main: HTMLElement, { link, linkTop, scrollY }: Place): void {
  const target = [...main.querySelectorAll('a')].find(({ hash }) => hash === link);
  if (!target) scrollTo(0, scrollY);
  else scrollBy(0, target.getBoundingClientRect().top - linkTop);
  target?.focus({ preventScroll: true });
}

function whenLoaded(main: HTMLElement, act: () => void): () => void {
  const check = (): void => {
    if (main.querySelector('.loading')) return;
    changes.disconnect();
    act();
  };
  const changes = new MutationObserver(check);
  changes.observe(main, { childList: true, subtree: true });
  check();
  return () => changes.disconnect();
}

/** Starts each view at its top, except a list that the user comes back to from a task. */
export function usePlace(main: RefObject<HTMLElement | null>, { path, params }: Route): void {
  const address = href(path, params);
  const wasOnTask = useRef(false);

  useEffect(() => {
    history.scrollRestoration = 'manual';
    if (path.startsWith(TASK_PATH)) return;
    const onClick = ({ target }: Event): void => {
      const link = target instanceof Element ? target.closest('a') : null;
      if (!link?.hash.startsWith(`#${TASK_PATH}`)) return;
      origin = { path, address, scrollY, link: link.hash, linkTop: link.getBoundingClientRect().top };
    };
    addEventListener('click', onClick);
    return () => removeEventListener('click', onClick);
  }, [path, address]);

  useLayoutEffect(() => {
    const view = main.current as HTMLElement;
    const place = wasOnTask.current && origin?.address === address ? origin : undefined;
    wasOnTask.current = path.startsWith(TASK_PATH);
    view.focus({ preventScroll: true });
    scrollTo(0, 0);
    return place && whenLoaded(view, () => returnTo(view, place));
  }, [path, params.cursor]);
}
