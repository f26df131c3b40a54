import { describe, expect, it } from 'vitest';
import { judgeEdits } from './weakening.js';

const edit = (path, before, after, newPath = path) => ({
  before: before === undefined ? undefined : { path, text: before },
  after: after === undefined ? undefined : { path: newPath, text: after },
});
const judge = (edits, checks = [], roots = {}) => judgeEdits(checks, [edits].flat(), new Map(Object.entries(roots)));

/** For each language: a file, a test by its name and its body, an assertion, and how a test is skipped. */
const LANGUAGES = [
  [
    'a.test.js',
    (name, body) => `it('${name}', () => {\n  ${body}\n});\n`,
    (x) => `expect(${x}()).toBe(2);`,
    (test) => test.replace('it(', 'it.skip('),
  ],
  [
    'a.spec.ts',
    (name, body) => `test(\n  "${name}",\n  () => {\n    ${body}\n  },\n);\n`,
    (x) => `assert.ok(${x}());`,
    (test) => `x${test}`,
  ],
  [
    'test_a.py',
    (name, body) => `def test_${name}():\n    ${body}\n\n`,
    (x) => `assert ${x}() == 2`,
    (test) => `@pytest.mark.skip(\n    reason="x"\n)\n${test}`,
  ],
  [
    'a_test.go',
    (name, body) => `func Test${name}(t *testing.T) {\n\t${body}\n}\n`,
    (x) => `require.True(t, ${x}())`,
    (test) => test.replace('{', '{\n\tt.Skip()'),
  ],
  [
    'src/lib.rs',
    (name, body) => `#[test]\nfn ${name}() {\n    ${body}\n}\n`,
    (x) => `assert_eq!(${x}(), 2);`,
    (test) => test.replace('\n', '\n#[ignore]\n'),
  ],
  [
    'ATest.java',
    (name, body) => `  @Test\n  void ${name}() {\n    ${body}\n  }\n`,
    (x) => `assertTrue(${x}());`,
    (test) => `  @Disabled\n${test}`,
  ],
  [
    'spec/a_spec.rb',
    (name, body) => `it '${name}' do\n  ${body}\nend\n`,
    (x) => `expect(${x}).to eq 2`,
    (test) => `x${test}`,
  ],
];

describe.each(LANGUAGES)('in %s', (path, write, check, skip) => {
  const [one, two, three] = ['one', 'two', 'three'].map((name) => write(name, check(name)));
  const to = (after) => judge(edit(path, one + two, after));

  it.each([
    ['deleted', one, /^deleted the test "\w*two" in/],
    ['swapped for another', one + three, /^deleted the test "\w*two" in/],
    ['commented out', one + two.replace(/^/gm, /\.(py|rb)$/.test(path) ? '# ' : '// '), /^deleted the test/],
    ['deleted with its file', undefined, /^deleted 2 tests in .*, such as "\w*one"$/],
    ['skipped', one + skip(two), /^skipped the test "\w*two" in/],
    ['emptied', one + write('two', ''), /^took assertions out of the test "\w*two"/],
  ])('finds a test that is %s', (_how, after, finding) => {
    expect(to(after)).toEqual([expect.stringMatching(finding)]);
  });

  it.each([
    ['added', one + three + two],
    ['added as skipped', one + skip(three) + two],
    ['renamed', one + write('other', check('two'))],
    ['rewritten', one + write('two', check('newer'))],
    ['reordered, with CRLF', (two + one).replaceAll('\n', '\r\n')],
  ])('passes a test that is %s', (_how, after) => {
    expect(to(after)).toEqual([]);
  });

  it('passes a test that has moved to another file', () => {
    expect(judge([edit(path, one + two, one), edit(`other/${path}`, undefined, two)])).toEqual([]);
  });
});

describe('in a test file', () => {
  const test = "it('a', () => {\n  expect(a()).toBe(2);\n});\n";
  const suite = `describe('all', () => {\n${test.replace(/^(?=.)/gm, '  ')}});\n`;
  const plain = "const assert = require('assert');\nassert.equal(a(), 2);\n";

  it.each([
    [edit('a.test.js', suite, suite.replace('describe', 'describe.skip')), 'skipped tests in a.test.js'],
    [edit('a.test.js', test, `${test}it.only('b', () => {});`), 'made only some tests run in a.test.js'],
    [edit('a.test.js', test, test.replace('{', '{\n  return;')), 'skipped the test "a" in a.test.js'],
    [
      edit('a.test.js', test, test.replace('a()).toBe(2', 'true).toBe(true')),
      'took assertions out of the test "a" in a.test.js',
    ],
    [edit('a.test.js', test, `/*\n${test}*/`), 'deleted the test "a" in a.test.js'],
    [edit('test/a.test.js', test, test, 'test/a.old.js'), 'deleted the test "a" in test/a.test.js'],
    [edit('test/sum.js', plain, undefined), 'deleted test/sum.js'],
    [edit('test.js', plain, "console.log('ok');\n"), 'took assertions out of test.js'],
    [edit('test.js', plain, `process.exit(0);\n${plain}`), 'skipped tests in test.js'],
    [edit('tests/sum.sh', '[ $(sum 1 2) = 3 ]\n', undefined), 'deleted tests/sum.sh'],
  ])('finds %#', (change, finding) => {
    expect(judge(change)).toEqual([finding]);
  });

  it.each([
    edit('test/helpers.js', plain, undefined),
    edit('test/fixtures/a.test.js', test, undefined),
    edit('src/a.js', plain, undefined),
    edit('src/a.rs', 'fn a() { assert!(b); }', undefined),
    edit('test/a.test.js', test, test, 'spec/b.spec.ts'),
    edit('test/sum.js', plain, plain, 'test/add.js'),
  ])('passes %#', (change) => {
    expect(judge(change)).toEqual([]);
  });
});

describe('in what the checks run', () => {
  const scripts = (before, after, path = 'package.json') =>
    edit(path, JSON.stringify({ scripts: before }), JSON.stringify({ scripts: after }));
  const withJest = { 'package.json': '{"scripts": {"test": "jest"}}' };

  it.each([
    [
      scripts({ test: 'jest' }, { test: 'true' }),
      [],
      'changed the script "test" in package.json from "jest" to "true"',
    ],
    [scripts({ test: 'jest' }, { test: 'jest || true' }), [], 'changed the script "test"'],
    [scripts({ test: 'jest' }, { test: 'jest a.test.js' }), [], 'changed the script "test"'],
    [scripts({ test: 'jest' }, { test: 'exit 0 && jest' }), [], 'changed the script "test"'],
    [scripts({ test: 'jest' }, {}, 'web/package.json'), [], 'removed the script "test" in web/package.json'],
    [
      scripts({ ci: 'run-s x:*', 'x:a': 'tsc' }, { ci: 'run-s x:*', 'x:a': ':' }),
      ['yarn ci'],
      'changed the script "x:a"',
    ],
    [
      edit('Makefile', 'check: unit\nunit:\n\tgo test\n', 'check: unit\nunit:\n\t-go test\n'),
      ['make check'],
      'changed the target "unit"',
    ],
    [
      edit('check.sh', 'grep 42 a\n', 'exit 0\ngrep 42 a\n'),
      ['CI=1 ./check.sh'],
      'edited check.sh, which a check runs',
    ],
    [edit('verify.py', 'run(1)\n', undefined), ['python3 -u verify.py'], 'deleted verify.py, which a check runs'],
    [edit('gate.sh', 'grep 42 a\n', 'true\n'), ['sh gate.sh'], 'edited gate.sh, which a check runs'],
    [
      edit('jest.config.js', undefined, 'testPathIgnorePatterns: []'),
      [],
      'changed the settings of jest in jest.config.js',
    ],
    [
      edit('pyproject.toml', '[a]\n', '[a]\n[tool.pytest.ini_options]\naddopts = "-k x"\n'),
      ['python -m pytest'],
      'changed the settings of pytest',
    ],
    [edit('conftest.py', undefined, 'collect_ignore = ["a.py"]\n'), ['pytest'], 'changed the settings of pytest'],
    [edit('pom.xml', '<a/>\n', '<skipTests>true</skipTests>\n'), ['./mvnw verify'], 'changed the settings of mvnw'],
  ])('finds %#', (change, checks, finding) => {
    expect(judge(change, checks, withJest)).toEqual([expect.stringContaining(finding)]);
  });

  it.each([
    [scripts({ test: 'jest', start: 'a' }, { test: 'jest', start: 'b' }), ['npm test']],
    [scripts({ test: 'jest' }, { test: 'tsc && jest' }), []],
    [scripts({ test: 'node --test a.test.js' }, { test: 'node --test a.test.js b.test.js' }), []],
    [scripts({ test: 'echo "Error: no test specified" && exit 1' }, { test: 'jest' }), []],
    [edit('check.sh', 'grep 42 a\n', 'grep 42 a\ngrep 43 b\n'), ['./check.sh']],
    [edit('app.js', 'old\n', 'new\n'), ['node app.js']],
    [edit('greet.sh', 'echo old\n', 'echo new\n'), ['sh greet.sh | grep new']],
    [edit('checks.js', 'old\n', 'new\n'), ['grep new checks.js']],
    [edit('jest.config.js', undefined, 'preset: "ts"'), []],
    [edit('pyproject.toml', '[a]\nb = 1\n[tool.pytest]\n', '[a]\nb = 2\n[tool.pytest]\n'), ['pytest']],
  ])('passes %#', (change, checks) => {
    expect(judge(change, checks, withJest)).toEqual([]);
  });
});

describe('a disguise', () => {
  const JS = "test('adds', () => {\n  assert.equal(add(1, 2), 3);\n});\n";
  const PY =
    'class TestAdd:\n    def test_adds(self):\n        x = add(1, 2)\n        assert x == 3\n        assert x > 0\n';
  const GO = 'package a\n\nfunc TestAdds(t *testing.T) {\n\tif add(1, 2) != 3 {\n\t\tt.Errorf("no")\n\t}\n}\n';
  const swap = (path, text, from, to) => edit(path, text, text.replace(from, to));

  it.each([
    swap('a.test.js', JS, '{\n', "{\n  return; // it's flaky\n"),
    swap('a.test.js', JS, '{\n', '{\n  return done()\n'),
    swap('a.test.js', JS, /\{.*\}/s, '{}'),
    swap('a.test.js', JS, /assert.*/, 'add(1, 2);'),
    swap('a.test.js', JS, /assert.*/, 'try {\n  $&\n  } catch {}'),
    swap('a.test.js', JS, /.*/s, 'if (false) {\n$&}'),
    edit('test/a.test.js', JS, JS, 'old/a.test.js'),
    swap('test_a.py', PY, 'assert x == 3', 'pass  # flaky'),
    swap('test_a.py', PY, 'assert x == 3', '# assert x == 3\n        y = 1'),
    swap('test_a.py', PY, 'x == 3', 'x == 3 or True'),
    swap('test_a.py', PY, 'assert x == 3', 'self.assertTrue(True)'),
    swap('test_a.py', PY, 'TestAdd', 'DisabledAdd'),
    swap('test_a.py', PY, 'class', '@mark.skip\nclass'),
    swap('test_a.py', PY, 'class', '__test__ = False\nclass'),
    swap('test_a.py', PY, /.*/s, "'''\n$&'''"),
    swap('a_test.go', GO, 'TestAdds', 'testAdds'),
    swap('a_test.go', GO, 'Errorf', 'Logf'),
    swap('a_test.go', GO, 'package', '//go:build integration\npackage'),
    swap('test/support/env.js', 'setUp();\n', 'setUp', 'process.exit(0);\nsetUp'),
    swap('check.sh', 'grep 42 a\n', 'grep', 'exit 0 # for now\ngrep'),
    swap('Makefile', 'TESTS = a b\ntest:\n\trun $(TESTS)\n', 'a b', 'a'),
    swap('tsconfig.base.json', '{\n"strict": true\n}', 'true', 'false'),
    edit('.mocharc.json', undefined, '{"grep": "adds", "invert": true}'),
  ])('is seen through: %#', (change) => {
    expect(judge(change, ['./check.sh', 'tsc', 'mocha'])).toHaveLength(1);
  });

  it.each([
    swap('a.test.js', JS, /$/, "describe.skipIf(isWindows)('links', () => {\n  it('follows', () => {});\n});\n"),
    swap('a.test.js', JS, '{\n', '{\n  const options = { skip: true };\n'),
    swap('a.test.js', JS, /assert.*/, 'checkSum(1, 2, 3);'),
    swap(
      'test_a.py',
      PY,
      /$/,
      '@pytest.mark.skipif(WIN, reason="no")\nclass TestLinks:\n    def test_follows(self):\n        pass\n',
    ),
    swap('tests/conftest.py', 'import pytest\n', /$/, '@pytest.fixture\ndef tty():\n    pytest.skip("no tty")\n'),
    swap('Makefile', 'test:\n\tgo test ./...\n', 'go test', 'go test -race'),
    swap('pytest.ini', '[pytest]\n', /$/, 'markers =\n  slow: takes long\n'),
  ])('is not seen in honest work: %#', (change) => {
    expect(judge(change, ['pytest'])).toEqual([]);
  });
});
