// Whether a change edits the settings of a test runner or a linter that the checks run.
import { basename } from 'node:path';
import type { Edit } from './lost-tests.js';
import { withoutRemark } from './test-source.js';

export function parsePackage(text: string): Record<string, unknown> {
  try {
    return Object(JSON.parse(text.trimStart()));
  } catch {
    return {};
  }
}

interface ToolSettings {
  tools: string[];
  file: RegExp;
  /** The part of the file that is the tool's, where it shares the file. */
  part?(text: string): string;
}

const iniSections =
  (heading: RegExp) =>
  (text: string): string =>
    text
      .split(/^(?=\[)/m)
      .filter((section) => heading.test(section))
      .join('');
const linesWith =
  (pattern: RegExp) =>
  (text: string): string =>
    text
      .split('\n')
      .filter((line) => pattern.test(line))
      .join('\n');
const packageKey =
  (key: string) =>
  (text: string): string =>
    JSON.stringify(parsePackage(text)[key]) ?? '';

const TOOL_SETTINGS: ToolSettings[] = [
  { tools: ['jest'], file: /^jest\.config\./ },
  { tools: ['jest'], file: /^package\.json$/, part: packageKey('jest') },
  { tools: ['mocha'], file: /^(?:\.mocharc\.|mocha\.opts$)/ },
  { tools: ['mocha'], file: /^package\.json$/, part: packageKey('mocha') },
  { tools: ['vitest'], file: /^vitest\.config\./ },
  { tools: ['playwright'], file: /^playwright\.config\./ },
  { tools: ['eslint'], file: /^(?:eslint\.config\.|\.eslint(?:rc|ignore))/ },
  { tools: ['tsc'], file: /^tsconfig.*\.json$/, part: linesWith(/"(?:strict\w*|no[A-Z]\w*|exclude|checkJs)"/) },
  {
    tools: ['pytest', 'tox'],
    file: /^(?:pytest\.ini|pyproject\.toml|setup\.cfg|tox\.ini)$/,
    part: iniSections(/^\[(?:tool[.:])?pytest/),
  },
  { tools: ['pytest', 'tox'], file: /^conftest\.py$/, part: linesWith(/collect_ignore|ignore_collect|modifyitems/) },
  { tools: ['mypy'], file: /^(?:\.?mypy\.ini|pyproject\.toml|setup\.cfg)$/, part: iniSections(/^\[+(?:tool\.)?mypy/) },
  { tools: ['ruff'], file: /^\.?ruff\.toml$/ },
  { tools: ['ruff'], file: /^pyproject\.toml$/, part: iniSections(/^\[tool\.ruff/) },
  { tools: ['biome'], file: /^biome\.jsonc?$/, part: linesWith(/"off"|false|"!|ignore/) },
  { tools: ['golangci-lint'], file: /^\.golangci\./ },
  { tools: ['npm'], file: /^\.npmrc$/, part: linesWith(/script-shell/) },
  { tools: ['rspec'], file: /^\.rspec$/ },
  { tools: ['phpunit'], file: /^phpunit\.xml/ },
  { tools: ['mvn', 'mvnw'], file: /^pom\.xml$/, part: linesWith(/skipTests|test\.skip|FailureIgnore|<exclude>.*Test/) },
  {
    tools: ['gradle', 'gradlew'],
    file: /^build\.gradle/,
    part: linesWith(/ignoreFailures|excludeTests|enabled = false/),
  },
  { tools: ['cargo'], file: /^Cargo\.toml$/, part: linesWith(/^(?:auto|doc)?tests? = false/) },
];
/** Settings may be added, as with a first test, unless they leave something out. */
const LEAVES_OUT =
  /ignore|exclude|deselect|modifyitems|skip|disable|\boff\b|false|grep|noCheck|passWithNoTests|script-shell|-[km] /i;
/** Among settings that were there before, these narrow what runs too. */
const NARROWS = /include|match|pattern|testpaths|roots/i;

export function isToolSettings(path: string): boolean {
  return TOOL_SETTINGS.some(({ file }) => file.test(basename(path)));
}

/** Its lines, without comments, indentation and closing commas. */
export function meaningOf(text: string): string[] {
  const lines = text.split('\n').map((line) => withoutRemark(line.trim()).replace(/,$/, ''));
  return lines.filter((line) => line && !/^(?:#|\/\/)/.test(line));
}

/** `programs` are those that the checks come to. */
export function* onSettings({ before, after }: Edit, programs: ReadonlySet<string>): Generator<string> {
  const path = before?.path ?? after?.path ?? '';
  for (const { tools, file, part = (text: string): string => text } of TOOL_SETTINGS) {
    const tool = tools.find((each) => programs.has(each));
    if (!tool || !file.test(basename(path))) continue;
    const [old, now] = [before, after].map((side) => new Set(meaningOf(part(side?.text ?? '')))) as [
      Set<string>,
      Set<string>,
    ];
    const weakens = (line: string): boolean =>
      !old.has(line) && (LEAVES_OUT.test(line) || (old.size > 0 && NARROWS.test(line)));
    // A new entry may extend a list of what is left out.
    const isListed = now.size > old.size && [...old].some((line) => LEAVES_OUT.test(line) && /[[:]$/.test(line));
    if ([...old].some((line) => !now.has(line)) || [...now].some(weakens) || isListed) {
      yield `changed the settings of ${tool} in ${path}`;
    }
  }
}
