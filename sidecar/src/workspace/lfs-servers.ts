// A repository's `.lfsconfig` can name any server, and can trick Git LFS into reading any file or running any program.
// Behind a gate, Git LFS never sees that file, and is told the few settings that count.
import { randomUUID } from 'node:crypto';
import { mkdir, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { Git } from './git.js';
import { pullLfs } from './lfs.js';
import type { RepositoryGate } from './repository-gate.js';
import { statsOf } from './work-tree.js';

const FILE = '.lfsconfig';
/** By its name in the file, the name under which each is passed on. */
const HEEDED = new Map([
  ['remote.origin.lfsurl', 'lfs.url'],
  ...['lfs.url', 'lfs.pushurl', 'lfs.fetchinclude', 'lfs.fetchexclude'].map((key) => [key, key] as const),
]);

type Settings = Map<string, string>;

async function settingsOf(git: Git, commit: string): Promise<Settings> {
  const file = await git.try('cat-file', 'blob', `${commit}:${FILE}`);
  if (file.code !== 0) return new Map();
  // With `--blob`, git would refuse a byte order mark.
  const listed = await git.fed(file.stdout).try('config', '-z', '--no-includes', '--file=-', '--list');
  if (listed.code !== 0) throw git.failure(`Cannot read ${FILE}`, listed);
  const records = listed.stdout.toString().split('\0');
  const heeded: Settings = new Map();
  for (const [name, key] of HEEDED) {
    const value = records.findLast((record) => record.startsWith(`${name}\n`))?.slice(name.length + 1);
    if (!value) continue;
    // Git LFS would take a second line for another setting.
    if (/\p{Cc}/u.test(value)) throw new AttemptFailure('invalid_task', `${name} in ${FILE} is not one line of text.`);
    heeded.set(key, value);
  }
  return heeded;
}

/** Throws unless each server that they name may be used. */
function allowedFlags(settings: Settings, gate: RepositoryGate): string[] {
  return [...settings].flatMap(([key, value]) => {
    if (key.endsWith('url')) gate.require(value.replace(/\/info\/lfs\/?$/, ''), 'The Git LFS server');
    return ['-c', `${key}=${value}`];
  });
}

const uploadServer = (settings: Settings): string | undefined => settings.get('lfs.pushurl') ?? settings.get('lfs.url');

/**
 * Git's flags for uploading the content of `commit`, to the server that `trusted` names. `scratch` is a folder that
 * stands in for the work tree.
 */
export async function allowedUploadFlags(
  git: Git,
  gate: RepositoryGate,
  { commit, trusted, scratch }: { commit: string; trusted: string; scratch: string },
): Promise<string[]> {
  const settings = await settingsOf(git, trusted);
  if (commit !== trusted && uploadServer(settings) !== uploadServer(await settingsOf(git, commit))) {
    throw new Error(
      `Nothing was pushed, because the work names another Git LFS server in ${FILE}, and a sandboxed task may not choose where its files are uploaded.`,
    );
  }
  await mkdir(scratch, { recursive: true });
  await writeFile(join(scratch, FILE), '');
  return ['-C', scratch, `--work-tree=${scratch}`, ...allowedFlags(settings, gate)];
}

/** As `pullLfs`, in a `folder` that no task has had yet. */
export async function pullAllowedLfs(
  git: Git,
  folder: string,
  repo: string,
  gate: RepositoryGate | undefined,
): Promise<void> {
  const file = join(folder, FILE);
  if (!gate) return pullLfs(git, repo);
  const flags = allowedFlags(await settingsOf(git, 'HEAD'), gate);
  const aside = `${file}.${randomUUID()}`;
  const isThere = statsOf(file) !== undefined;
  if (isThere) await rename(file, aside);
  // With no file, it would read the one in HEAD.
  await writeFile(file, '', { flag: 'wx' });
  await pullLfs(git, repo, flags);
  await rm(file);
  if (isThere) await rename(aside, file);
}
