import { useLayoutEffect } from 'preact/hooks';
import { navigate } from './route.js';

export const SHORTCUTS = [
  ['g o', 'Overview'],
  ['g r', 'Review'],
  ['g d', 'Dead letters'],
  ['g t', 'Tasks'],
  ['g a', 'Sidecars'],
  ['/', 'Search tasks, sidecars or the log'],
  ['j k', 'Next and previous task in a list'],
  ['?', 'This list'],
] as const;

export const REVIEW_SHORTCUTS = [
  ['a', 'Accept'],
  ['l', 'Land, or open a pull request'],
  ['r', 'Reject, with an optional note'],
  ['c', 'Ask for changes, bring up to date, or answer a question'],
  ['t', 'Retry'],
  ['s', 'Whole diff or last step'],
  ['n p', 'Next and previous line of the diff'],
  ['N P', 'Next and previous file'],
  ['Enter', 'Comment on the line, or fold the file'],
  ['o', "Open the task's own page"],
] as const;

const DESTINATIONS: Record<string, string> = {
  o: '#/',
  r: '#/review',
  d: '#/dead-letters',
  t: '#/tasks',
  a: '#/agents',
};

/** What each key does. Holding a key down is one press, unless it `repeats`. */
export type Keys = Record<string, { run(): unknown; repeats?: boolean } | undefined>;

const keysOfViews = new Set<Keys>();

/** Keys that work while a component is on the page, in place of the page's own. */
export function useKeys(keys: Keys): void {
  useLayoutEffect(() => {
    keysOfViews.add(keys);
    return () => void keysOfViews.delete(keys);
  }, [keys]);
}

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

const KEYS_OF_PAGE: Keys = {
  '/': { run: focusSearch },
  j: { run: () => focusRow(1), repeats: true },
  k: { run: () => focusRow(-1), repeats: true },
  '?': { run: () => document.getElementById('shortcuts')?.togglePopover() },
};

function bindingOf(key: string, previous: string): Keys[string] {
  const destination = DESTINATIONS[key];
  if (previous === 'g' && destination) return { run: () => navigate(destination) };
  // The list of shortcuts covers the view, and someone who reads it may try a key.
  const ofViews = document.querySelector(':popover-open') ? [] : keysOfViews;
  return [...ofViews, KEYS_OF_PAGE].find((keys) => keys[key])?.[key];
}

export function listenForShortcuts(): () => void {
  let previous = '';
  let held: string | undefined;
  const onKey = (event: KeyboardEvent): void => {
    // A key that opens a field must not go on to type in it.
    if (event.repeat && event.key === held) {
      event.preventDefault();
      return;
    }
    held = undefined;
    const target = event.target instanceof Element ? event.target : undefined;
    // A way out of a filter, so that the keys work again. Enter opens a menu, and Escape empties a search.
    const exit = target?.matches('select') ? 'Escape' : 'Enter';
    if (event.key === exit && target?.closest('.filters')) target.closest('main')?.focus();
    if (target?.closest('input, textarea, select, dialog') || event.ctrlKey || event.metaKey || event.altKey) return;
    const binding = bindingOf(event.key, previous);
    previous = event.key;
    if (!binding) return;
    event.preventDefault();
    if (!binding.repeats) held = event.key;
    if (binding.repeats || !event.repeat) binding.run();
  };
  addEventListener('keydown', onKey);
  return () => removeEventListener('keydown', onKey);
}
