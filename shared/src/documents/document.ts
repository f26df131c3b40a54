export type Path = readonly (string | number)[];

/** What a file holds, and where. */
export interface ParsedFile {
  value: unknown;
  /** The line of the value at `path`, or of the nearest one around it. */
  lineOf(path: Path): number;
}

export function lineAt(text: string, offset: number): number {
  let line = 1;
  for (let at = text.indexOf('\n'); at !== -1 && at < offset; at = text.indexOf('\n', at + 1)) line++;
  return line;
}

function significantDigits(decimal: string): string {
  return decimal
    .replace(/e.*|\D/gi, '')
    .replace(/^0+/, '')
    .replace(/(?<!0)0+$/, '');
}

/** Says so if the number written as `source` cannot be kept exactly as `value`. */
export function numberProblem(source: string, value: number): string | undefined {
  const exact = /^0[xo]/.test(source)
    ? Number.isSafeInteger(value)
    : significantDigits(source) === significantDigits(String(value));
  return Number.isFinite(value) && exact ? undefined : `the number ${source} cannot be kept exactly; put it in quotes`;
}
