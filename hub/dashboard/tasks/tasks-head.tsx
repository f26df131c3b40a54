import type { VNode } from 'preact';
import { href } from '../app/route.js';
import { PageHead } from '../controls/layout.js';
import { SubmitLink } from './submit-view.js';

/** The list and the ranked search are two ways to look at the tasks, and the words go along from one to the other. */
export function TasksHead({ q, isRanked }: { q: string | undefined; isRanked: boolean }): VNode {
  return (
    <PageHead title="Tasks">
      <nav class="segments" aria-label="Order">
        <a href={href('/tasks', { q })} aria-current={!isRanked}>
          By age
        </a>
        <a href={href('/search', { q })} aria-current={isRanked}>
          Best match
        </a>
      </nav>
      <SubmitLink />
    </PageHead>
  );
}
