// Finds the projects at a repository's root and one folder down, and what a task needs for them.
import { posix } from 'node:path';
import { UserError } from '../../../shared/src/problem.js';
import { git, gitIfAny } from '../clone/git.js';
import { someOf } from '../output/text.js';
import { type Ecosystem, inFolder, type Recipe, type Step, stepInFolder } from './ecosystems/ecosystem.js';
import { node } from './ecosystems/node.js';
import { go, gradle, make, maven, ruby, rust } from './ecosystems/others.js';
import { python } from './ecosystems/python.js';
import { protectedPaths } from './protected-paths.js';
import { TrackedFolder } from './tracked-folder.js';

const ECOSYSTEMS = [node, python, go, rust, maven, gradle, ruby, make];
/** Folders whose manifests are seldom those of the repository's own work. */
const ASIDE =
  /^(?:[._].*|docs?|website|(?:example|sample|demo|template|fixture|test|script|tool)s?|testdata|e2e|bench(?:es|marks?)?|fuzz(?:er|ing)?|vendor|third[_-]party|node_modules|dist|build)$/i;
/** A name with one of these would not reach the shell as it is. */
const UNSPEAKABLE = /[\p{Cc}\uFFFD]/u;
const MOST_SUBFOLDERS = 12;
/** A task's lists take 64 entries, and `protect` gets the file itself too. */
const MOST_ENTRIES = 63;

export interface Survey {
  projects: { folder: string; ecosystem: string; tool: string }[];
  setup: Step[];
  verify: string[];
  env: Record<string, string>;
  protect: string[];
  submodules: boolean;
  remarks: string[];
}

interface Found extends Recipe {
  folder: TrackedFolder;
  ecosystem: Ecosystem;
}

const hasChecks = ({ verify }: Recipe): boolean => verify.length > 0;

async function projectsIn(folder: TrackedFolder, ecosystems: Ecosystem[], remarks: string[]): Promise<Found[]> {
  const found: Found[] = [];
  for (const ecosystem of ecosystems) {
    if (!folder.hasMatch(ecosystem.manifest) || (ecosystem.isLastResort && found.some(hasChecks))) continue;
    try {
      const recipe = await ecosystem.recipe(folder);
      if (recipe) found.push({ ...recipe, folder, ecosystem });
      remarks.push(...(recipe?.remarks ?? []));
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      remarks.push(`${error.message}, so that ${ecosystem.name} project is left out`);
    }
  }
  return found;
}

/** The manifests of `ecosystems` at the root, and in the subfolders that count. */
function manifestsAmong(files: readonly string[], ecosystems: Ecosystem[]): string[] {
  return files.filter((file) => {
    const [name = '', folder, deeper] = file.split('/').reverse();
    return !deeper && !ASIDE.test(folder ?? '') && ecosystems.some(({ manifest }) => manifest.test(name));
  });
}

async function projectsBelow(root: TrackedFolder, atRoot: Found[], remarks: string[]): Promise<Found[]> {
  const isCovered = (ecosystem: Ecosystem): boolean =>
    atRoot.some(
      (each) => (each.ecosystem === ecosystem && each.coversSubfolders) || (ecosystem.isLastResort && hasChecks(each)),
    );
  const ecosystems = ECOSYSTEMS.filter((ecosystem) => !isCovered(ecosystem));
  const names = [...new Set(manifestsAmong(root.files, ecosystems).map(posix.dirname))].filter((name) => name !== '.');
  if (names.length > MOST_SUBFOLDERS) {
    remarks.push(`${names.length} subfolders hold projects, and only the first ${MOST_SUBFOLDERS} were looked at`);
  }
  const found: Found[] = [];
  for (const name of names.slice(0, MOST_SUBFOLDERS)) {
    if (UNSPEAKABLE.test(name))
      remarks.push(`the folder ${JSON.stringify(name)} is left out, since its name is not plain text`);
    else found.push(...(await projectsIn(root.folder(name), ecosystems, remarks)));
  }
  return found.filter(hasChecks);
}

async function untrackedManifests(root: string): Promise<string[]> {
  const others = await git(['ls-files', '--others', '--exclude-standard', '-z', ':(glob)*', ':(glob)*/*'], {
    cwd: root,
  });
  const manifests = manifestsAmong(others.split('\0'), ECOSYSTEMS);
  const advice = 'a checkout has only tracked files. Commit them, and run init again with --force';
  return manifests.length > 0 ? [`not tracked by git, and so not looked at: ${someOf(manifests)}; ${advice}`] : [];
}

async function unignoredOutput(root: string, projects: Found[]): Promise<string[]> {
  const remarks: string[] = [];
  for (const path of new Set(projects.flatMap(({ folder, output }) => (output ? folder.pathOf(output) : [])))) {
    // A sidecar lacks the user's own list of what to ignore.
    const question = ['-c', 'core.excludesFile=', 'check-ignore', '--no-index', `./${path}/any`];
    if (await gitIfAny(question, { cwd: root })) continue;
    remarks.push(
      `git does not ignore ${path}/, so what an agent's commands write there would be in its patch; add it to .gitignore`,
    );
  }
  return remarks;
}

export async function survey(rootPath: string): Promise<Survey> {
  const root = await TrackedFolder.open(rootPath);
  const remarks: string[] = [];
  const atRoot = await projectsIn(root, ECOSYSTEMS, remarks);
  const projects = [...atRoot, ...(await projectsBelow(root, atRoot, remarks))];
  remarks.push(...(await untrackedManifests(rootPath)), ...(await unignoredOutput(rootPath, projects)));

  const bounded = <Entry>(field: string, entries: Entry[]): Entry[] => {
    if (entries.length > MOST_ENTRIES)
      remarks.push(`${field} has only the first ${MOST_ENTRIES} of ${entries.length} entries`);
    return entries.slice(0, MOST_ENTRIES);
  };
  const steps = projects.flatMap(({ folder, setup }) => setup.map((step) => stepInFolder(folder.path, step)));
  const checks = projects.flatMap(({ folder, verify }) => verify.map((check) => inFolder(folder.path, check)));
  return {
    projects: projects.map(({ folder, ecosystem, tool }) => ({
      folder: folder.path || '.',
      ecosystem: ecosystem.name,
      tool,
    })),
    setup: bounded('setup', steps),
    verify: bounded('verify', checks),
    env: Object.assign({ CI: 'true' }, ...projects.map(({ env }) => env)),
    protect: bounded(
      'protect',
      protectedPaths(
        root,
        projects.map(({ folder }) => folder),
      ),
    ),
    submodules: root.has('.gitmodules') && root.files.some((file) => root.is('submodule', file)),
    remarks,
  };
}
