// Where a Node project's install can be cached: where the lock file decides all that lands in `node_modules`.
import type { TrackedFolder } from '../tracked-folder.js';
import { type Recipe, tableAt } from './ecosystem.js';

export interface Installation {
  tool: string;
  command: string;
  /** The manager's lock file, if git tracks it. */
  lock?: string;
  /** Yarn 2 and later keep packages in places that their settings choose. */
  isBerry: boolean;
}

const AT_INSTALL = ['preinstall', 'install', 'postinstall'];
const AFTER_INSTALL = ['prepublish', 'preprepare', 'prepare', 'postprepare'];
const SETTINGS = ['.npmrc', '.yarnrc', 'pnpm-workspace.yaml', '.pnpmfile.cjs', 'bunfig.toml'];
/** A package of the repository's own that is copied, and not linked. */
const COPIED_PACKAGE = { npm: /"resolved": *"file:/, other: /\bfile:|\binjected: true/ };
const MOST_MEMBERS_READ = 200;

/** The scripts of a package's own that an install runs. They may read and write any file. */
async function installScripts(folder: TrackedFolder): Promise<string[]> {
  const scripts = tableAt(await folder.parsed('package.json', 'JSON', JSON.parse).catch(() => ({})), 'scripts') ?? {};
  const named = [...AT_INSTALL, ...AFTER_INSTALL].filter((name) => scripts[name]);
  return folder.has('binding.gyp') ? [...named, 'install'] : named;
}

/** `members` are the folders of a workspace's other packages. */
export async function installSteps(
  folder: TrackedFolder,
  { tool, command, lock, isBerry }: Installation,
  members: readonly string[],
): Promise<Pick<Recipe, 'setup' | 'remarks'>> {
  const plain = { setup: [command] };
  if (!lock || isBerry || members.length > MOST_MEMBERS_READ) return plain;
  if (COPIED_PACKAGE[tool === 'npm' ? 'npm' : 'other'].test(await folder.text(lock))) return plain;
  // With a wildcard, a package that is added later is covered too.
  const places = [...new Set(members.map((member) => member.replace(/\/[^/.][^/]*$/, '/*')))];
  const patches = folder.hasMatch(/^patches\//) ? ['patches'] : [];
  const cache = {
    paths: ['node_modules', ...places.map((place) => `${place}/node_modules`)],
    key: [
      lock,
      'package.json',
      ...places.map((place) => `${place}/package.json`),
      ...SETTINGS.filter((name) => folder.has(name)),
      ...patches,
    ],
  };
  const own = await installScripts(folder);
  const ofMembers: string[] = [];
  for (const member of members) ofMembers.push(...(await installScripts(folder.folder(member))));
  const runsNone = /^\s*ignore-scripts\s*=\s*true/m.test(await folder.text('.npmrc')) && tool === 'npm';
  if (runsNone || own.length + ofMembers.length === 0) return { setup: [{ run: command, cache }] };

  // `npm rebuild` runs the root's scripts before those of its packages, which an install does not.
  const changesOrder = ofMembers.length > 0 && own.some((name) => AT_INSTALL.includes(name));
  if (tool !== 'npm' || changesOrder) {
    const remark = `"${command}" gets no cache, since it runs install scripts of ${folder.pathOf('package.json')} or its packages`;
    return { ...plain, remarks: [remark] };
  }
  // `npm run prepare` runs the scripts before and after it.
  const later = ['prepublish', 'prepare'].filter((name) => own.includes(name)).map((name) => `npm run ${name}`);
  return { setup: [{ run: `${command} --ignore-scripts`, cache }, 'npm rebuild', ...later] };
}
