import { useEffect, useState } from 'preact/hooks';

export type Params = Record<string, string | undefined>;

export interface Route {
  path: string;
  params: Params;
}

function currentRoute(): Route {
  const address = location.hash.slice(1);
  const [, path = '/', query] = /^(\/[^?]*)?\??(.*)$/s.exec(address) ?? [];
  return { path, params: Object.fromEntries(new URLSearchParams(query)) };
}

export function href(path: string, params: Params = {}): string {
  const query = new URLSearchParams(Object.entries(params).filter((entry): entry is [string, string] => !!entry[1]));
  return `#${path}${query.size > 0 ? `?${query}` : ''}`;
}

export function taskHref(id: string, params?: Params): string {
  return href(`/tasks/${id}`, params);
}

export function navigate(address: string): void {
  location.hash = address;
}

/** Leaves no entry in the history, for changes as small as a key press. */
export function replaceAddress(address: string): void {
  history.replaceState(null, '', address);
  dispatchEvent(new HashChangeEvent('hashchange'));
}

/** For a link within one view, so that Back leaves the view. */
export function followInPlace(event: MouseEvent): void {
  if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  const { hash } = event.currentTarget as HTMLAnchorElement;
  // Some parts of a task's page are shown in the review too, and from there the same link leaves the view.
  if (hash.split('?')[0] !== href(currentRoute().path)) return;
  event.preventDefault();
  replaceAddress(hash);
}

/** Takes a sign-in link's token out of the address bar and the tab's history. */
export function takeTokenFromAddress(): string | undefined {
  const { path, params } = currentRoute();
  const { token, ...rest } = params;
  if (token !== undefined) history.replaceState(null, '', href(path, rest));
  return token?.trim() || undefined;
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const update = (): void => setRoute(currentRoute());
    update();
    addEventListener('hashchange', update);
    return () => removeEventListener('hashchange', update);
  }, []);
  return route;
}
