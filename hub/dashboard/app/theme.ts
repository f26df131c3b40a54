import { recall, remember } from './storage.js';

const CHANGED = 'themechange';
const prefersDark = matchMedia('(prefers-color-scheme: dark)');

function systemTheme(): string {
  return prefersDark.matches ? 'dark' : 'light';
}

function apply(theme: string): void {
  document.documentElement.dataset.theme = theme;
  dispatchEvent(new Event(CHANGED));
}

export function startTheme(): void {
  const follow = (): void => apply(recall('theme') ?? systemTheme());
  follow();
  prefersDark.addEventListener('change', follow);
}

/** Choosing the theme that the system has goes back to following the system. */
export function switchTheme(): void {
  const theme = document.documentElement.dataset.theme === 'dark' ? 'light' : 'dark';
  remember('theme', theme === systemTheme() ? undefined : theme);
  apply(theme);
}

export function onThemeChange(listener: () => void): () => void {
  addEventListener(CHANGED, listener);
  return () => removeEventListener(CHANGED, listener);
}
