import type { VNode } from 'preact';
import type { Dashboard } from '../../../shared/client/index.js';
import { Action } from '../controls/action.js';
import { plural } from '../controls/format.js';
import { PageHead } from '../controls/layout.js';
import { Mark } from '../controls/status.js';
import { SubmitLink } from '../tasks/submit-view.js';
import { Activity } from './activity.js';
import { ConcernList, concernsOf, thingsNeedingYou } from './concerns.js';
import { Counts } from './counts.js';
import { Fleet } from './fleet.js';
import { Inbox } from './inbox.js';
import { RecentOutcomesPanel } from './outcomes.js';
import { RecentWork } from './recent-work.js';

export function OverviewView({ status, window, stale }: { status: Dashboard; window: string; stale: boolean }): VNode {
  const concerns = concernsOf(status);
  const things = thingsNeedingYou(status);
  const gravest = concerns[0]?.severity ?? 'warning';
  const title = (
    <>
      <Mark state={things > 0 ? gravest : 'completed'} />
      {things > 0 ? `${plural(things, 'thing needs', 'things need')} you` : 'Nothing needs you'}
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
        <a class="button" href="#/review">
          Review work
        </a>
        <SubmitLink />
      </PageHead>
      <ConcernList concerns={concerns} />
      {status.attention.tasks > 0 && <Inbox total={status.attention.tasks} />}
      <Counts status={status} />
      <div class={stale ? 'stale' : ''}>
        <Activity recent={status.recent} window={window} />
      </div>
      <RecentOutcomesPanel outcomes={status.outcomes} />
      <div class="pair">
        <RecentWork oldestWaiting={status.oldest_waiting} readySince={status.oldest_waiting_since} />
        <Fleet agents={status.agents} />
      </div>
    </>
  );
}
