import { stripVTControlCharacters } from 'node:util';
import type { Clock, Timer } from '../../../shared/src/clock.js';
import type { ErrorPattern } from '../settings/runner-settings.js';
import { type ErrorMatch, matchError, mayHoldError } from './error-patterns.js';

/** Of a longer line, this much of each end is matched. */
const LINE_END_LENGTH = 1_000;
/** The rest of an unfinished line often follows at once, and may show that it is no error. */
const UNFINISHED_LINE_WAIT_MS = 250;
const LINE_ENDS = /[\r\n]+/;

function shorten(line: string): string {
  if (line.length <= 2 * LINE_END_LENGTH) return line;
  return `${line.slice(0, LINE_END_LENGTH)} ${line.slice(-LINE_END_LENGTH)}`;
}

/** Reads standard error until a line, finished or not, matches an error pattern. */
export class ErrorWatch {
  match?: ErrorMatch;
  private unfinished = '';
  private held = '';
  private timer?: Timer;

  constructor(
    private readonly clock: Clock,
    private readonly custom: readonly ErrorPattern[],
    private readonly onMatch: (match: ErrorMatch) => void,
  ) {}

  /** `held` is what the masker holds back after `piece`. It is matched, and never quoted. */
  push(piece: string, held = ''): void {
    if (this.match) return;
    this.held = held;
    const text = this.unfinished + piece;
    const rest = Math.max(text.lastIndexOf('\n'), text.lastIndexOf('\r')) + 1;
    this.unfinished = shorten(text.slice(rest));
    if (rest > 0) {
      this.cancelTimer();
      if (mayHoldError(text, this.custom)) for (const line of text.slice(0, rest).split(LINE_ENDS)) this.test(line);
    }
    if (this.unfinished || held) this.timer ??= this.clock.after(UNFINISHED_LINE_WAIT_MS, () => this.flush());
  }

  /** Matches the unfinished line now. */
  flush(): void {
    this.cancelTimer();
    if (!this.held) this.test(this.unfinished);
    else {
      const quote = `${stripVTControlCharacters(this.unfinished).trimStart()}…`;
      for (const line of (this.unfinished + this.held).split(LINE_ENDS)) this.test(line, quote);
    }
  }

  private cancelTimer(): void {
    this.timer?.cancel();
    this.timer = undefined;
  }

  private test(line: string, quote?: string): void {
    if (this.match || !line) return;
    const match = matchError(shorten(line), this.custom);
    if (!match) return;
    this.match = { code: match.code, line: quote ?? match.line };
    this.onMatch(this.match);
  }
}
