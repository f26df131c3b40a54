import { navigate } from './route.js';

export const SHORTCUTS = [
  ['g o', 'Overview'],
  ['g t', 'Tasks'],
  ['g d', 'Dead letters'],
  ['g a', 'Sidecars'],
  ['/', 'Search tasks, sidecars or the log'],
  ['j k', 'Next and previous task in a list'],
  ['?', 'This list'],
] as const;

const DESTINATIONS: Record<string, string> = { o: '#/', t: '#/tasks', d: '#/dead-letters', a: '#/agents' };

function focusRow(step: 1 | -1): void {
  const links = [...document.querySelectorAll<HTMLElement>('a.row-link')];
  const next = links.indexOf(document.activeElement as HTMLElement) + step;
  links[Math.max(0, next)]?.focus();
}

function focusSearch(): void {
  const search = (): HTMLElement | null => document.querySelector('input[type=search]');
  if (!search()) {
    navigate('#/tasks');
    addEventListener('hashchange', () => requestAnimationFrame(() => search()?.focus()), { once: true });
  }
  search()?.focus();
}

export function listenForShortcuts(): () => void {
  let previous = '';
  const onKey = (event: KeyboardEvent): void => {
    const typing = event.target instanceof Element && event.target.closest('input, textarea, select, dialog');
    if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
    const destination = previous === 'g' ? DESTINATIONS[event.key] : undefined;
    previous = event.key;
    if (destination) navigate(destination);
    else if (event.key === '/') focusSearch();
    else if (event.key === 'j') focusRow(1);
    else if (event.key === 'k') focusRow(-1);
    else if (event.key === '?') document.getElementById('shortcuts')?.togglePopover();
    else return;
    event.preventDefault();
  };
  addEventListener('keydown', onKey);
  return () => removeEventListener('keydown', onKey);
}
