import type { VNode } from 'preact';
import type { Client, ScheduleSummary } from '../../../shared/client/index.js';
import { SCHEDULE_LIMITS } from '../../../shared/src/schedule.js';
import type { Params } from '../app/route.js';
import { ActionButton } from '../controls/action.js';
import { Empty, InSteps, PageHead, Pending } from '../controls/layout.js';
import { useQuery } from '../live/query.js';
import { ScheduleCard } from './schedule-card.js';
import { openScheduleForm } from './schedule-form.js';

async function loadOne({ schedules }: Client, name: string): Promise<ScheduleSummary[]> {
  const [schedule, last_runs] = await Promise.all([
    schedules.get(name),
    schedules.runs(name).all(SCHEDULE_LIMITS.runsKept),
  ]);
  return [{ ...schedule, last_runs }];
}

/** With `name`, one schedule and all of its runs. */
export function SchedulesView({ params: { name } }: { params: Params }): VNode {
  const { data, error, stale } = useQuery(name ?? '', (client) =>
    name ? loadOne(client, name) : client.schedules.list().all(),
  );
  const schedules = stale ? undefined : data?.toSorted((a, b) => a.name.localeCompare(b.name));
  return (
    <>
      <PageHead title="Schedules">
        {name && <a href="#/schedules">Show them all</a>}
        <ActionButton label="New schedule" needs="submit" onPress={() => openScheduleForm()} />
      </PageHead>
      {!schedules && <Pending error={error} />}
      {schedules?.length === 0 && (
        <div class="panel">
          <Empty title="There are no schedules">
            <p>
              A schedule submits a task or a batch at set times. Make one here, or with <code>muster schedule add</code>
              .
            </p>
          </Empty>
        </div>
      )}
      <InSteps items={schedules ?? []} step={25} noun="schedules">
        {(shown) => shown.map((schedule) => <ScheduleCard key={schedule.id} schedule={schedule} isAlone={!!name} />)}
      </InSteps>
    </>
  );
}
