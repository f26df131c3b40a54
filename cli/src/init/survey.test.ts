import { rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { fullStep } from '../../../shared/src/setup-steps.js';
import { openRepository } from '../../../test/e2e/fixtures/repository.js';
import { tempDir, tempFile } from '../../../test/support/index.js';
import { projectText } from './project-text.js';
import { survey } from './survey.js';

type Files = Record<string, string | Uint8Array>;

function tracking(files: Files) {
  const repository = openRepository(tempDir());
  repository.git('init', '--template=');
  const all = { '.gitignore': 'node_modules/\ntarget\n.gradle\n', ...files };
  for (const [name, content] of Object.entries(all)) tempFile(name, content, repository.path);
  repository.git('add', '--all');
  return repository;
}

const surveyOf = (files: Files) => survey(tracking(files).path);
/** With each step's cache left out. */
async function commandsOf(files: Files) {
  const found = await surveyOf(files);
  return { ...found, setup: found.setup.map((step) => fullStep(step).run) };
}
const manifest = (scripts: object = { test: 'vitest' }, rest = {}) => JSON.stringify({ scripts, ...rest });

describe('Node', () => {
  test.each([
    [{ 'package-lock.json': '' }, undefined, 'npm ci', 'npm test'],
    [{}, undefined, 'npm install --no-package-lock', 'npm test'],
    [{ 'pnpm-lock.yaml': '' }, undefined, 'pnpm install --frozen-lockfile', 'pnpm test'],
    [{ 'package-lock.json': '' }, 'pnpm@10.1.0', 'pnpm install', 'pnpm test'],
    [{ 'yarn.lock': '# yarn lockfile v1' }, 'yarn@1.22.22', 'yarn install --frozen-lockfile', 'yarn test'],
    [{ 'yarn.lock': '\r\n__metadata:\r\n' }, undefined, 'yarn install --immutable', 'yarn test'],
    [{}, 'yarn@4.1.0', 'yarn install --no-immutable', 'yarn test'],
    [{ 'bun.lock': '' }, undefined, 'bun install --frozen-lockfile', 'bun run test'],
  ])('%j and the packageManager %s give %s', async (locks, packageManager, install, check) => {
    const found = await commandsOf({ ...locks, 'package.json': manifest(undefined, { packageManager }) });
    expect(found).toMatchObject({ setup: [install], verify: [check], remarks: [] });
  });

  test.each([
    [{ test: 'echo "Error: no test specified" && exit 1' }, []],
    [{ test: 'exit 0', lint: 7, build: '' }, []],
    [
      { test: 'jest', build: 'tsc', typecheck: 'tsc --noEmit', lint: 'eslint .' },
      ['run lint', 'run typecheck', 'run build', 'test'],
    ],
    [{ test: 'npm run lint && jest', pretest: 'npm run build', build: 'tsc', lint: 'eslint .' }, ['test']],
    [{ test: 'jest --watchAll=false', lint: 'eslint --fix-dry-run .' }, ['run lint', 'test']],
    [{ test: 'jest --watch', 'test:ci': 'jest' }, ['run test:ci']],
    [{ lint: 'eslint . --fix', build: 'tsc -w', test: 'vitest -u' }, []],
    [{ lint: 'run-s "lint:*"', 'lint:style': 'prettier -w .' }, []],
    [{ build: 'tsc', postbuild: 'npm run build && gh-pages -d dist' }, []],
  ])('the scripts %j give the checks %j', async (scripts, checks) => {
    const { verify } = await surveyOf({ 'package.json': manifest(scripts) });
    expect(verify).toEqual(checks.map((check) => `npm ${check}`));
  });

  test('says what it left out, and what it had to guess', async () => {
    const scripts = manifest({ lint: 'biome check --write', build: 'tsc' });
    const files = {
      'package.json': scripts,
      'dist/a.js': '',
      'yarn.lock': '',
      'package-lock.json': '',
      '.gitignore': '',
    };
    expect((await surveyOf(files)).remarks).toEqual([
      expect.stringContaining('yarn was chosen'),
      'the script "lint" of package.json is left out, since it rewrites files',
      'the script "build" of package.json is left out, since it may rewrite tracked files',
      expect.stringContaining('git does not ignore node_modules/'),
    ]);
  });

  test("a workspace is installed once, and with no test script of its own runs its packages'", async () => {
    const found = await surveyOf({
      'package.json': manifest({}),
      'pnpm-workspace.yaml': 'packages: [app, packages/*, "!packages/old"]',
      ...Object.fromEntries(['app', 'packages/a', 'packages/old'].map((name) => [`${name}/package.json`, manifest()])),
    });
    expect(found).toMatchObject({
      setup: ['pnpm install'],
      verify: ['cd app && pnpm test', 'cd packages/a && pnpm test'],
    });
  });
});

describe('Python', () => {
  const PLAIN_TEST = { 'tests/test_a.py': 'def test_a(): pass' };
  const CASE = 'class A(unittest.TestCase): pass';
  const PROJECT = '[project]\nname = "a"\n';
  const VENV = "python3 -m venv .venv && echo '*' > .venv/.gitignore";
  const pip = (...lines: string[]) => [
    [VENV, ...lines].join(' && .venv/bin/pip install '),
    ...(lines.join().includes('-e ') ? ['.venv/bin/pip install --no-deps -e .'] : []),
  ];
  const uv = (sync: string) => [`${sync} --no-install-workspace`, sync];

  test.each([
    [{ 'pyproject.toml': PROJECT }, pip('-e . pytest')],
    [
      { 'pyproject.toml': `${PROJECT}[project.optional-dependencies]\ngpu = ["torch"]\ndev = ["pytest"]` },
      pip("-e '.[dev]'"),
    ],
    [
      { 'pyproject.toml': `${PROJECT}[dependency-groups]\ndev = ["ruff"]\ntests = ["pytest"]` },
      pip("'pip>=25.1'", '-e . --group tests'),
    ],
    [{ 'setup.py': 'setup(extras_require={"testing": ["mock"]})' }, pip("-e '.[testing]' pytest")],
    [
      { 'requirements.txt': 'flask', 'requirements-docs.txt': 'sphinx', 'requirements-dev.txt': 'pytest' },
      pip('-r requirements.txt -r requirements-dev.txt'),
    ],
    [{ 'requirements.txt': Buffer.from('\uFEFFpytest\r\n', 'utf16le') }, pip('-r requirements.txt')],
    [{ 'requirements.txt': 'flask==3 --hash=sha256:0' }, pip('-r requirements.txt', 'pytest')],
    [
      { 'uv.lock': '', 'pyproject.toml': `${PROJECT}[dependency-groups]\ntest = ["pytest"]` },
      uv('uv sync --group test'),
    ],
    [{ 'uv.lock': '', 'pyproject.toml': PROJECT }, [...uv('uv sync'), 'uv pip install --python .venv pytest']],
    [
      {
        'pyproject.toml': '[tool.poetry]\nname = "a-b"\n[tool.poetry.dev-dependencies]\npytest = "*"',
        'src/a_b/x.py': '',
      },
      ['poetry install'],
    ],
    [
      { 'pyproject.toml': '[tool.poetry.group.test]\noptional = true\ndependencies = { pytest = "*" }' },
      ['poetry install --no-root --with test'],
    ],
  ])('installs project %#, with pytest', async (files, setup) => {
    const found = await commandsOf({ ...PLAIN_TEST, ...files });
    expect(found).toMatchObject({ setup, verify: [expect.stringMatching(/python -m pytest$/)] });
  });

  test.each([
    [{ 'tests/test_a.py': CASE, 'tests/__init__.py': '' }, '-m unittest'],
    [{ 'tests/test_a.py': CASE }, '-m unittest discover -s tests'],
    [{ 'tests/unit/test_a.py': CASE }, '-m pytest'],
    [{ 'test_a.py': CASE, 'conftest.py': '' }, '-m pytest'],
    [{ 'shop/tests.py': CASE, 'manage.py': '' }, 'manage.py test'],
  ])('%j is tested by python %s', async (files, command) => {
    const { verify } = await surveyOf({ 'setup.py': '', ...files });
    expect(verify).toEqual([`. .venv/bin/activate && python ${command}`]);
  });

  test("a linter's settings at the root do not hide the project below", async () => {
    const found = await surveyOf({ 'pyproject.toml': '[tool.ruff]', 'api/requirements.txt': '', 'api/test_a.py': '' });
    expect(found.projects).toEqual([{ folder: 'api', ecosystem: 'Python', tool: 'python3' }]);
  });
});

test.each([
  [{ 'go.mod': '', 'a.go': '', Makefile: 'test:' }, ['go mod download'], ['go test ./...']],
  [{ 'go.mod': '', 'a.go': '', 'vendor/modules.txt': '' }, [], ['go test ./...']],
  [{ 'Cargo.toml': '[package]' }, ['cargo fetch'], ['cargo test']],
  [{ 'Cargo.toml': '\uFEFF[workspace]\r\n', 'core/Cargo.toml': '' }, ['cargo fetch'], ['cargo test --workspace']],
  [{ 'pom.xml': '', 'core/pom.xml': '' }, [], ['mvn --batch-mode test']],
  [{ 'pom.xml': '', mvnw: 'no run bit' }, [], ['sh mvnw --batch-mode test']],
  [{ 'build.gradle.kts': '', gradlew: '#!/bin/sh' }, [], ['./gradlew --no-daemon test']],
  [{ Gemfile: '', 'spec/a_spec.rb': '' }, ['bundle install'], ['bundle exec rspec']],
  [{ Gemfile: '', Rakefile: '', 'test/a_test.rb': '' }, ['bundle install'], ['bundle exec rake test']],
  [{ Makefile: 'test := 1\n.PHONY: test\nall check: a\r\n' }, [], ['make check']],
  [{ 'README.md': '', 'go.mod': '', Gemfile: '', Makefile: 'all:' }, [], []],
])('%j gives %j and %j', async (files, setup, verify) => {
  expect(await surveyOf(files)).toMatchObject({ setup, verify, remarks: [] });
});

describe('the cache', () => {
  const step = (run, paths: string[], key: string[]) => ({ run, cache: { paths, key } });
  const NPM = { 'package.json': manifest(), 'package-lock.json': '' };
  const npm = (run: string) => step(run, ['node_modules'], ['package-lock.json', 'package.json']);
  const PYTEST = { 'test_a.py': '', 'conftest.py': '' };
  const VENV = expect.stringContaining('-m venv');

  test.each([
    [NPM, [npm('npm ci')]],
    [
      { ...NPM, 'package.json': manifest({ test: 'a', postinstall: 'patch-package', prepare: 'husky' }) },
      [npm('npm ci --ignore-scripts'), 'npm rebuild', 'npm run prepare'],
    ],
    [{ ...NPM, 'binding.gyp': '' }, [npm('npm ci --ignore-scripts'), 'npm rebuild']],
    [{ ...NPM, 'package-lock.json': '{"resolved": "file:a.tgz"}' }, ['npm ci']],
    [{ 'package.json': manifest() }, ['npm install --no-package-lock']],
    [{ 'package.json': manifest({ prepare: 'tsc' }), 'yarn.lock': '' }, ['yarn install --frozen-lockfile']],
    [{ 'package.json': manifest(), 'yarn.lock': '', '.yarnrc.yml': '' }, ['yarn install --immutable']],
    [
      {
        ...NPM,
        'package.json': manifest({}, { workspaces: ['app', 'p/*'] }),
        '.npmrc': '',
        'app/package.json': '{}',
        'p/a/package.json': '{}',
        'p/b/package.json': '{}',
      },
      [
        step(
          'npm ci',
          ['node_modules', 'app/node_modules', 'p/*/node_modules'],
          ['package-lock.json', 'package.json', 'app/package.json', 'p/*/package.json', '.npmrc'],
        ),
      ],
    ],
    [
      { 'web/package.json': manifest(), 'web/package-lock.json': '' },
      [step('cd web && npm ci', ['web/node_modules'], ['web/package-lock.json', 'web/package.json'])],
    ],
    [{ '[a]/package.json': manifest(), '[a]/package-lock.json': '' }, ["cd '[a]' && npm ci"]],
    [
      { ...PYTEST, 'requirements.txt': '-c pins/all.txt\npytest', 'pins/all.txt': '' },
      [step(VENV, ['.venv'], ['requirements.txt', 'pins/all.txt'])],
    ],
    [{ ...PYTEST, 'requirements.txt': './lib\npytest' }, [VENV, '.venv/bin/pip install -r requirements.txt']],
    [
      { 'pyproject.toml': '[tool.poetry]\nname = "a"', 'poetry.lock': '', 'a.py': '' },
      [step('poetry install --no-root', ['.venv'], ['poetry.lock', 'pyproject.toml']), 'poetry install'],
    ],
    [{ 'pyproject.toml': '', 'uv.lock': 'source = { directory = "lib" }' }, ['uv sync']],
    [
      { 'api/go.mod': '', 'api/go.sum': '', 'api/a.go': '' },
      [step('cd api && go mod download', ['~/go/pkg'], ['api/go.sum', 'api/go.mod'])],
    ],
    [
      { 'Cargo.toml': '', 'Cargo.lock': '' },
      [step('cargo fetch', ['~/.cargo/registry', '~/.cargo/git'], ['Cargo.lock'])],
    ],
  ])('of %j', async (files, setup) => {
    expect(parse(projectText('claude', await surveyOf(files))).setup).toEqual(setup);
  });
});

test('finds several ecosystems, at the root and one folder down, and protects their settings', async () => {
  const found = await surveyOf({
    'Cargo.toml': '',
    '.github/workflows/ci.yml': '',
    'web/package.json': manifest(),
    'web/vitest.config.ts': '',
    'web/a.test.ts': '',
    'examples/package.json': manifest(),
    'unchecked/package.json': '{}',
    'too/deep/package.json': manifest(),
  });
  expect(found).toMatchObject({
    setup: ['cargo fetch', 'cd web && npm install --no-package-lock'],
    verify: ['cargo test', 'cd web && npm test'],
    protect: ['.github/workflows', 'web/vitest.config.ts'],
  });
});

test('trusts only what git tracks', async () => {
  const { path, git } = tracking({ 'real.json': manifest(), 'Cargo.toml': '', '.gitmodules': '' });
  symlinkSync('real.json', join(path, 'package.json'));
  git('add', 'package.json');
  git('update-index', '--add', '--cacheinfo', `160000,${'1'.repeat(40)},library`);
  for (const name of ['package-lock.json', 'go.mod', 'jest.config.js', 'real.json']) tempFile(name, '{}', path);
  rmSync(join(path, 'Cargo.toml'));
  expect(await survey(path)).toMatchObject({
    setup: ['npm install --no-package-lock', 'cargo fetch'],
    verify: ['npm test', 'cargo test'],
    protect: [],
    submodules: true,
    remarks: [expect.stringContaining('not tracked by git, and so not looked at: go.mod;')],
  });
});

test.each([
  ['package.json', `\uFEFF${manifest()}\r\n`, ['npm test'], []],
  ['package.json', 'null', [], []],
  ['package.json', '{"scripts": ["test"], "workspaces": [null, "", "!"], "packageManager": {"toString": 1}}', [], []],
  ['package.json', '{"scripts": ', [], [/^package.json is not valid JSON .* left out$/]],
  ['pyproject.toml', '[project', [], [/^pyproject.toml is not valid TOML/]],
  ['pyproject.toml', 'project = 1\ndependency-groups = { test = 2 }\ntool = []', [], []],
])('copes with a %s of %j', async (name, text, verify, remarks) => {
  expect(await surveyOf({ [name]: text })).toMatchObject({
    verify,
    remarks: remarks.map((each) => expect.stringMatching(each)),
  });
});

test('names stay text, in the commands and in the YAML', async () => {
  const names = ['!a', '-b', "it's: #1 $(x)", 'two\nlines'];
  const files = names.flatMap((name) => [
    [`${name}/package.json`, manifest()],
    [`${name}/jest.config.js`, ''],
  ]);
  const found = await surveyOf(Object.fromEntries(files));
  expect(parse(projectText('1', found))).toMatchObject({
    runner: '1',
    verify: ["cd '!a' && npm test", 'cd ./-b && npm test', "cd 'it'\\''s: #1 $(x)' && npm test"],
    env: { CI: 'true' },
    protect: ['muster.yaml', './!a/jest.config.js', '-b/jest.config.js', "it's: #1 $(x)/jest.config.js"],
  });
  expect(found.remarks).toEqual([expect.stringContaining('"two\\nlines" is left out')]);
});

test('looks at a dozen subfolders at most', async () => {
  const found = await surveyOf(Object.fromEntries(Array.from({ length: 13 }, (_, n) => [`p${n}/pom.xml`, ''])));
  expect(found.verify).toHaveLength(12);
  expect(found.remarks).toEqual(['13 subfolders hold projects, and only the first 12 were looked at']);
});
