import type { AttemptRef, ReportEntry, SidecarMessage } from '../../../shared/src/messages.js';
import type { Outgoing } from '../core/outgoing.js';
import { entryRows, ROWS_PER_COMMIT } from './frame-weight.js';

export const REPORT_ENTRIES = 50_000;
const RESULTS_WEIGHT = 16 * 1024 * 1024;
const BARE_ENTRY_WEIGHT = 256;

const keyOf = ({ task_id, generation }: AttemptRef): string => `${task_id}/${generation}`;

/**
 * Joins the pieces of a `state_report`. After a long outage its results may come to hundreds of MB. Those past a limit
 * are passed on as running and answered with `continue`, at which the sidecar sends each again as a `task_result`.
 */
export class JoinedReport {
  /** Of the pieces so far. */
  weight = 0;
  private entries: ReportEntry[] = [];
  private rows = 0;
  private readonly putOff = new Set<string>();

  get isTooLong(): boolean {
    return this.entries.length > REPORT_ENTRIES || this.putOff.size > REPORT_ENTRIES;
  }

  add({ attempts }: SidecarMessage<'state_report'>, pieceWeight: number): void {
    const fits = this.weight + pieceWeight <= RESULTS_WEIGHT;
    for (const entry of attempts.slice(0, REPORT_ENTRIES + 1)) {
      const { task_id, generation, state, result } = entry;
      const rows = entryRows(entry) - 1;
      if (!result || (fits && this.rows + rows <= ROWS_PER_COMMIT)) {
        this.entries.push(entry);
        this.rows += rows;
      } else {
        this.entries.push({ task_id, generation, state: state === 'finished' ? 'running' : state });
        if (state === 'finished') this.putOff.add(keyOf(entry));
      }
    }
    this.weight += fits ? pieceWeight : attempts.length * BARE_ENTRY_WEIGHT;
  }

  take(): SidecarMessage<'state_report'> {
    const attempts = this.entries;
    this.entries = [];
    this.weight = 0;
    this.rows = 0;
    return { type: 'state_report', attempts };
  }

  /** Even a result that comes too late to count is wanted, for its cost. */
  amend(message: Outgoing): Outgoing {
    if (message.type !== 'state_report_ack' || this.putOff.size === 0) return message;
    const decisions = message.decisions.map((decision) =>
      this.putOff.delete(keyOf(decision)) ? { ...decision, action: 'continue' as const } : decision,
    );
    return { ...message, decisions };
  }
}
