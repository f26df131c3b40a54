import type { VNode } from 'preact';
import type { HubEvent } from '../../../shared/client/index.js';
import { dateTime, dollars, words } from '../controls/format.js';
import { Pending } from '../controls/layout.js';
import { mayConcern } from '../live/feed.js';
import { useQuery } from '../live/query.js';

const MOST_EVENTS = 5_000;

function detailOf(event: HubEvent): string {
  const { type, generation, runner, agent, iteration, reason, action, failure, retry_budget_reset } = event;
  return [
    generation && `attempt ${generation}`,
    [runner, agent].filter(Boolean).join(' on '),
    iteration && `iteration ${iteration}`,
    action,
    event.commit && `${event.commit} on ${event.branch}`,
    type === 'reviewed' && [`${event.verdict} by ${event.by}`, event.note].filter(Boolean).join(': '),
    type === 'cost_corrected' &&
      [`to ${dollars(event.usd ?? 0)} by ${event.by}`, event.note].filter(Boolean).join(': '),
    type === 'asked' && `question ${event.message_id}`,
    type === 'told' && `message ${event.message_id} from ${event.by}`,
    type === 'unanswered' && 'the time was up, so it goes on by its own judgement',
    reason !== failure?.code && reason,
    // On an iteration the flag renews only its one retry in place, not the task's retries.
    type === 'requeued' && retry_budget_reset && 'retries restored',
    failure && `${failure.code}: ${failure.message}`,
  ]
    .filter(Boolean)
    .join(' · ');
}

export function EventsTab({ taskId }: { taskId: string }): VNode {
  const { data, error } = useQuery(
    taskId,
    (client) => client.taskEvents(taskId).all(MOST_EVENTS),
    (hint) => hint === 'tick' || mayConcern(hint, taskId),
  );
  if (!data) return <Pending error={error} />;
  return (
    <div class="panel">
      <table>
        <thead>
          <tr>
            <th class="long">Time</th>
            <th>Event</th>
          </tr>
        </thead>
        <tbody>
          {data.map((event) => (
            <tr key={event.id}>
              <td class="muted" title={event.at}>
                {dateTime(event.at)}
              </td>
              <td>
                <p class="clamp">
                  <b>{words(event.type)}</b> <span class="muted">{detailOf(event)}</span>
                </p>
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
