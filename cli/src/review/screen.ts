// A terminal's whole screen: a heading, a page that scrolls, and some lines at the foot.
import widthOf from 'fast-string-width';

/** The other screen, and marks around pasted text. */
const ENTER = '\x1b[?1049h\x1b[?2004h';
const LEAVE = '\x1b[?2004l\x1b[?25h\x1b[?1049l';
const PLAIN_STYLE = '\x1b[0m';
/** Muster's own colours. All other control characters have been spelled out. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: a colour begins with one
const COLOUR_OR_CHARACTER = /\x1b\[\d+m|./gsu;
const TAB = '    ';

/** Nothing is cut off at the edge, where a reader would miss it. A row carries on the colour of the one before. */
function wrap(line: string, columns: number): string[] {
  const rows: string[] = [];
  let [row, used, colour] = ['', 0, ''];
  for (const [piece] of line.replaceAll('\t', TAB).matchAll(COLOUR_OR_CHARACTER)) {
    const isColour = piece.startsWith('\x1b');
    if (isColour) colour = piece;
    const width = isColour ? 0 : piece <= '~' ? 1 : widthOf(piece);
    if (used + width > columns) {
      rows.push(row);
      [row, used] = [colour, 0];
    }
    row += piece;
    used += width;
  }
  return [...rows, row];
}

export class Screen {
  private heading = '';
  private foot: readonly string[] = [];
  private showsCursor = false;
  private lines: readonly string[] = [];
  private rows: string[] = [];
  private top = 0;

  constructor(private readonly output: NodeJS.WriteStream) {
    output.write(ENTER);
    output.on('resize', this.resize);
    process.on('exit', this.close);
  }

  readonly close = (): void => {
    this.output.off('resize', this.resize).write(LEAVE);
    process.off('exit', this.close);
  };

  /** `lines` are safe to print. The page begins at the last line that `startsAt` picks, if any. */
  show(heading: string, lines: readonly string[], startsAt?: (line: string) => boolean): void {
    Object.assign(this, { heading, lines });
    this.rows = this.wrapped(lines);
    this.top = startsAt ? this.wrapped(lines.slice(0, Math.max(0, lines.findLastIndex(startsAt)))).length : 0;
    this.draw();
  }

  /** With `showsCursor`, the user is typing at the end of these lines. */
  setFoot(foot: readonly string[], showsCursor = false): void {
    Object.assign(this, { foot, showsCursor });
    this.draw();
  }

  scroll(count: number, unit: 'rows' | 'pages'): void {
    this.top += count * (unit === 'rows' ? 1 : Math.max(1, this.room - 1));
    this.draw();
  }

  private readonly resize = (): void => {
    this.rows = this.wrapped(this.lines);
    this.draw();
  };

  /** One short of the edge, where clearing the rest of a row would take its last character. */
  private get columns(): number {
    return Math.max(20, this.output.columns || 80) - 1;
  }

  private get height(): number {
    return Math.max(8, this.output.rows || 24);
  }

  private get footRows(): string[] {
    return this.wrapped(this.foot).slice(-Math.floor(this.height / 2));
  }

  /** The heading and the rule above the foot take a row each. */
  private get room(): number {
    return this.height - this.footRows.length - 2;
  }

  private wrapped(lines: readonly string[]): string[] {
    return lines.flatMap((line) => wrap(line, this.columns));
  }

  private draw(): void {
    const { rows, room, columns } = this;
    this.top = Math.max(0, Math.min(this.top, rows.length - room));
    const page = Array.from({ length: room }, (_, index) => rows[this.top + index] ?? '');
    const below = rows.length - this.top - room;
    const rule = (below > 0 ? `-- ${below} more below ` : '').padEnd(columns, '-');
    const all = [wrap(this.heading, columns)[0], ...page, rule, ...this.footRows];
    const text = all.map((row) => `${row}${PLAIN_STYLE}\x1b[K`).join('\r\n');
    this.output.write(`\x1b[?25l\x1b[H${text}${this.showsCursor ? '\x1b[?25h' : ''}`);
  }
}
