type Key = 'token' | 'theme' | 'drafts';

/** Several hubs may share an origin behind a proxy, each under its own path. */
function storageKey(key: Key): string {
  return `muster:${location.pathname}:${key}`;
}

export function recall(key: Key): string | undefined {
  try {
    return localStorage.getItem(storageKey(key)) ?? undefined;
  } catch {
    return undefined;
  }
}

export function remember(key: Key, value: string | undefined): void {
  try {
    if (value === undefined) localStorage.removeItem(storageKey(key));
    else localStorage.setItem(storageKey(key), value);
  } catch {
    // A browser that forbids storage still works until the page is reloaded.
  }
}
