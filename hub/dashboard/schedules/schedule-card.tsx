import type { VNode } from 'preact';
import type { Client, ScheduleRun, ScheduleSummary } from '../../../shared/client/index.js';
import { runRemarks, timeInZone } from '../../../shared/client/schedule-text.js';
import { shortId } from '../../../shared/client/short-id.js';
import { SCHEDULE_LABEL } from '../../../shared/src/schedule.js';
import { href, navigate, taskHref } from '../app/route.js';
import { Action, ActionButton } from '../controls/action.js';
import { words } from '../controls/format.js';
import { Facts, Notice, Panel } from '../controls/layout.js';
import { type State, Status } from '../controls/status.js';
import { Ago } from '../controls/time.js';
import type { ActingRole } from '../live/session.js';
import { openScheduleForm } from './schedule-form.js';

interface CardProps {
  schedule: ScheduleSummary;
  /** The page shows this one alone. */
  isAlone: boolean;
}

const STATUS_LOOKS: Record<ScheduleSummary['status'], State> = {
  active: 'online',
  paused: 'draining',
  stopped: 'critical',
};
const OUTCOME_LOOKS: Record<ScheduleRun['outcome'], State> = { ran: 'released', skipped: 'warning', refused: 'failed' };

function ScheduleActions({ schedule: { id, name, status, owner }, isAlone }: CardProps): VNode {
  const needs = owner.role as ActingRole;
  const remove = async ({ schedules }: Client): Promise<void> => {
    await schedules.remove(id);
    if (isAlone) navigate('#/schedules');
  };
  return (
    <>
      <Action label="Run now" needs={needs} run={({ schedules }) => schedules.run(id)} done={`${name} is submitted`} />
      {status === 'active' ? (
        <Action label="Pause" needs={needs} run={({ schedules }) => schedules.pause(id)} done={`${name} is paused`} />
      ) : (
        <Action
          label="Resume"
          needs={status === 'stopped' ? 'submit' : needs}
          confirm={status === 'stopped' ? `Take over ${name}? It will run as your token.` : undefined}
          run={({ schedules }) => schedules.resume(id)}
          done={`${name} is resumed`}
        />
      )}
      <ActionButton
        label="Change"
        needs={needs}
        onPress={async ({ schedules }) => openScheduleForm(await schedules.get(id))}
      />
      <Action
        label="Remove"
        needs={needs}
        confirm={`Remove ${name}? The tasks that it has submitted go on.`}
        run={remove}
        done={`${name} is removed`}
      />
    </>
  );
}

function RunRow({ run, timezone }: { run: ScheduleRun; timezone: string }): VNode {
  const { due_at, at, status, outcome, task_id, batch_id } = run;
  return (
    <li>
      <time dateTime={due_at ?? at}>{timeInZone(due_at ?? at, timezone)}</time>
      <Status state={status ?? OUTCOME_LOOKS[outcome]} label={words(status ?? outcome)} />
      <span>
        {status && task_id && <a href={taskHref(task_id)}>Task {shortId(task_id)}</a>}
        {status && batch_id && <a href={href('/tasks', { batch_id })}>Batch {shortId(batch_id)}</a>}{' '}
        <span class="muted">{runRemarks(run)}</span>
      </span>
    </li>
  );
}

export function ScheduleCard({ schedule, isAlone }: CardProps): VNode {
  const { id, name, status, reason, cron, timezone, overlap, owner, next_times, last_runs } = schedule;
  const [next] = next_times;
  const title = (
    <>
      {name} <Status state={STATUS_LOOKS[status]} label={words(status)} />
    </>
  );
  const facts = {
    Submits: <span class="clamp">{schedule.title}</span>,
    Cron: (
      <>
        <code>{cron}</code> <p>{timezone}</p>
      </>
    ),
    'Next run': next && <Ago time={next} units={2} />,
    'Next times': next && next_times.map((time) => <p key={time}>{timeInZone(time, timezone)}</p>),
    'Runs as': owner.name === owner.role ? owner.name : `${owner.name} (${owner.role})`,
    'While a run is unfinished': overlap ? 'The next starts anyway' : 'The next is skipped',
  };
  return (
    <div class="schedule">
      <Panel title={title} aside={<ScheduleActions schedule={schedule} isAlone={isAlone} />}>
        {reason && (
          <Notice state="critical" title={`It has stopped, since ${reason}`}>
            <p>Resume it to take it over.</p>
          </Notice>
        )}
        <Facts facts={facts} />
        <ol class="schedule-runs" aria-label="Last runs">
          {last_runs.map((run) => (
            <RunRow key={run.number} run={run} timezone={timezone} />
          ))}
        </ol>
        {last_runs.length === 0 ? (
          <p class="padded muted">It has not run yet.</p>
        ) : (
          <p class="padded actions">
            {!isAlone && <a href={href('/schedules', { name: id })}>More runs</a>}
            <a href={href('/tasks', { label: `${SCHEDULE_LABEL}=${name}` })}>Its tasks</a>
          </p>
        )}
      </Panel>
    </div>
  );
}
