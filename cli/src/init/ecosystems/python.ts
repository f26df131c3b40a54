import { parse as parseToml } from 'smol-toml';
import { commandText } from '../../../../shared/src/shell.js';
import type { TrackedFolder } from '../tracked-folder.js';
import { type Ecosystem, type Recipe, type Step, tableAt, textOf } from './ecosystem.js';
import { lockedCache, pipCache } from './python-cache.js';
import { PYTEST, testCommand } from './python-tests.js';

/** How the environment is made. */
interface Installer extends Pick<Recipe, 'tool' | 'env'> {
  /** The text of the requirements that it installs. */
  requirements: string;
  /** `more` are packages that the project does not declare. */
  setup(more: string[]): Step[];
  /** What runs a command in the environment. */
  prefix: string;
}

/** Sets of requirements by their names: extras, dependency groups or files. */
type Sets = Record<string, unknown>;

const REQUIREMENTS_FILE = /^(?:(?:tests?\/)?[\w.-]*requirements[\w.-]*|requirements\/[\w.-]+)\.txt$/;
const MAIN_REQUIREMENTS = ['requirements.txt', 'requirements/base.txt'];
const MOST_REQUIREMENTS_FILES = 30;
/** Git then ignores it, whatever the repository says, so an agent's `git add -A` does not commit it. */
const MAKE_VENV = "python3 -m venv .venv && echo '*' > .venv/.gitignore";

const namesPytest = (requirements: unknown): boolean => JSON.stringify(requirements).includes('pytest');

/** The name of the one set that the tests are likeliest to need, if any. All of them might conflict, or be huge. */
function forTests(sets: Sets = {}): string[] {
  const names = Object.keys(sets).sort((a, b) => a.length - b.length);
  const named = (pattern: RegExp): string[] => names.filter((name) => pattern.test(name));
  const [test, dev] = [
    named(/(?:^|[\W_])test(?:s|ing)?(?:$|[\W_])/),
    named(/(?:^|[\W_])dev(?:elop(?:ment)?)?(?:$|[\W_])/),
  ];
  const withPytest = [...test, ...dev, ...names].filter((name) => namesPytest(sets[name]));
  return [...test.filter((name) => /^test(?:s|ing)?$/.test(name)), ...withPytest, ...test, ...dev].slice(0, 1);
}

function declared(pyproject: unknown): { extras: string[]; groups: string[]; requirements: string } {
  const [allExtras, allGroups] = [
    tableAt(pyproject, 'project', 'optional-dependencies'),
    tableAt(pyproject, 'dependency-groups'),
  ];
  const [extras, groups] = [forTests(allExtras), forTests(allGroups)];
  const lists = [
    tableAt(pyproject, 'project')?.dependencies,
    extras.map((name) => allExtras?.[name]),
    groups.map((name) => allGroups?.[name]),
  ];
  return { extras, groups, requirements: JSON.stringify(lists) };
}

const flags = (flag: string, values: string[]): string[] => values.flatMap((value) => [flag, value]);
const installMore = (installer: string, more: string[]): string[] =>
  more.length > 0 ? [`${installer} ${commandText(more)}`] : [];

async function uv(folder: TrackedFolder, pyproject: unknown): Promise<Installer> {
  const { extras, groups, requirements } = declared(pyproject);
  const members = tableAt(pyproject, 'tool', 'uv', 'workspace') ? ['--all-packages'] : [];
  const sync = commandText(['uv', 'sync', ...members, ...flags('--extra', extras), ...flags('--group', groups)]);
  const cache = await lockedCache(folder, 'uv.lock');
  // The project itself depends on its source, so it is installed each time.
  const dependencies = cache ? [{ run: `${sync} --no-install-workspace`, cache }] : [];
  return {
    tool: 'uv',
    requirements: requirements + JSON.stringify(tableAt(pyproject, 'tool', 'uv')?.['dev-dependencies']),
    setup: (more) => [...dependencies, sync, ...installMore('uv pip install --python .venv', more)],
    prefix: 'uv run --no-sync',
  };
}

async function poetry(folder: TrackedFolder, pyproject: unknown): Promise<Installer> {
  const settings = tableAt(pyproject, 'tool', 'poetry') ?? {};
  const own = declared(pyproject);
  const groups = [...forTests(tableAt(settings, 'group')), ...own.groups];
  const optional = [...new Set(groups)].filter((name) => tableAt(settings, 'group', name)?.optional);
  const extras = [...own.extras, ...forTests(tableAt(settings, 'extras'))];
  const module = textOf(tableAt(pyproject, 'project')?.name ?? settings.name)
    .toLowerCase()
    .replace(/[-.]/g, '_');
  // Poetry fails if it is to install a package that it cannot find, as in most applications.
  const isPackage =
    settings.packages || folder.files.some((file) => file.replace(/^src\//, '').split(/\/|\.py$/)[0] === module);
  const install = (...first: string[]): string =>
    commandText(['poetry', 'install', ...first, ...flags('--with', optional), ...flags('--extras', extras)]);
  const cache = await lockedCache(folder, 'poetry.lock');
  const steps: Step[] = cache ? [{ run: install('--no-root'), cache }] : [];
  if (isPackage) steps.push(install());
  else if (!cache) steps.push(install('--no-root'));
  return {
    tool: 'poetry',
    requirements: own.requirements + JSON.stringify(settings),
    setup: (more) => [...steps, ...installMore('poetry run pip install', more)],
    prefix: 'poetry run',
    // Or else each checkout leaves an environment behind in the sidecar's cache.
    env: { POETRY_VIRTUALENVS_IN_PROJECT: 'true' },
  };
}

/** `setup.py` is a program, so this is a guess. pip only warns of an extra that does not exist. */
async function setuptoolsExtra(folder: TrackedFolder): Promise<string | undefined> {
  const texts = await Promise.all([folder.text('setup.py'), folder.text('setup.cfg')]);
  const extras = texts.map((text) => /extras_require(.*)/is.exec(text)?.[1]).join('\n');
  return ['test', 'tests', 'testing', 'dev'].find((name) =>
    new RegExp(`^${name} *=|["']${name}["'] *:`, 'm').test(extras),
  );
}

async function pip(folder: TrackedFolder, pyproject: unknown): Promise<Installer> {
  const { extras, groups, requirements } = declared(pyproject);
  const names = folder.files.filter((file) => REQUIREMENTS_FILE.test(file)).slice(0, MOST_REQUIREMENTS_FILES);
  const texts: Sets = Object.fromEntries(await Promise.all(names.map(async (name) => [name, await folder.text(name)])));
  const main = MAIN_REQUIREMENTS.filter((name) => folder.has(name)).slice(0, 1);
  const files = [...new Set([...main, ...(extras.length + groups.length > 0 ? [] : forTests(texts))])];
  const extra = extras[0] ?? (await setuptoolsExtra(folder));
  const isPackage = folder.has('setup.py') || tableAt(pyproject, 'project') || tableAt(pyproject, 'build-system');
  const own = isPackage ? ['-e', extra ? `.[${extra}]` : '.'] : [];
  // pip refuses to mix requirements that have hashes with others.
  const hasHashes = files.some((name) => textOf(texts[name]).includes('--hash='));
  const install = (packages: string[]): string[] => installMore('.venv/bin/pip install', packages);
  const cache = await pipCache(folder, { given: files, listed: names, isPackage: Boolean(isPackage) });
  return {
    tool: 'python3',
    requirements: [requirements, ...files.map((name) => texts[name])].join('\n'),
    setup(more: string[]): Step[] {
      const [listed, rest] = [flags('-r', files), [...own, ...flags('--group', groups), ...more]];
      const lines = hasHashes ? [listed, rest] : [[...listed, ...rest]];
      const commands = [MAKE_VENV, ...install(groups.length > 0 ? ['pip>=25.1'] : []), ...lines.flatMap(install)];
      if (!cache || commands.length === 1) return commands;
      // pip cannot leave the project out. What it noted of the project's source may be out of date after a hit.
      return [{ run: commands.join(' && '), cache }, ...install(isPackage ? ['--no-deps', '-e', '.'] : [])];
    },
    prefix: '. .venv/bin/activate &&',
  };
}

async function installerOf(folder: TrackedFolder): Promise<Installer> {
  const pyproject = await folder.parsed('pyproject.toml', 'TOML', parseToml);
  if (folder.has('uv.lock')) return uv(folder, pyproject);
  if (folder.has('poetry.lock') || tableAt(pyproject, 'tool', 'poetry')) return poetry(folder, pyproject);
  return tableAt(pyproject, 'tool', 'uv') && tableAt(pyproject, 'project')
    ? uv(folder, pyproject)
    : pip(folder, pyproject);
}

export const python: Ecosystem = {
  name: 'Python',
  manifest: /^(?:pyproject\.toml|setup\.py|manage\.py|pytest\.ini|[\w.-]*requirements[\w.-]*\.txt)$/,
  async recipe(folder: TrackedFolder): Promise<Recipe | undefined> {
    const { tool, env, requirements, setup, prefix } = await installerOf(folder);
    const test = await testCommand(folder, requirements);
    const commands = setup(test === PYTEST && !namesPytest(requirements) ? ['pytest'] : []);
    // Such a folder has only the settings of a tool, such as a linter.
    if (!test && commands.at(-1) === MAKE_VENV) return undefined;
    return {
      tool,
      env,
      setup: commands,
      verify: test ? [`${prefix} ${test}`] : [],
      coversSubfolders: test !== undefined,
    };
  },
};
