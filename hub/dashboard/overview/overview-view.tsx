import type { VNode } from 'preact';
import type { Dashboard } from '../../../shared/client/index.js';
import { Action } from '../controls/action.js';
import { plural } from '../controls/format.js';
import { PageHead } from '../controls/layout.js';
import { Mark } from '../controls/status.js';
import { SubmitLink } from '../tasks/submit-view.js';
import { Activity } from './activity.js';
import { ConcernList, concernsOf, Unsuccessful } from './concerns.js';
import { Counts } from './counts.js';
import { Fleet } from './fleet.js';
import { RecentWork } from './recent-work.js';

export function OverviewView({ status, window, stale }: { status: Dashboard; window: string; stale: boolean }): VNode {
  const concerns = concernsOf(status);
  const { failed, partial_pass } = status.counts;
  const calm = failed + partial_pass > 0 ? 'No open issues' : 'Nothing needs you';
  const title = (
    <>
      <Mark state={concerns[0]?.severity ?? 'completed'} />
      {concerns.length > 0 ? `${plural(concerns.length, 'thing needs', 'things need')} you` : calm}
    </>
  );
  return (
    <>
      <PageHead title={title}>
        {status.paused ? (
          <Action label="Resume queue" needs="admin" run={(client) => client.resumeQueue()} done="The queue goes on" />
        ) : (
          <Action label="Pause queue" needs="admin" run={(client) => client.pauseQueue()} done="The queue is paused" />
        )}
        <SubmitLink />
      </PageHead>
      <ConcernList concerns={concerns} />
      <Unsuccessful counts={status.counts} />
      <Counts status={status} />
      <div class={stale ? 'stale' : ''}>
        <Activity recent={status.recent} window={window} />
      </div>
      <div class="pair">
        <RecentWork oldestWaiting={status.oldest_waiting} />
        <Fleet agents={status.agents} />
      </div>
    </>
  );
}
