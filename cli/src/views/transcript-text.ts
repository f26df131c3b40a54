import type { TranscriptEntry } from '../../../shared/client/index.js';
import { formatBytes } from '../../../shared/src/limits.js';
import { paint } from '../output/terminal.js';
import { oneLine, safeLines } from '../output/text.js';

function headingOf({ kind, iteration, tool, failed }: TranscriptEntry): string {
  if (kind === 'prompt') return `prompt, iteration ${iteration}`;
  if (kind === 'tool_call') return `call of ${tool}`;
  if (kind === 'tool_result') return `result${tool ? ` of ${tool}` : ''}${failed ? ', failed' : ''}`;
  return kind;
}

/** The text is indented, so that none of it can pass for a heading. */
export function entryLines(entry: TranscriptEntry): string[] {
  const { at, text, omitted_bytes } = entry;
  const cut = omitted_bytes ? `, without ${formatBytes(omitted_bytes)} of its middle` : '';
  const heading = paint('bold', oneLine(`${at.slice(11, 19)} ${headingOf(entry)}${cut}`));
  return [heading, ...safeLines(text).map((line) => line && `  ${line}`), ''];
}
