// Which files decide what a Python project's environment holds.
import { posix } from 'node:path';
import type { StepCache } from '../../../../shared/src/task-spec.js';
import type { TrackedFolder } from '../tracked-folder.js';

const MANIFESTS = ['pyproject.toml', 'setup.py', 'setup.cfg'];
const INCLUDED = /^\s*(?:-[rc]\s*|--(?:requirement|constraint)[= ]\s*)(\S+)/gm;
/** A package from a folder or a file, which may change while the requirements do not. */
const LOCAL_REQUIREMENT = /^\s*(?:(?:-e|--editable)\b|\.|[\w.-]+\/|-f\b|--find-links\b)|\bfile:/m;
const LOCAL_IN_LOCK = /^source = \{ (?:directory|path) =|^type = "(?:directory|file)"/m;
const MOST_FILES = 50;

const tracked = (folder: TrackedFolder, names: string[]): string[] => names.filter((name) => folder.has(name));

/** For uv and Poetry. Nothing without a lock file, which the step would write. */
export async function lockedCache(folder: TrackedFolder, lock: string): Promise<StepCache | undefined> {
  if (!folder.has(lock) || LOCAL_IN_LOCK.test(await folder.text(lock))) return undefined;
  const key = tracked(folder, [lock, 'pyproject.toml', 'uv.toml', 'poetry.toml', '.python-version']);
  return { paths: ['.venv'], key };
}

/** `listed` are the requirements files that the project has, of which pip is given `given`. */
export async function pipCache(
  folder: TrackedFolder,
  { given, listed, isPackage }: { given: string[]; listed: string[]; isPackage: boolean },
): Promise<StepCache | undefined> {
  const files = new Set(given);
  for (const file of files) {
    const text = await folder.text(file);
    if (!folder.has(file) || files.size > MOST_FILES || LOCAL_REQUIREMENT.test(text)) return undefined;
    for (const [, name = ''] of text.matchAll(INCLUDED)) files.add(posix.join(posix.dirname(file), name));
  }
  if (/\bfile:/.test(await folder.text('pyproject.toml'))) return undefined;
  // A package may read its dependencies from any of its requirements files.
  const key = [...new Set([...files, ...(isPackage ? listed : []), ...tracked(folder, MANIFESTS)])];
  // setuptools leaves these beside the source.
  return { paths: isPackage ? ['.venv', '*.egg-info', 'src/*.egg-info'] : ['.venv'], key };
}
