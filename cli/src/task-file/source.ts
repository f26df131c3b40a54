import type { ParsedFile } from '../../../shared/src/documents/document.js';

/** A file that has been parsed. A table adds what only it knows. */
export interface TaskSource extends ParsedFile {
  table?: {
    rowOf(task: number): number;
    /** The heading of the column that a field, or a part of one, came from. */
    columnOf(path: string): string | undefined;
    /** `--prompt` was its template, and is in each task already. */
    hasTemplate: boolean;
  };
  /** What was left out, or read in a way that the user may not expect. */
  remarks?: string[];
}
