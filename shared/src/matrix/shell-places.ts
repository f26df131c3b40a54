// How sh would read a value at each placeholder of a command. In doubt the answer is "unsure", never a guess.

export type Place = { quoting: 'bare' | 'single' | 'double' } | { quoting: 'unsure'; where: string };

/** Stands for a placeholder. No command can hold it. */
const HOLE = '\0';
const FOLDER = String.raw`(?:[\w./-]{0,128}/)?`;
const SHELL_NAME = `${FOLDER}(?:ba|da|a|z|k|mk)?sh`;

/** A whole word, however it is quoted. */
const word = (pattern: string): RegExp => new RegExp(String.raw`(["']?)\\?(?:${pattern})\1(?![^\s;&|)])`, 'y');

/** These hand what follows their `-c` to the user's own shell, whichever that is. */
const STARTS_SHELL = `${FOLDER}(?:flock|script|su|runuser)`;
const SSH = `${FOLDER}ssh`;
/** A program whose `-c` takes a script. A variable may name one too. */
const TAKES_SCRIPT = word(`${SHELL_NAME}|${STARTS_SHELL}`);
const EXPANSION = /"?\$/y;
const SCRIPT_FLAG = word('-(?=[A-Za-z]{0,16}c)[A-Za-z]{1,16}|--command');

/** Shells differ on these, or they have rules of their own, so nothing after them is trusted. */
const ANYWHERE: [RegExp, string][] = [
  [/`/y, 'backquotes'],
  [/\$\(\(|\$\[/y, 'arithmetic'],
  [/\$\{(?![\w:#%=+?@*/.,-]{1,256}\})/y, 'an expansion in braces'],
  [/\\\0/y, 'a backslash'],
  [/(?<![ \t])\\\n/y, 'a line that is continued in the middle of a word'],
];
const UNQUOTED: [RegExp, string][] = [
  ...ANYWHERE,
  [/<</y, 'a here-document'],
  [/\$['"]/y, "$'…' quoting"],
  [/\(\(|\[\[/y, 'arithmetic or [[ … ]]'],
];
const READS_COMMAND = 'eval, ssh or the like, which read their arguments as a command';
const AT_WORD: [RegExp, string][] = [...UNQUOTED, [word(`eval|${SSH}`), READS_COMMAND]];
const AT_COMMAND: [RegExp, string][] = [...AT_WORD, [word('trap|alias|su|watch'), READS_COMMAND]];
const LEADS_COMMAND = /(?:if|then|elif|else|while|until|do|exec|command|sudo|time|!|\{|\w{1,64}=[\w./:-]*)[ \t]/y;
/** Its patterns end in a `)` that closes nothing. */
const CASE = /case[\s\\]/y;
const ONE_UNIT = /[\w./=-]+|\\[\s\S]|\$\$|[<>]&|\$\(|\$\{[^}]*\}|[\s\S]/y;

class Scanner {
  readonly places: Place[] = [];
  private at = 0;
  private readonly open: ('"' | '$(' | '(')[] = [];
  /** For each depth of `open`: a word of the present command may name a shell. */
  private readonly mayRunShell: boolean[] = [];
  private start: 'command' | 'word' | undefined = 'command';

  constructor(private readonly text: string) {}

  /** Reads to the end, or to what it cannot follow, which it then names. */
  scan(): string | undefined {
    while (this.at < this.text.length) {
      const obstacle = this.obstacle();
      if (obstacle) return obstacle;
      if (this.open.at(-1) === '"') this.readQuoted();
      else this.readUnquoted();
    }
    return undefined;
  }

  private peek(pattern: RegExp): string {
    pattern.lastIndex = this.at;
    return pattern.exec(this.text)?.[0] ?? '';
  }

  private take(pattern: RegExp): string {
    const found = this.peek(pattern);
    this.at += found.length;
    return found;
  }

  private obstacle(): string | undefined {
    const isQuoted = this.open.at(-1) === '"';
    if (!isQuoted && this.start && this.open.length > 0 && this.peek(CASE)) return '"case" in brackets';
    if (!isQuoted && this.start && this.isAtScriptFlag()) return 'a script for "sh -c"';
    const unquoted = this.start ? { command: AT_COMMAND, word: AT_WORD }[this.start] : UNQUOTED;
    return (isQuoted ? ANYWHERE : unquoted).find(([pattern]) => this.peek(pattern))?.[1];
  }

  /** For the start of each word, which it takes note of. */
  private isAtScriptFlag(): boolean {
    const depth = this.open.length;
    const isProgram = this.start === 'command';
    const wasShell = !isProgram && this.mayRunShell[depth] === true;
    const isShell = this.peek(TAKES_SCRIPT) || this.peek(EXPANSION) || (isProgram && this.peek(/["']?\0/y));
    this.mayRunShell[depth] = wasShell || Boolean(isShell);
    return wasShell && this.peek(SCRIPT_FLAG) !== '';
  }

  private mark(span: string, place: Place): void {
    for (const character of span) if (character === HOLE) this.places.push(place);
  }

  private readQuoted(): void {
    const unit = this.take(ONE_UNIT);
    this.mark(unit, { quoting: 'double' });
    if (unit === '"') this.open.pop();
    if (unit === '$(') this.open.push(unit);
    this.start = unit === '$(' ? 'command' : undefined;
  }

  private readUnquoted(): void {
    if (this.start === 'command' && this.take(LEADS_COMMAND)) return;
    if (this.start) this.mark(this.take(/#[^\n]*/y), { quoting: 'unsure', where: 'in a comment' });
    const literal = this.take(/'[^']*'?/y);
    const unit = literal || this.take(ONE_UNIT);
    this.mark(unit, { quoting: literal ? 'single' : 'bare' });
    if (unit === '"' || unit === '$(' || unit === '(') this.open.push(unit);
    const endsSubshell = unit === ')' && this.open.pop() !== '$(';
    if (endsSubshell || /^(?:[;&|(\n]|\$\()$/.test(unit)) this.start = 'command';
    else if (/^[ \t<>]$/.test(unit)) this.start ??= 'word';
    else if (unit !== '\\\n') this.start = undefined;
  }
}

/** One for each gap between `pieces`. */
export function placesBetween(pieces: readonly string[]): Place[] {
  const scanner = new Scanner(pieces.join(HOLE));
  const where = `in or after ${scanner.scan()}`;
  return pieces.slice(1).map((_, index) => scanner.places[index] ?? { quoting: 'unsure', where });
}

/** It means nothing to a shell, wherever it stands. */
export const isPlainWord = (value: string): boolean => /^[\w@%+:,./-]+$/.test(value);

/** In an unsure place, `value` must be a plain word. */
export function quoteFor({ quoting }: Place, value: string): string {
  const inner = value.replaceAll("'", `'\\''`);
  return { bare: `'${inner}'`, single: inner, double: `"'${inner}'"`, unsure: value }[quoting];
}

const IS_SHELL = new RegExp(`^${SHELL_NAME}$`);
export const isShell = (program: string): boolean => IS_SHELL.test(program);
const TAKES_VALUE = /^(?:[-+][A-Za-z]*[oO]|--rcfile|--init-file)$/;

/**
 * Which of the arguments is a script, as in `[bash, -ec, SCRIPT]`; -1 if none is. `formsOf` gives what an argument may
 * be in any cell.
 */
export function scriptIndex(argv: readonly string[], formsOf: (argument: string) => readonly string[]): number {
  let stage: 'before' | 'shell' | 'script' = 'before';
  for (let index = 0; index < argv.length; index++) {
    const argument = argv[index] as string;
    if (stage !== 'before' && /^[-+]/.test(argument)) {
      if (/^-(?=[A-Za-z]*$).*c/.test(argument)) stage = 'script';
      if (TAKES_VALUE.test(argument)) index++;
    } else if (stage === 'script') return index;
    else stage = formsOf(argument).some(isShell) ? 'shell' : 'before';
  }
  return -1;
}

const IS_SSH = new RegExp(`^${SSH}$`);
const IS_SHELL_STARTER = new RegExp(`^${STARTS_SHELL}$`);

/**
 * From which of the arguments on an unknown shell reads them, as in `[ssh, host, …]` or `[flock, lock, -c, …]`; -1 if from
 * none. With `hasScript`, a `-c` is that of a known shell.
 */
export function handedOnIndex(argv: readonly string[], hasScript: boolean): number {
  if (argv[0] === 'watch') return 0;
  const ssh = argv.findIndex((argument) => IS_SSH.test(argument));
  const starter = argv.findIndex((argument) => IS_SHELL_STARTER.test(argument));
  if (ssh >= 0 || starter < 0 || hasScript) return ssh;
  return argv.findIndex((argument, index) => index > starter && /^(?:-[A-Za-z]{0,16}c|--command)/.test(argument));
}
