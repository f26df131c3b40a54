export const LONGEST_LINE = 16 * 1024 * 1024;

/** Turns pieces of text into whole lines. The excess of a line that is too long is dropped. */
export class LineSplitter {
  private unfinished = '';

  constructor(private readonly onLine: (line: string) => void) {}

  push(piece: string): void {
    let start = 0;
    for (let end = piece.indexOf('\n'); end >= 0; end = piece.indexOf('\n', start)) {
      this.keep(piece.slice(start, end));
      this.end();
      start = end + 1;
    }
    this.keep(piece.slice(start));
  }

  /** Hands over the line so far, unless it is empty. */
  end(): void {
    const line = this.unfinished.endsWith('\r') ? this.unfinished.slice(0, -1) : this.unfinished;
    this.unfinished = '';
    if (line) this.onLine(line);
  }

  private keep(text: string): void {
    this.unfinished += text.slice(0, LONGEST_LINE - this.unfinished.length);
  }
}
