import { posix } from 'node:path';
import picomatch from 'picomatch';
import { parse as parseYaml } from 'yaml';
import type { TrackedFolder } from '../tracked-folder.js';
import { type Ecosystem, inFolder, type Recipe, tableAt, textOf } from './ecosystem.js';
import { type Installation, installSteps } from './node-cache.js';
import { checkScripts } from './node-scripts.js';

interface Manager {
  tool: string;
  /** Of those that are there, the manager reads the last. */
  locks: string[];
  /** The arguments that install with a lock file, and with none. */
  locked: string;
  unlocked: string;
}

const NPM: Manager = {
  tool: 'npm',
  locks: ['package-lock.json', 'npm-shrinkwrap.json'],
  locked: 'ci',
  unlocked: 'install --no-package-lock',
};
/** npm is last, since its lock file is the one that gets committed by mistake. */
const MANAGERS: Manager[] = [
  { tool: 'pnpm', locks: ['pnpm-lock.yaml'], locked: 'install --frozen-lockfile', unlocked: 'install' },
  { tool: 'yarn', locks: ['yarn.lock'], locked: 'install --frozen-lockfile', unlocked: 'install --no-lockfile' },
  { tool: 'bun', locks: ['bun.lockb', 'bun.lock'], locked: 'install --frozen-lockfile', unlocked: 'install' },
  NPM,
];
/** Under `CI` it refuses to make a lock file, unless it is told to. */
const YARN_BERRY = { locked: 'install --immutable', unlocked: 'install --no-immutable' };
const MOST_MEMBERS = 20;

const readManifest = (folder: TrackedFolder): Promise<unknown> => folder.parsed('package.json', 'JSON', JSON.parse);

async function installation(folder: TrackedFolder, manifest: unknown): Promise<Installation & { remarks: string[] }> {
  const declared = textOf(tableAt(manifest)?.packageManager);
  const locked = MANAGERS.filter(({ locks }) => locks.some((lock) => folder.has(lock)));
  const named = MANAGERS.find(({ tool }) => declared.startsWith(`${tool}@`) || folder.has(`${tool}-workspace.yaml`));
  const manager = named ?? locked[0] ?? NPM;
  const { tool } = manager;
  const isBerry =
    tool === 'yarn' &&
    (/^yarn@(?![01]\.)/.test(declared) ||
      folder.has('.yarnrc.yml') ||
      /^__metadata:/m.test(await folder.text('yarn.lock')));
  const install = (isBerry ? YARN_BERRY : manager)[locked.includes(manager) ? 'locked' : 'unlocked'];
  const doubt = `${folder.pathOf('package.json')} has the lock files of several package managers; ${tool} was chosen`;
  const lock = manager.locks.findLast((name) => folder.has(name));
  return { tool, command: `${tool} ${install}`, lock, isBerry, remarks: !named && locked.length > 1 ? [doubt] : [] };
}

/** The folders of a workspace's other packages. */
async function membersOf(folder: TrackedFolder, manifest: unknown): Promise<string[]> {
  const pnpm = await folder.parsed('pnpm-workspace.yaml', 'YAML', (text) => parseYaml(text, { logLevel: 'error' }));
  const lists = [tableAt(pnpm)?.packages, tableAt(manifest, 'workspaces')?.packages, tableAt(manifest)?.workspaces];
  const globs = (lists.find(Array.isArray) ?? []).map((glob) => textOf(glob).replace(/\/$/, ''));
  const ignore = globs.flatMap((glob) => /^!(.+)/.exec(glob)?.[1] ?? []);
  const isMember = picomatch(
    globs.filter((glob) => /^[^!]/.test(glob)),
    { ignore },
  );
  const packages = folder.files.filter((file) => file.endsWith('/package.json'));
  return packages.map(posix.dirname).filter((path) => isMember(path));
}

/** `bun test` would start Bun's own test runner, and not the script. */
function runScript(tool: string, name: string): string {
  return name === 'test' && tool !== 'bun' ? `${tool} test` : `${tool} run ${name}`;
}

const isTest = (script: string): boolean => /^test(?!:types)/.test(script);

async function testsOfMembers(
  root: TrackedFolder,
  members: string[],
  tool: string,
): Promise<Pick<Recipe, 'verify' | 'remarks'>> {
  if (members.length > MOST_MEMBERS) {
    const remark = `${root.pathOf('package.json')} has ${members.length} packages and no "test" script for them all`;
    return { verify: [], remarks: [remark] };
  }
  const verify: string[] = [];
  const remarks: string[] = [];
  for (const member of members) {
    const folder = root.folder(member);
    const scripts = checkScripts(await readManifest(folder), folder);
    verify.push(...scripts.names.filter(isTest).map((name) => inFolder(member, runScript(tool, name))));
    remarks.push(...scripts.remarks);
  }
  return { verify, remarks };
}

export const node: Ecosystem = {
  name: 'Node',
  manifest: /^package\.json$/,
  async recipe(folder: TrackedFolder): Promise<Recipe> {
    const manifest = await readManifest(folder);
    const install = await installation(folder, manifest);
    const { tool } = install;
    const scripts = checkScripts(manifest, folder);
    const members = await membersOf(folder, manifest);
    const { setup, remarks = [] } = await installSteps(folder, install, members);
    const hasTests = scripts.names.some(isTest);
    const below = await testsOfMembers(folder, hasTests ? [] : members, tool);
    const verify = [...scripts.names.map((name) => runScript(tool, name)), ...below.verify];
    const usesBunsRunner =
      tool === 'bun' && !hasTests && members.length === 0 && folder.hasMatch(/[._](?:test|spec)\.[jt]sx?$/);
    return {
      tool,
      setup,
      verify: usesBunsRunner ? [...verify, 'bun test'] : verify,
      coversSubfolders: members.length > 0,
      // Yarn's Plug'n'Play makes none.
      output: folder.has('.yarnrc.yml') ? undefined : 'node_modules',
      remarks: [...install.remarks, ...remarks, ...scripts.remarks, ...(below.remarks ?? [])],
    };
  },
};
