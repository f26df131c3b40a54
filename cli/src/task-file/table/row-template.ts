// `--prompt` with `${{ COLUMN }}`, filled from each row.
import { formatBytes, LIMITS } from '../../../../shared/src/limits.js';
import { fillTemplate, parseTemplate, type Template } from '../../../../shared/src/placeholders.js';
import { UserError } from '../../../../shared/src/problem.js';

const PLACEHOLDER = /(\$?)\$\{\{([^{}\n]{1,256})\}\}/g;

/** A heading is found in any case, and with any spacing. */
const keyOf = (heading: string): string =>
  heading
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[\s_-]+/g, ' ')
    .trim();
/** The form of a matrix's placeholder works too. */
const columnKey = (name: string): string => keyOf(name.replace(/^matrix\./, ''));

export class RowTemplate {
  private readonly keys: Set<string>;
  private length = 0;

  private constructor(private readonly template: Template) {
    this.keys = new Set(template.names.map(columnKey));
  }

  /** Nothing for a prompt with no placeholder, which is a flag like any other. */
  static of(prompt: string | undefined): RowTemplate | undefined {
    const template = parseTemplate(prompt ?? '', PLACEHOLDER);
    return template.names.length > 0 ? new RowTemplate(template) : undefined;
  }

  uses(heading: string): boolean {
    return this.keys.has(keyOf(heading));
  }

  missingFrom(headings: readonly string[]): string | undefined {
    const present = new Set(headings.map(keyOf));
    return this.template.names.find((name) => !present.has(columnKey(name)));
  }

  /** Gives a row's prompt, or nothing if all of its cells are empty. Columns with one heading are joined. */
  filler(headings: readonly string[]): (cells: readonly string[]) => string | undefined {
    const keys = headings.map(keyOf);
    const places = this.template.names
      .map(columnKey)
      .map((key) => keys.flatMap((each, place) => (each === key ? place : [])));
    return (cells) => {
      const texts = places.map((all) => all.flatMap((place) => cells[place] || []).join(', '));
      this.length += [...texts, ...this.template.pieces].reduce((sum, { length }) => sum + length, 0);
      if (this.length > LIMITS.batchRequestBytes)
        throw new UserError(`the prompts are past the limit of ${formatBytes(LIMITS.batchRequestBytes)} in all`);
      return texts.some(Boolean) ? fillTemplate(this.template, (_, place) => texts[place] as string) : undefined;
    };
  }
}
