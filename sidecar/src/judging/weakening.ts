// Reads the files that a change may have weakened the tests in, and hands them to the two rules.
import { callBounded } from '../workspace/bounded-call.js';
import { type Git, lineEnded, shown } from '../workspace/git.js';
import { findEditedChecks, mayDefineChecks, ROOT_FILES } from './edited-checks.js';
import { type Edit, findLostTests } from './lost-tests.js';
import { mayHoldTests } from './test-source.js';

const MOST_FILES = 2_000;
const FILE_BYTES = 1024 * 1024;
const TOTAL_BYTES = 32 * 1024 * 1024;
const JUDGE_LIMIT_MS = 20_000;

type Side = { path: string; id: string };
type Touched = { before?: Side; after?: Side };

async function listTouched(git: Git, from: string, to: string): Promise<Touched[]> {
  const records = await git.records('diff-tree', '-r', '-z', '--find-renames', from, to);
  const touched: Touched[] = [];
  for (let at = 0; at < records.length; at++) {
    const [, , wasId = '', id = '', status = ''] = (records[at] as string).split(' ');
    const was = shown(records[++at] as string);
    const path = status.startsWith('R') ? shown(records[++at] as string) : was;
    touched.push({
      before: status === 'A' ? undefined : { path: was, id: wasId },
      after: status === 'D' ? undefined : { path, id },
    });
  }
  return touched;
}

/** The text of those of `names` that are files, as far as the limits allow. */
async function readTexts(git: Git, names: readonly string[]): Promise<Map<string, string>> {
  const listed = await git.fed(lineEnded(names)).lines('cat-file', '--batch-check=%(objecttype) %(objectsize)');
  let room = TOTAL_BYTES;
  const wanted = names.flatMap((name, index) => {
    const [type, digits] = (listed[index] ?? '').split(' ');
    const size = Number(digits);
    if (type !== 'blob' || size > Math.min(FILE_BYTES, room)) return [];
    room -= size;
    return { name, size };
  });
  const bytes = await git.fed(lineEnded(wanted.map(({ name }) => name))).bytes('cat-file', '--batch=');
  const texts = new Map<string, string>();
  let end = -1;
  for (const { name, size } of wanted) {
    // Each file stands between two line ends.
    const begin = end + 2;
    end = begin + size;
    texts.set(name, bytes.toString('utf8', begin, end));
  }
  return texts;
}

export function judgeEdits(checks: string[], edits: Edit[], roots: Map<string, string>): string[] {
  return [...findLostTests(edits), ...findEditedChecks(checks, edits, roots)];
}

/** How the change from one tree to another weakens the tests. Each finding ends a sentence that begins "The work". */
export async function findWeakening(
  git: Git,
  change: { from: string; to: string },
  checks: string[],
  signal: AbortSignal,
): Promise<string[]> {
  const matters = (side: Side | undefined): boolean =>
    !!side && (mayHoldTests(side.path) || mayDefineChecks(side.path));
  const touched = (await listTouched(git, change.from, change.to))
    .filter(({ before, after }) => matters(before) || matters(after))
    .slice(0, MOST_FILES);
  if (touched.length === 0) return [];
  const rootNames = ROOT_FILES.map((path) => `${change.from}:${path}`);
  const ids = touched.flatMap(({ before, after }) => [before?.id ?? [], after?.id ?? []].flat());
  const texts = await readTexts(git, [...rootNames, ...ids]);
  const withText = (side: Side | undefined): Edit['before'] =>
    side && { path: side.path, text: texts.get(side.id) ?? '' };
  // A file that was too large to read would look emptied.
  const edits = touched
    .filter(({ after }) => !after || texts.has(after.id))
    .map(({ before, after }) => ({ before: withText(before), after: withText(after) }));
  const roots = new Map(ROOT_FILES.map((path) => [path, texts.get(`${change.from}:${path}`) ?? '']));
  // The patterns are ours, but the text is not.
  return callBounded(
    { module: import.meta.url, name: 'judgeEdits', args: [checks, edits, roots] },
    JUDGE_LIMIT_MS,
    signal,
  );
}
