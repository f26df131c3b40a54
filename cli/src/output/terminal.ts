import { AsyncLocalStorage } from 'node:async_hooks';
import { once } from 'node:events';
import { styleText } from 'node:util';
import { oneLine, printable, shorten } from './text.js';

export type Style = 'red' | 'green' | 'yellow' | 'cyan' | 'dim' | 'bold';

export const isLive = (stream: NodeJS.WriteStream): boolean => stream.isTTY && process.env.TERM !== 'dumb';

/** For standard output. */
export function paint(style: Style | undefined, text: string): string {
  return style && text && isLive(process.stdout) && !process.env.NO_COLOR ? styleText(style, text) : text;
}

let progressShown = false;

/** A line on standard error that the next one replaces. It appears on terminals only. */
export function showProgress(text: string): void {
  if (!isLive(process.stderr)) return;
  process.stderr.write(`\r${shorten(oneLine(text), (process.stderr.columns || 80) - 1)}\x1b[K`);
  progressShown = true;
}

export function clearProgress(): void {
  if (progressShown) process.stderr.write('\r\x1b[K');
  progressShown = false;
}

/** Lines that are already safe to print. */
export function print(lines: string | readonly string[]): void {
  clearProgress();
  const all = [lines].flat();
  if (all.length > 0) process.stdout.write(`${all.join('\n')}\n`);
}

export function printJson(value: unknown): void {
  print(printable(JSON.stringify(value, null, 2)));
}

/** Prints `value` as JSON if that was asked for, and else in the form for people. */
export function present<T>(options: { json?: boolean }, value: T, view: (value: T) => string | string[]): void {
  if (options.json) printJson(value);
  else print(view(value));
}

const collected = new AsyncLocalStorage<string[]>();

/** Runs `work`, and returns its notes in place of printing them. */
export async function collectNotes<T>(work: () => Promise<T>): Promise<[T, string[]]> {
  const notes: string[] = [];
  return [await collected.run(notes, work), notes];
}

/** Muster's own voice. It goes to standard error, so that standard output holds data alone. `lines` are safe to print. */
export function note(message: string, lines: readonly string[] = []): void {
  const notes = collected.getStore();
  if (notes) {
    notes.push([message, ...lines].join('\n'));
    return;
  }
  clearProgress();
  process.stderr.write(`muster: ${[oneLine(message), ...lines.map((line) => line && `  ${line}`)].join('\n')}\n`);
}

/** Passes data on untouched, no faster than it is read. */
export async function relay(stream: NodeJS.WriteStream, data: string | Uint8Array): Promise<void> {
  if (stream.writable && !stream.write(data)) await once(stream, 'drain').catch(() => {});
}
