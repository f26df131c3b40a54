// What a sidecar's messages cost the hub, in memory and in rows.
import type { ReportEntry, SidecarMessage } from '../../../shared/src/messages.js';
import type { AttemptReport } from '../../../shared/src/result.js';

/** Above that of a result whose 4 MiB of `data` is as dense as can be. A sidecar sends no more. */
export const HEAVIEST_FRAME = 224 * 1024 * 1024;
export const ROW_WEIGHT = 200;
/** A message is as much work as this many rows. */
const MESSAGE_ROWS = 10;
/** One commit stores this many from one sidecar, or else a single message. */
export const ROWS_PER_COMMIT = 20_000;

/** Each execution has up to two rows, and each iteration has an event. */
function reportRows(report: AttemptReport | undefined): number {
  return 2 * (report?.executions?.length ?? 0) + (report?.result?.iterations ?? 0);
}

export function entryRows({ result }: ReportEntry): number {
  return 1 + reportRows(result);
}

export function rowsOf(message: SidecarMessage): number {
  if (message.type === 'task_result') return MESSAGE_ROWS + reportRows(message);
  if (message.type === 'task_progress') return MESSAGE_ROWS + (message.iteration ?? 0);
  if (message.type === 'state_report')
    return message.attempts.reduce((sum, entry) => sum + entryRows(entry), MESSAGE_ROWS);
  return MESSAGE_ROWS;
}

/** In order, in groups that one commit can store. */
export function* inCommits<Message extends SidecarMessage>(messages: readonly Message[]): Generator<Message[]> {
  let group: Message[] = [];
  let rows = 0;
  for (const message of messages) {
    const own = rowsOf(message);
    if (group.length > 0 && rows + own > ROWS_PER_COMMIT) {
      yield group;
      group = [];
      rows = 0;
    }
    group.push(message);
    rows += own;
  }
  if (group.length > 0) yield group;
}
