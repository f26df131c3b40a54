import type { Schedule, ScheduleRun, ScheduleSummary } from '../../../shared/client/index.js';
import { runRemarks, timeInZone } from '../../../shared/client/schedule-text.js';
import { SCHEDULE_LABEL } from '../../../shared/src/schedule.js';
import { facts, section, table } from '../output/table.js';
import type { Style } from '../output/terminal.js';
import { safeLines } from '../output/text.js';
import { ago, shortId } from './values.js';

const STATUS_STYLES: Record<ScheduleSummary['status'], Style> = { active: 'green', paused: 'yellow', stopped: 'red' };
const OUTCOME_STYLES: Record<string, Style> = {
  completed: 'green',
  skipped: 'yellow',
  partial_pass: 'yellow',
  refused: 'red',
  failed: 'red',
  dead_letter: 'red',
};

const outcomeOf = ({ status, outcome }: ScheduleRun): string => status ?? outcome;

export function scheduleTable(schedules: ScheduleSummary[]): string[] {
  return table(schedules, [
    { title: 'NAME', text: ({ name }) => name },
    { title: 'STATUS', text: ({ status }) => status, style: ({ status }) => STATUS_STYLES[status] },
    { title: 'CRON', text: ({ cron }) => cron },
    { title: 'NEXT', text: ({ next_times: [next], timezone }) => next && timeInZone(next, timezone) },
    {
      title: 'LAST RUN',
      text: ({ last_runs: [last] }) => last && `${outcomeOf(last)}, ${ago(last.at)}`,
      style: ({ last_runs: [last] }) => last && OUTCOME_STYLES[outcomeOf(last)],
    },
    { title: 'SUBMITS', text: ({ title }) => title, maxWidth: 60 },
  ]);
}

export function scheduleFacts(schedule: ScheduleSummary): string[] {
  const { name, status, reason, cron, timezone, overlap, owner, title, next_times } = schedule;
  return facts([
    ['Schedule', name],
    ['Status', reason ? `${status}: ${reason}` : status, STATUS_STYLES[status]],
    ['Cron', `${cron} (${timezone})`],
    ['Submits', title],
    ['Runs as', `${owner.name} (${owner.role})`],
    ['Overlap', overlap ? 'allowed' : 'a run is skipped while the last is unfinished'],
    ...next_times.map((time, index): [string, string] => [index === 0 ? 'Next' : '', timeInZone(time, timezone)]),
  ]);
}

function runTable(runs: ScheduleRun[], timezone: string): string[] {
  return table(runs, [
    { title: 'DUE', text: ({ due_at, at }) => timeInZone(due_at ?? at, timezone) },
    { title: 'OUTCOME', text: outcomeOf, style: (run) => OUTCOME_STYLES[outcomeOf(run)] },
    {
      title: 'ID',
      text: ({ task_id, batch_id }) => (batch_id ? `batch ${shortId(batch_id)}` : task_id && shortId(task_id)),
    },
    { title: 'NOTE', text: runRemarks },
  ]);
}

export function schedulePage(schedule: Schedule): string[] {
  const { name, task, batch, last_runs, timezone } = schedule;
  const runs = last_runs.length > 0 ? runTable(last_runs, timezone) : ['none yet'];
  return [
    ...scheduleFacts(schedule),
    ...section(task ? 'Task' : 'Batch', safeLines(JSON.stringify(task ?? batch, null, 2))),
    ...section(`Last runs (muster ls --label ${SCHEDULE_LABEL}=${name} lists their tasks)`, runs),
  ];
}
