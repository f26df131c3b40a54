export interface DiffLine {
  kind: 'hunk' | 'context' | 'added' | 'removed' | 'note';
  text: string;
  oldNumber?: number;
  newNumber?: number;
  /** The part of `text` that differs from the line that it replaces, or that replaces it. */
  changed?: [start: number, end: number];
}

export interface FileDiff {
  path: string;
  renamedFrom?: string;
  notes: string[];
  added: number;
  removed: number;
  lines: DiffLine[];
}

const ESCAPES: Record<string, string> = { a: '\x07', b: '\b', t: '\t', n: '\n', v: '\v', f: '\f', r: '\r' };

/** Git puts a path with unusual characters in quotes, with its bytes in octal. */
function unquote(path: string): string {
  if (!path.startsWith('"')) return path;
  return path
    .slice(1, -1)
    .replace(/((?:\\[0-7]{3})+)|\\(.)/g, (_match: string, octal?: string, letter = ''): string => {
      if (!octal) return ESCAPES[letter] ?? letter;
      const bytes = octal.split('\\').slice(1);
      return new TextDecoder('utf-8', { ignoreBOM: true }).decode(
        Uint8Array.from(bytes, (byte) => Number.parseInt(byte, 8)),
      );
    });
}

/** The header names the path twice, and it may hold spaces. Only a rename names two, and has lines of its own. */
function pathOf(header: string): string {
  const both = header.slice('diff --git '.length);
  return unquote(both.slice((both.length + 1) / 2)).replace(/^b\//, '');
}

function readHeader(file: FileDiff, line: string): void {
  if (line.startsWith('rename from ')) file.renamedFrom = unquote(line.slice('rename from '.length));
  else if (line.startsWith('rename to ')) file.path = unquote(line.slice('rename to '.length));
  else if (line.startsWith('new file mode')) file.notes.push('new');
  else if (line.startsWith('deleted file mode')) file.notes.push('deleted');
  else if (line.startsWith('new mode ')) file.notes.push(line.slice('new '.length));
  else if (line === 'GIT binary patch' || line.startsWith('Binary files ')) file.notes.push('binary');
}

function markChange(before: DiffLine, after: DiffLine): void {
  const shorter = Math.min(before.text.length, after.text.length);
  let start = 0;
  while (start < shorter && before.text[start] === after.text[start]) start++;
  let end = 0;
  while (end < shorter - start && before.text.at(-1 - end) === after.text.at(-1 - end)) end++;
  if (start + end < shorter / 3) return;
  if ((before.text.codePointAt(start - 1) ?? 0) > 0xffff) start--;
  before.changed = [start, before.text.length - end];
  after.changed = [start, after.text.length - end];
}

/** Pairs each run of removed lines with an equally long run of added ones. */
function markChanges(lines: DiffLine[]): void {
  const runOf = (kind: DiffLine['kind'], from: number): number => {
    let end = from;
    while (lines[end]?.kind === kind) end++;
    return end - from;
  };
  for (let at = 0; at < lines.length; ) {
    const removed = runOf('removed', at);
    if (removed > 0 && runOf('added', at + removed) === removed) {
      for (let i = at; i < at + removed; i++) markChange(lines[i] as DiffLine, lines[i + removed] as DiffLine);
    }
    at += removed || 1;
  }
}

export function parsePatch(patch: string): FileDiff[] {
  const files: FileDiff[] = [];
  let oldNumber = 0;
  let newNumber = 0;
  for (const line of patch.split('\n')) {
    if (line.startsWith('diff --git ')) files.push({ path: pathOf(line), notes: [], added: 0, removed: 0, lines: [] });
    const file = files.at(-1);
    if (!file) continue;
    const hunk = /^@@ -(\d+)(?:,\d+)? \+(\d+)/.exec(line);
    const text = line.slice(1);
    if (hunk) {
      oldNumber = Number(hunk[1]);
      newNumber = Number(hunk[2]);
      file.lines.push({ kind: 'hunk', text: line });
    } else if (file.lines.length === 0) {
      readHeader(file, line);
    } else if (line.startsWith('+')) {
      file.lines.push({ kind: 'added', text, newNumber: newNumber++ });
      file.added++;
    } else if (line.startsWith('-')) {
      file.lines.push({ kind: 'removed', text, oldNumber: oldNumber++ });
      file.removed++;
    } else if (line.startsWith(' ')) {
      file.lines.push({ kind: 'context', text, oldNumber: oldNumber++, newNumber: newNumber++ });
    } else if (line.startsWith('\\')) {
      file.lines.push({ kind: 'note', text: text.trim() });
    }
  }
  for (const file of files) markChanges(file.lines);
  return files;
}
