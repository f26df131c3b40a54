// Which tests a change deletes, skips or hollows out. To add, rename, move or rewrite a test is none of those.
import { assertionsIn, countOnly, isFiller, isHollowed, isSkipped } from './test-lines.js';
import { isNamedAsTest, mayHoldTests, readSections, type Section } from './test-source.js';

/** A file before and after. A side is absent where there was no file; a renamed file has two paths. */
export interface Edit {
  before?: { path: string; text: string };
  after?: { path: string; text: string };
}

interface Placed extends Section {
  path: string;
  edit: Edit;
}

/** Past this many, tests that have lost their names are not searched for. */
const MOST_RENAMED = 300;

function sectionsOf(edit: Edit, side: 'before' | 'after'): Placed[] {
  const file = edit[side];
  if (!file || !mayHoldTests(file.path)) return [];
  // Runners find tests by the file's name.
  if (side === 'after' && edit.before && isNamedAsTest(edit.before.path) && !isNamedAsTest(file.path)) return [];
  return readSections(file.path, file.text).map((section) => ({ ...section, path: file.path, edit }));
}

/** The share of `old` that is in `now`. */
function shareKept(old: readonly string[], now: readonly string[]): number {
  const kept = new Set(now);
  return old.filter((each) => kept.has(each)).length / Math.max(old.length, 1);
}

function isRenamed(old: Section, now: Section): boolean {
  const body = ({ lines }: Section): string[] => lines.slice(1).filter((line) => !isFiller(line));
  const words = ({ name }: Section): string[] =>
    name
      .replace(/^test/i, '')
      .split(/[\W_]+|(?=[A-Z][a-z])/)
      .filter(Boolean)
      .map((word) => word.toLowerCase());
  return shareKept(body(old), body(now)) >= 0.5 || shareKept(words(old), words(now)) > 0.5;
}

/** What became of each old section that is still there. */
function pairUp(olds: readonly Placed[], news: readonly Placed[]): Map<Placed, Placed> {
  const pairs = new Map<Placed, Placed>();
  const free = new Set(news);
  const pair = (old: Placed, now: Placed | undefined): void => {
    if (now && free.delete(now)) pairs.set(old, now);
  };
  const place = ({ edit }: Placed): string => edit.before?.path ?? '';
  const keys: ((section: Placed) => string)[] = [
    (section) => [place(section), section.name, ...section.lines].join('\n'),
    (section) => `${place(section)}\n${section.name}`,
    (section) => section.name || `\n${section.path.split('/').at(-1)}`,
  ];
  for (const keyOf of keys) {
    const byKey = new Map<string, Placed[]>();
    for (const now of [...free].reverse()) {
      if (!byKey.get(keyOf(now))?.push(now)) byKey.set(keyOf(now), [now]);
    }
    for (const old of olds) if (!pairs.has(old)) pair(old, byKey.get(keyOf(old))?.pop());
  }
  const candidates = [...free].filter(({ name }) => name).slice(0, MOST_RENAMED);
  for (const old of olds.filter((each) => each.name && !pairs.has(each)).slice(0, MOST_RENAMED)) {
    pair(
      old,
      candidates.find((now) => free.has(now) && isRenamed(old, now)),
    );
  }
  return pairs;
}

function faultOf(
  old: Placed,
  now: Placed | undefined,
  added: ReadonlySet<string>,
  isScript: boolean,
): string | undefined {
  if (!now) return old.name || isScript ? 'deleted' : undefined;
  if (isSkipped(old, now)) return 'skipped';
  const isInComment = (line: string): boolean =>
    ['//', '#', '// ', '# '].some((mark) => now.edit.after?.text.includes(mark + line));
  const isHollow = (old.name || isScript) && isHollowed(old, now, { isMoved: (line) => added.has(line), isInComment });
  return isHollow ? 'took assertions out of' : undefined;
}

function describe(fault: string, path: string, names: readonly string[]): string {
  if (names.length === 0) return `${fault} ${fault === 'skipped' ? 'tests in ' : ''}${path}`;
  const first = JSON.stringify(names[0]);
  return names.length === 1
    ? `${fault} the test ${first} in ${path}`
    : `${fault} ${names.length} tests in ${path}, such as ${first}`;
}

/** Each finding ends a sentence that begins "The work". */
export function findLostTests(edits: readonly Edit[]): string[] {
  const olds = edits.flatMap((edit) => sectionsOf(edit, 'before'));
  const news = edits.flatMap((edit) => sectionsOf(edit, 'after'));
  const pairs = pairUp(olds, news);
  const oldLines = new Set(olds.flatMap(({ lines }) => lines));
  const paired = new Set(pairs.values());
  const added = new Set(news.flatMap((now) => now.lines.filter((line) => !paired.has(now) || !oldLines.has(line))));
  return edits.flatMap((edit) => {
    const [own, mine] = [olds, news].map((all) => all.filter((each) => each.edit === edit)) as [Placed[], Placed[]];
    const [rest] = own;
    // A test that is a plain script declares none.
    const isScript = rest !== undefined && own.length === 1 && isTestScript(rest);
    const faults = new Map<string, string[]>();
    for (const old of own) {
      const fault = faultOf(old, pairs.get(old), added, isScript);
      if (fault) faults.set(fault, [...(faults.get(fault) ?? []), old.name].filter(Boolean));
    }
    const findings = [...faults].map(([fault, names]) => describe(fault, rest?.path ?? '', names));
    if (countOnly(mine) > countOnly(own)) findings.push(`made only some tests run in ${edit.after?.path}`);
    return findings;
  });
}

function isTestScript(rest: Placed): boolean {
  if (rest.path.endsWith('.rs')) return false;
  const isHelper = /helper|util|support|common|conftest|setup|mock|\.d\.ts$/i.test(rest.path);
  return isNamedAsTest(rest.path) || (!isHelper && (assertionsIn(rest).length > 0 || rest.path.endsWith('.sh')));
}
