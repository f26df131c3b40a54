import type { VNode } from 'preact';
import type { Dashboard } from '../../../shared/client/index.js';
import { count, dateTime } from '../controls/format.js';
import { Tag } from '../controls/status.js';
import { useSession } from '../live/session.js';
import { thingsNeedingYou } from '../overview/concerns.js';
import { REVIEW_SHORTCUTS, SHORTCUTS } from './shortcuts.js';
import { switchTheme } from './theme.js';

const SECTIONS: Record<string, string> = {
  '/': 'Overview',
  '/review': 'Review',
  '/tasks': 'Tasks',
  '/schedules': 'Schedules',
  '/agents': 'Sidecars',
};
export const TITLES: Record<string, string> = {
  ...SECTIONS,
  '/submit': 'Submit a task',
  '/search': 'Search',
  '/dead-letters': 'Dead letters',
};
const SECTION_OF: Record<string, string> = { '/submit': '/tasks', '/search': '/tasks', '/dead-letters': '/review' };

export function Brand(): VNode {
  return (
    <a class="brand" href="#/">
      <img src="dashboard/assets/icon.svg" alt="" width="22" height="22" />
      Muster
    </a>
  );
}

function ShortcutGroup({ title, keys }: { title: string; keys: readonly (readonly [string, string])[] }): VNode {
  return (
    <>
      <h2>{title}</h2>
      {keys.map(([key, meaning]) => (
        <p key={key} class="shortcut">
          <span>
            <kbd>{key}</kbd>
          </span>
          {meaning}
        </p>
      ))}
    </>
  );
}

function ShortcutList({ isReviewing }: { isReviewing: boolean }): VNode {
  return (
    <div id="shortcuts" popover="auto">
      <div class="stack">
        <ShortcutGroup title="Keyboard shortcuts" keys={SHORTCUTS} />
        {isReviewing && <ShortcutGroup title="In the review" keys={REVIEW_SHORTCUTS} />}
      </div>
    </div>
  );
}

export function TopBar({ path, status, lost }: { path: string; status?: Dashboard; lost: boolean }): VNode {
  const { identity, signOut } = useSession();
  const section = SECTION_OF[path] ?? `/${path.split('/')[1]}`;
  const things = status ? thingsNeedingYou(status) : 0;
  return (
    <header class="top">
      <div class="top-row">
        <Brand />
        <nav class="tabs" aria-label="Views">
          {Object.entries(SECTIONS).map(([target, name]) => (
            <a key={target} href={`#${target}`} aria-current={target === section}>
              {name}
              {target === '/' && things > 0 && <Tag tone="bad">{count(things)}</Tag>}
            </a>
          ))}
        </nav>
        <div class="actions">
          <span class={`link-state ${lost ? 'bad' : 'good'}`}>{lost ? 'Offline' : 'Live'}</span>
          <span
            class="who clip"
            title={identity.expires_at ? `This token expires on ${dateTime(identity.expires_at)}` : undefined}
          >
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
      <ShortcutList isReviewing={section === '/review'} />
    </header>
  );
}
