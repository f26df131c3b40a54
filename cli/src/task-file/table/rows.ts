// The rows of a CSV or TSV file, and which of them is the header.
import { CsvError, parse } from 'csv-parse/sync';
import { LIMITS } from '../../../../shared/src/limits.js';
import { UserError } from '../../../../shared/src/problem.js';

export interface Row {
  cells: string[];
  /** As a spreadsheet counts. */
  number: number;
  line: number;
}

export interface Sheet {
  delimiter: string;
  /** What stands above the header, such as a title. */
  above: Row[];
  header: Row;
  rows: Row[];
}

const DELIMITERS = [',', ';', '\t', '|'];
const SEPARATOR_LINE = /^"?sep=([^\n"])"?[,;\t ]*\n/i;
/** The header is among this many rows that are not empty. */
const TOP_ROWS = 20;
/** Many programs write TSV with no quoting. Code has its tabs at the start of a line, and a row has them later. */
const HOLDS_A_ROW = /\n[^\t\n]+\t/;
const MOST_COLUMNS = 16_384;

class RowReader {
  private readonly firstLine: number;
  private readonly text: string;
  readonly delimiters: string[];

  constructor(
    whole: string,
    private readonly source: string,
  ) {
    const [line = '', named] = SEPARATOR_LINE.exec(whole) ?? [];
    this.text = whole.slice(line.length);
    this.firstLine = line ? 2 : 1;
    this.delimiters = named ? [named] : DELIMITERS;
  }

  /** Up to `most` rows that are not empty, and the fault that came before any more. */
  read(delimiter: string, most: number): { rows: Row[]; fault?: UserError } {
    const rows: Row[] = [];
    let number = 0;
    let line = this.firstLine;
    const faultHere = (message: string): UserError =>
      new UserError(`${this.source}:${line}: row ${number}: ${message}`);
    const unclosed = 'a cell opens a quote and does not close it; inside quotes, write a quote twice';
    const swallowed =
      'a cell that begins with a quote runs on into what looks like the next row; write that quote twice, inside quotes';
    const take = ({ record: parsed, raw }: { record: string[]; raw: string }): true | null => {
      const mayBeginWithQuote = raw.includes('"""');
      // The parser takes a closing quote for a stray one if a space follows it.
      const record = mayBeginWithQuote ? parsed : parsed.map((cell) => cell.replace(/^"(.*)" +$/s, '$1'));
      number++;
      if (record.length > MOST_COLUMNS) throw faultHere(`is past the limit of ${MOST_COLUMNS} columns`);
      // A stray quote is taken as text, but not one that has swallowed the rows after it.
      if (record.some((cell) => cell.startsWith('"') && cell.includes('\n')) && !mayBeginWithQuote)
        throw faultHere(unclosed);
      if (delimiter === '\t' && record.some((cell) => HOLDS_A_ROW.test(cell))) throw faultHere(swallowed);
      const cells = record.map((cell) => cell.trim());
      const isKept = cells.some(Boolean);
      if (isKept) rows.push({ cells, number, line });
      line += record.reduce((lines, cell) => lines + cell.split('\n').length - 1, 1);
      return isKept || null;
    };
    try {
      const options = {
        delimiter,
        record_delimiter: '\n',
        relax_column_count: true,
        relax_quotes: true,
        ltrim: true,
        raw: true,
      };
      parse(this.text, { ...options, to: most, on_record: take as never });
      return { rows };
    } catch (error) {
      if (error instanceof UserError) return { rows, fault: error };
      if (!(error instanceof CsvError)) throw error;
      number++;
      return { rows, fault: faultHere(error.code === 'CSV_QUOTE_NOT_CLOSED' ? unclosed : error.message) };
    }
  }
}

type IsColumn = (heading: string) => boolean;

const widthOf = ({ cells }: Row): number => cells.findLastIndex(Boolean) + 1;

/** The first row that names a column, or else the first of the widest. `known` counts the columns that it names. */
function headerAmong(rows: readonly Row[], isColumn: IsColumn): { place: number; known: number; width: number } {
  const counts = rows.map(({ cells }) => cells.filter(isColumn).length);
  const widths = rows.map(widthOf);
  const first = counts.findIndex(Boolean);
  // A title may be one word, such as "Prompt".
  const filled = rows.map(({ cells }) => cells.filter(Boolean).length);
  // It may also be a pair, such as "Name, Friday batch", above a row that is all headings.
  const isBetter = (count: number, place: number): boolean =>
    count > (counts[first] ?? 0) && (filled[first] === 1 || count === filled[place]);
  const named = Math.max(first, counts.findIndex(isBetter));
  const place = named < 0 ? widths.indexOf(Math.max(...widths)) : named;
  return { place, known: counts[place] ?? 0, width: widths[place] ?? 0 };
}

/** Nothing if the text is empty. The delimiter is the one that gives the best header. */
export function readSheet(text: string, source: string, isColumn: IsColumn): Sheet | undefined {
  const reader = new RowReader(text, source);
  const [best] = reader.delimiters
    .map((delimiter) => ({ delimiter, ...headerAmong(reader.read(delimiter, TOP_ROWS).rows, isColumn) }))
    .sort((first, second) => second.known - first.known || second.width - first.width);
  if (!best) return undefined;
  const { place } = best;
  // With one column nothing is separated, so a comma is text.
  const isOneColumn = reader.read('\0', TOP_ROWS).rows[place]?.cells.every(isColumn) && best.width === 1;
  const delimiter = isOneColumn ? '\0' : best.delimiter;
  const most = place + LIMITS.batchTasks + 3;
  const { rows, fault } = reader.read(delimiter, most);
  if (fault) throw fault;
  if (rows.length - place - 1 > LIMITS.batchTasks)
    throw new UserError(`${source} is past the limit of ${LIMITS.batchTasks} tasks`);
  const header = rows[place];
  return header && { delimiter, above: rows.slice(0, place), header, rows: rows.slice(place + 1) };
}

/** Whether one of the first rows has a cell that `isColumn` knows. */
export function hasHeading(text: string, isColumn: IsColumn): boolean {
  const reader = new RowReader(text, '');
  return reader.delimiters.some((each) => reader.read(each, TOP_ROWS).rows.some(({ cells }) => cells.some(isColumn)));
}
