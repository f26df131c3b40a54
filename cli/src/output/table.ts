import widthOf from 'fast-string-width';
import { paint, type Style } from './terminal.js';
import { oneLine, shorten, shortenKeepingEnd } from './text.js';

export interface Column<Row> {
  title: string;
  text(row: Row): string | number | null | undefined;
  style?(row: Row): Style | undefined;
  /** Longer text is cut. On a terminal such a column also gives way until the table fits. */
  maxWidth?: number;
  /** Its part of a terminal's width, beside the other columns that give way. The default is 1. */
  share?: number;
  /** Whether this row's text is cut in the middle, and not at the end. */
  keepsEnd?(row: Row): boolean;
}

const GAP = '  ';
const NARROWEST = 20;

function fitToTerminal(widths: number[], flexible: { index: number; share: number }[]): void {
  let excess = widths.reduce((sum, width) => sum + width + GAP.length, -GAP.length) - process.stdout.columns;
  const widthAt = (index: number): number => widths[index] ?? 0;
  for (; excess > 0; excess--) {
    const [widest] = flexible
      .filter(({ index }) => widthAt(index) > NARROWEST)
      .sort((a, b) => widthAt(b.index) / b.share - widthAt(a.index) / a.share);
    if (!widest) return;
    widths[widest.index] = widthAt(widest.index) - 1;
  }
}

/** Every cell is made safe to print here. A column with nothing in it is left out on a terminal. */
export function table<Row>(rows: readonly Row[], all: readonly Column<Row>[]): string[] {
  const columns = all
    .map((column) => ({ ...column, cells: rows.map((row) => oneLine(String(column.text(row) ?? ''))) }))
    .filter(({ cells }) => !process.stdout.isTTY || cells.some(Boolean));
  const widths = columns.map(({ title, cells, maxWidth = Number.POSITIVE_INFINITY }) =>
    Math.min(
      maxWidth,
      cells.reduce((widest, cell) => Math.max(widest, widthOf(cell)), title.length),
    ),
  );
  if (process.stdout.isTTY && process.stdout.columns > 0) {
    fitToTerminal(
      widths,
      columns.flatMap(({ maxWidth, share = 1 }, index) => (maxWidth ? [{ index, share }] : [])),
    );
  }
  const line = (cellOf: (column: (typeof columns)[number]) => [string, Style?, boolean?]): string => {
    const cells = columns.map((column, index) => {
      const [whole, style, keepsEnd] = cellOf(column);
      const width = widths[index] as number;
      const cut = keepsEnd ? shortenKeepingEnd : shorten;
      const text = cut(whole || (index === columns.length - 1 ? '' : '-'), width);
      return paint(style, text) + ' '.repeat(Math.max(0, width - widthOf(text)));
    });
    return cells.join(GAP).trimEnd();
  };
  return [
    line(({ title }) => [title, 'dim']),
    ...rows.map((row, index) =>
      line(({ cells, style, keepsEnd }) => [cells[index] as string, style?.(row), keepsEnd?.(row)]),
    ),
  ];
}

export type Fact = [label: string, value: string | number | null | undefined | false, style?: Style];

/** Labelled values, one on a line. Those with no value are left out. */
export function facts(all: readonly Fact[]): string[] {
  const known = all.filter(([, value]) => value || value === 0);
  const width = Math.max(...known.map(([label]) => label.length));
  return known.map(
    ([label, value, style]) => paint('dim', label.padEnd(width)) + GAP + paint(style, oneLine(String(value))),
  );
}

/** A heading over indented lines, or nothing when there are none. */
export function section(title: string, lines: readonly string[]): string[] {
  return lines.length === 0 ? [] : ['', paint('bold', title), ...lines.map((line) => line && `  ${line}`)];
}
