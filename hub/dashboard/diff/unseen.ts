import { remarkOnFiles, unreadableFiles } from '../../../shared/client/landing-scope.js';
import { parsePatch } from '../../../shared/client/patch.js';
import { count } from '../controls/format.js';
import { FILES_A_STEP, LINE_CHARS, LINES_A_STEP, LINES_OPEN_AT_FIRST } from './diff-view.js';

/** What of a patch the diff view does not show, or shows only on request. */
export function unseenIn(patch: string): string[] {
  const files = parsePatch(patch);
  const withLongLines = files.filter(({ lines }) =>
    lines.some(({ kind, text }) => kind === 'added' && text.length > LINE_CHARS),
  );
  const lineCount = files.reduce((sum, { lines }) => sum + lines.length, 0);
  const isFolded =
    files.length > FILES_A_STEP ||
    lineCount > LINES_OPEN_AT_FIRST ||
    files.some(({ lines }) => lines.length > LINES_A_STEP);
  return [
    ...unreadableFiles(files),
    ...remarkOnFiles(`Lines are cut after ${count(LINE_CHARS)} characters in`, withLongLines),
    ...(isFolded ? ['The diff is long, so parts of it are shown only when you unfold them or ask for more.'] : []),
  ];
}
