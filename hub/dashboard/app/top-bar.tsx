import type { VNode } from 'preact';
import type { Dashboard } from '../../../shared/client/index.js';
import { count } from '../controls/format.js';
import { Tag } from '../controls/status.js';
import { useSession } from '../live/session.js';
import { thingsNeedingYou } from '../overview/concerns.js';
import { SHORTCUTS } from './shortcuts.js';
import { switchTheme } from './theme.js';

export const SECTIONS: Record<string, string> = {
  '/': 'Overview',
  '/tasks': 'Tasks',
  '/dead-letters': 'Dead letters',
  '/agents': 'Sidecars',
};

export function Brand(): VNode {
  return (
    <a class="brand" href="#/">
      <img src="dashboard/assets/icon.svg" alt="" width="22" height="22" />
      Muster
    </a>
  );
}

function ShortcutList(): VNode {
  return (
    <div id="shortcuts" popover="auto">
      <div class="stack">
        <h2>Keyboard shortcuts</h2>
        {SHORTCUTS.map(([keys, meaning]) => (
          <p key={keys} class="shortcut">
            <span>
              <kbd>{keys}</kbd>
            </span>
            {meaning}
          </p>
        ))}
      </div>
    </div>
  );
}

export function TopBar({ path, status, lost }: { path: string; status?: Dashboard; lost: boolean }): VNode {
  const { identity, signOut } = useSession();
  const section = path === '/submit' ? '/tasks' : `/${path.split('/')[1]}`;
  const badges: Record<string, number | undefined> = {
    '/': status && thingsNeedingYou(status),
    '/dead-letters': status?.open_dead_letters,
  };
  return (
    <header class="top">
      <div class="top-row">
        <Brand />
        <nav class="tabs" aria-label="Views">
          {Object.entries(SECTIONS).map(([target, name]) => (
            <a key={target} href={`#${target}`} aria-current={target === section}>
              {name}
              {badges[target] ? <Tag tone="bad">{count(badges[target])}</Tag> : null}
            </a>
          ))}
        </nav>
        <div class="actions">
          <span class={`link-state ${lost ? 'bad' : 'good'}`}>{lost ? 'Offline' : 'Live'}</span>
          <span class="who clip">
            {identity.name === identity.role ? identity.name : `${identity.name} (${identity.role})`}
          </span>
          <button type="button" class="keys" popovertarget="shortcuts" aria-label="Keyboard shortcuts">
            ?
          </button>
          <button type="button" onClick={switchTheme} aria-label="Switch theme" title="Switch theme">
            <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
              <circle cx="8" cy="8" r="6" />
              <path d="M8 2a6 6 0 0 1 0 12z" fill="currentColor" />
            </svg>
          </button>
          <button type="button" onClick={() => signOut()}>
            Sign out
          </button>
        </div>
      </div>
      <ShortcutList />
    </header>
  );
}
