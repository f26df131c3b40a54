import type { Clock, Timer } from '../../../../shared/src/clock.js';
import { formatDuration } from '../../../../shared/src/duration.js';
import type { OutputReader, RunControl } from '../../execution/command-types.js';
import { parseBounded } from '../bounded-json.js';
import { type Countdown, countdownFor, type Leeway } from './patience.js';
import type { EventReader } from './preset.js';
import type { RunState } from './run-state.js';

interface Surroundings extends Leeway {
  clock: Clock;
  /** Whether something else, such as the deadline, is stopping the CLI. */
  isStopping?(): boolean;
  onEvent?(): void;
}

/** Feeds a CLI's lines to its reader, and stops the CLI when it has finished, is getting nowhere or must give way. */
export class Watch implements OutputReader {
  private armed?: { reason: Countdown['reason']; timer: Timer };
  private hasStopped = false;
  private mustGiveWay?: { isOverdue: boolean };
  private failing = { count: 0, firstAt: 0, latestAt: 0 };

  constructor(
    private readonly reader: EventReader<never>,
    private readonly state: RunState,
    private readonly control: RunControl,
    private readonly around: Surroundings,
  ) {}

  stdout(line: string): void {
    // As it is stopped, a CLI reports its background work as ended, which would hide that it was cut off.
    if (this.state.ending?.kind === 'answered' && (this.hasStopped || this.around.isStopping?.())) return;
    try {
      this.reader.event(parseBounded(line) as never);
      this.state.endsMidEvent = false;
    } catch {
      // A banner from a wrapper script, a line that was cut short, or an event in a shape that this version does not know.
      if (line.trim() !== '') this.state.narration.note(line);
      this.state.endsMidEvent = line.startsWith('{');
    }
    this.review();
    this.giveWayIfDue();
    this.around.onEvent?.();
  }

  stderr(line: string): void {
    this.reader.stderr?.(line);
    this.review();
  }

  giveWay(isOverdue: boolean): void {
    this.mustGiveWay = { isOverdue };
    this.giveWayIfDue();
  }

  /** Call it when the CLI has gone, however that came about. */
  close(): void {
    this.hasStopped = true;
    this.armed?.timer.cancel();
    this.state.narration.endMessage();
  }

  /** Call it when the state has changed by other means than a line. */
  review(): void {
    const { state, control, around } = this;
    const countdown = countdownFor(state, around, around.clock.now(), this.failingForMs());
    control.holdSilence(state.inTool || countdown?.reason === 'background');
    if (countdown?.reason === this.armed?.reason || this.hasStopped) return;
    this.armed?.timer.cancel();
    this.armed = countdown && { reason: countdown.reason, timer: around.clock.after(countdown.ms, () => this.stop()) };
    if (countdown?.reason !== 'background') return;
    const names = state.pending.map(({ name }) => name).join(', ');
    state.narration.note(`Waiting up to ${formatDuration(countdown.ms, 2)} for ${names}`);
  }

  /** Until the model has responded, the session may not hold the prompt. A CLI that has ended goes by itself. */
  private giveWayIfDue(): void {
    const { state, mustGiveWay } = this;
    if (!mustGiveWay || this.hasStopped || this.armed?.reason === 'finished') return;
    if (!mustGiveWay.isOverdue && (state.inTool || !state.worked)) return;
    state.gaveWay = true;
    state.narration.dropsNotes = true;
    this.stop();
  }

  private failingForMs(): number {
    const count = this.state.retry?.count ?? 0;
    if (count !== this.failing.count) {
      const now = this.around.clock.monotonic();
      this.failing = { count, firstAt: count > 1 ? this.failing.firstAt : now, latestAt: now };
    }
    return this.failing.latestAt - this.failing.firstAt;
  }

  private stop(): void {
    this.hasStopped = true;
    this.control.stop();
  }
}
