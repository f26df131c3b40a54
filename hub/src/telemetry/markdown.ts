/** A document's blocks. Those that are empty are left out. */
export type Blocks = (string | false | null | undefined)[];

const LINE_LENGTH = 4_096;
const CELL_LENGTH = 500;
const ITEMS_SHOWN = 100;

/** One line in which nothing is markup. */
export function plain(text: string, length = LINE_LENGTH): string {
  return (text.length > length ? `${text.slice(0, length)}…` : text)
    .replace(/\s+/g, ' ')
    .trim()
    .replace(/[\\`*[\]<>|&~]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])/g, '\\$&');
}

/** The first few of `total` items, and how many more there are. */
export function list<Item>(items: readonly Item[], lineOf: (item: Item) => string, total = items.length): string {
  const shown = items.slice(0, ITEMS_SHOWN).map((item) => `- ${lineOf(item)}`);
  return [...shown, ...(total > shown.length ? [`- and ${total - shown.length} more`] : [])].join('\n');
}

/** A block whose fence is longer than any run of backquotes in it. */
export function fenced(text: string): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = '`'.repeat(longest + 1);
  return `${fence}\n${text.replace(/\n$/, '')}\n${fence}`;
}

export function table(head: readonly string[], rows: readonly (readonly (string | number)[])[]): string {
  const line = (cells: readonly (string | number)[]): string =>
    `| ${cells.map((cell) => plain(String(cell), CELL_LENGTH)).join(' | ')} |`;
  return [head, head.map(() => '---'), ...rows].map(line).join('\n');
}
