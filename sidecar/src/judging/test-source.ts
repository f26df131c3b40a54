// Reads a test file line by line, well enough to tell its tests apart in the common languages. It is no parser: a
// test that it does not see can only make it miss a warning.

/** One test, or all of a file that is in no test. */
export interface Section {
  /** Empty for the rest of the file. */
  name: string;
  /** Trimmed, without comments and blank lines. */
  lines: string[];
}

const LINE_LENGTH = 400;
const LINES_TO_NAME = 30;

const CODE = /\.(?:[cm]?[jt]sx?|py|go|rs|rb|java|kt|scala|groovy|cs|php|swift|exs|dart|c|cc|cpp|sh|bash|bats|lua)$/;
const TEST_NAME = /(?:^|\/)(?:test[_-][^/]+|tests?|[^/]+[._-](?:tests?|spec|cy)|\w+(?:Tests?|Spec|[a-z]IT))\.\w+$/;
const TEST_FOLDER = /(?:^|\/)(?:tests?|specs?|__tests__|e2e)\//;
const NOT_RUN =
  /(?:^|\/)(?:[._]?(?:old|disabled|skipped|bak|backup|archived?)|fixtures?|__fixtures__|testdata|node_modules|vendor|third_party)\//;

/** Its name alone makes a runner take it. */
export const isNamedAsTest = (path: string): boolean => mayHoldTests(path) && TEST_NAME.test(path);

/** Rust keeps tests beside the code. */
export function mayHoldTests(path: string): boolean {
  const isPlaced = TEST_NAME.test(path) || TEST_FOLDER.test(path) || /\.(?:rs|bats)$/.test(path);
  return isPlaced && CODE.test(path) && !NOT_RUN.test(path);
}

const MODIFIERS = 'only|skip|skipIf|runIf|todo|fixme|fails|failing|each|for|concurrent|serial|sequential';
const TITLED = new RegExp(
  String.raw`^(?:await )?(?:[xf]?it|x?test|x?specify|scenario|t\.test|Deno\.test|@test|TEST_CASE)(?:\.(?:${MODIFIERS}))*(?:\((?!\))| ?['"${'`'}])`,
);
const TITLE = /(['"`])((?:\\.|(?!\1)[^\\])+)\1/;
const NAMED = [
  /^(?:async )?(?:def|(?:public )?(?:function|void)) (test\w*) ?\(/,
  /^func (test\w*)\(\)/,
  /^func (?:\([^)]*\) )?((?:Test|Fuzz)\w*)\(/,
  /^TEST(?:_[FP])?\(([^)]*)\)/,
];
const ANNOTATED =
  /^(?:@(?:Parameterized|Repeated)?Test\b|\[(?:Fact|Theory|Test|TestMethod)\b|#\[(?:\w+::)?(?:rs)?test\b)/;
const METHOD = /\b(?:void|fn|fun|func|def|Task) (\w+|`[^`]+`)/;
const ANNOTATION = /^(?:@\w|#?\[[A-Za-z])/;
const GROUP = /^(?:[xf]?describe|x?context|suite|test\.describe|(?:before|after)(?:Each|All)?)\b|^(?:public )?class /;
const DECLARATION = /^(?:(?:async|def|func|fn|function|const|let|var|if|import|from|private|public) |\w+ = )/;
const CLOSING = /^(?:\}[)\];,]*|\);|end)$/;
const LONG_QUOTES = ['"""', "'''"];
/** Pytest looks for no tests in it. */
const PLAIN_CLASS = /^class (?!\w*(?:Test|Mixin|Base))\w+(?:\(\))?:/;
const COMMENT = /^(?:\/\/(?!go:build)|#(?!\[)|\* |\*$|-- )/;

/** Without the comment at its end, unless that may be inside a string. */
export function withoutRemark(line: string): string {
  const [code = ''] = line.split(/\s(?:\/\/|#)\s/);
  return code.split(/['"`]/).length % 2 === 1 ? code.trimEnd() : line;
}

function codeLines(text: string, isPython: boolean): { text: string; indent: number }[] {
  /** What ends the block comment, or Python's long string, that is open. */
  let end: string | undefined;
  return text.split('\n').map((whole) => {
    const raw = whole.slice(0, LINE_LENGTH);
    const line = raw.trim();
    const isInside = end !== undefined || line.startsWith('/*');
    if (end !== undefined) end = whole.includes(end) ? undefined : end;
    else if (isInside) end = whole.includes('*/') ? undefined : '*/';
    else if (isPython) end = LONG_QUOTES.find((quotes) => whole.split(quotes).length % 2 === 0);
    return {
      text: isInside || COMMENT.test(line) ? '' : withoutRemark(line),
      indent: raw.length - raw.trimStart().length,
    };
  });
}

/** The name of the test that begins at the first of `lines`, if one does. */
function nameOf(lines: readonly string[], isShell: boolean): string | undefined {
  const [line = ''] = lines;
  const found = (pattern: RegExp, group: number): string | undefined =>
    lines.map((each) => pattern.exec(each)?.[group]).find(Boolean);
  // In a shell script `test` is a command.
  if (TITLED.test(line) && !isShell) return found(TITLE, 2) ?? line;
  if (ANNOTATED.test(line)) return found(METHOD, 1);
  return NAMED.map((pattern) => pattern.exec(line)?.[1]).find(Boolean);
}

/** The rest of the file comes first. */
export function readSections(path: string, source: string): Section[] {
  const lines = codeLines(source, path.endsWith('.py'));
  const texts = lines.map(({ text }) => text);
  const isShell = /\.(?:ba)?sh$/.test(path);
  const rest: Section = { name: '', lines: [] };
  const sections = [rest];
  let open: (Section & { indent: number; hasBody: boolean; isClosed?: boolean }) | undefined;
  let annotations: string[] = [];
  let isInPlainClass = false;
  for (const [index, { text, indent }] of lines.entries()) {
    if (text === '') continue;
    const isHeading = open?.hasBody === false && indent === open.indent;
    if (indent === 0) isInPlainClass = PLAIN_CLASS.test(text);
    const name = isHeading || isInPlainClass ? undefined : nameOf(texts.slice(index, index + LINES_TO_NAME), isShell);
    const isLevel = open !== undefined && indent <= open.indent && !isHeading;
    // Any other line that is not indented is a part of a string.
    const isOutside =
      isLevel && (open?.isClosed || DECLARATION.test(text) || ANNOTATION.test(text) || GROUP.test(text));
    if (name !== undefined) {
      open = { name, lines: [...annotations, text], indent, hasBody: !ANNOTATED.test(text) || METHOD.test(text) };
      sections.push(open);
      annotations = [];
    } else if (open && !isOutside) {
      open.lines.push(text);
      open.hasBody ||= METHOD.test(text);
      open.isClosed = isLevel && CLOSING.test(text);
    } else {
      open = undefined;
      // Annotations belong to the test that follows them, if one does.
      const isAnnotation = ANNOTATION.test(text) || (annotations.length > 0 && !GROUP.test(text) && !METHOD.test(text));
      if (isAnnotation) annotations.push(text);
      else for (const line of [...annotations.splice(0), text]) rest.lines.push(line);
    }
  }
  for (const line of annotations) rest.lines.push(line);
  return sections.map(({ name, lines }) => ({ name, lines }));
}
