import type { Clock, Timer } from '../../../shared/src/clock.js';
import type { ErrorPattern } from '../settings/runner-settings.js';
import { type ErrorMatch, matchError, mayHoldError } from './error-patterns.js';

/** Of a longer line, this much of each end is matched. */
const LINE_END_LENGTH = 1_000;
/** The rest of an unfinished line often follows at once, and may show that it is no error. */
const UNFINISHED_LINE_WAIT_MS = 250;

function shorten(line: string): string {
  if (line.length <= 2 * LINE_END_LENGTH) return line;
  return `${line.slice(0, LINE_END_LENGTH)} ${line.slice(-LINE_END_LENGTH)}`;
}

/** Reads standard error until a line, finished or not, matches an error pattern. */
export class ErrorWatch {
  match?: ErrorMatch;
  private unfinished = '';
  private timer?: Timer;

  constructor(
    private readonly clock: Clock,
    private readonly custom: readonly ErrorPattern[],
    private readonly onMatch: (match: ErrorMatch) => void,
  ) {}

  push(piece: string): void {
    if (this.match) return;
    const text = this.unfinished + piece;
    const rest = Math.max(text.lastIndexOf('\n'), text.lastIndexOf('\r')) + 1;
    this.unfinished = shorten(text.slice(rest));
    if (rest > 0) {
      this.cancelTimer();
      if (mayHoldError(text, this.custom)) for (const line of text.slice(0, rest).split(/[\r\n]+/)) this.test(line);
    }
    if (this.unfinished) this.timer ??= this.clock.after(UNFINISHED_LINE_WAIT_MS, () => this.flush());
  }

  /** Matches the unfinished line now. */
  flush(): void {
    this.cancelTimer();
    this.test(this.unfinished);
  }

  private cancelTimer(): void {
    this.timer?.cancel();
    this.timer = undefined;
  }

  private test(line: string): void {
    if (this.match || !line) return;
    this.match = matchError(shorten(line), this.custom);
    if (this.match) this.onMatch(this.match);
  }
}
