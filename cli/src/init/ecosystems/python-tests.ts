// How a Python project's tests are run.
import { posix } from 'node:path';
import type { TrackedFolder } from '../tracked-folder.js';

export const PYTEST = 'python -m pytest';
const TEST_FILE = /(?:^|\/)(?:test_[^/]*|[^/]*_test|tests?)\.py$/;
const COLLECTED_BY_PYTEST = /(?:^|\/)(?:test_[^/]*|[^/]*_test)\.py$/;
const COLLECTED_BY_UNITTEST = /(?:^|\/)test[^/]*\.py$/;
const SETTINGS = ['pyproject.toml', 'setup.cfg', 'setup.py', 'tox.ini'];
const PROJECT_SIGNS = ['pyproject.toml', 'setup.py', 'requirements.txt'];
const SAMPLED_FILES = 8;

/** Without those of a project in a subfolder. */
function ownTests(folder: TrackedFolder): string[] {
  const isInOther = (file: string): boolean =>
    !/^test(?:s|ing)?\//.test(file) && PROJECT_SIGNS.some((name) => folder.has(`${file.split('/')[0]}/${name}`));
  return folder.files.filter((file) => TEST_FILE.test(file) && !isInOther(file));
}

/** unittest looks only into packages, and passes if it finds nothing. So it is used only if it would find every file. */
function unittestCommand(folder: TrackedFolder, tests: string[]): string | undefined {
  const isFoundFrom = (start: string, path: string): boolean => {
    const parent = posix.dirname(path);
    return parent === start || (parent !== '.' && folder.has(`${parent}/__init__.py`) && isFoundFrom(start, parent));
  };
  const findsAll = (start: string): boolean =>
    tests.every((file) => COLLECTED_BY_UNITTEST.test(file) && isFoundFrom(start, file));
  if (findsAll('.')) return 'python -m unittest';
  const start = ['tests', 'test'].find(findsAll);
  return start && `python -m unittest discover -s ${start}`;
}

/** `requirements` is the text of what will be installed for the tests. */
export async function testCommand(folder: TrackedFolder, requirements: string): Promise<string | undefined> {
  const tests = ownTests(folder);
  if (tests.length === 0) return undefined;
  const read = (files: string[]): Promise<string[]> => Promise.all(files.map((file) => folder.text(file)));
  const namesPytest = [requirements, ...(await read(SETTINGS))].some((text) => /\bpytest\b/.test(text));
  const suitsPytest = folder.has('pytest.ini') || tests.some((file) => COLLECTED_BY_PYTEST.test(file));
  if (suitsPytest && (namesPytest || folder.hasMatch(/(?:^|\/)(?:conftest\.py|pytest\.ini)$/))) return PYTEST;
  if (folder.has('manage.py')) return 'python manage.py test';
  const samples = await read(tests.slice(0, SAMPLED_FILES));
  const isUnittest =
    samples.some((text) => /TestCase\b/.test(text)) &&
    !samples.some((text) => /^(?:def test|(?:import|from) pytest)/m.test(text));
  return (isUnittest ? unittestCommand(folder, tests) : undefined) ?? (suitsPytest ? PYTEST : undefined);
}
