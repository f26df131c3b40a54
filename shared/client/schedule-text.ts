import type { ScheduleRun } from '../src/schedule.js';

/** What there is to say of a run beyond its outcome. */
export function runRemarks({ due_at, missed, missed_complete, outcome, reason }: ScheduleRun): string {
  const times = `${missed_complete ? '' : 'more than '}${missed} missed ${missed === 1 ? 'time' : 'times'}`;
  const remarks = [
    due_at === null && 'started by hand',
    reason,
    missed > 0 && (outcome === 'ran' ? `also makes up for ${times}` : `also stands for ${times}`),
  ];
  return remarks.filter(Boolean).join('; ');
}

/** Such as `Mon 2030-03-11 02:30:00 GMT+1`. The offset tells the two halves of a repeated hour apart. */
export function timeInZone(time: string, timeZone: string): string {
  const date = new Date(time);
  const weekday = date.toLocaleDateString('en-US', { timeZone, weekday: 'short' });
  // Swedish is the locale that writes dates as ISO 8601 does.
  return `${weekday} ${date.toLocaleString('sv-SE', { timeZone, timeZoneName: 'shortOffset' })}`;
}
