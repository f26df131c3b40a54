import { randomUUID } from 'node:crypto';
import { type FileHandle, mkdir, open, rm } from 'node:fs/promises';
import { basename, dirname, join, relative } from 'node:path';
import { Writable } from 'node:stream';
import { type Fence, isWithin, type Pinned, pin } from '../../sandbox/fence.js';
import { HOME } from '../../sandbox/layout.js';
import type { LocalSession, RestingSession } from '../local-session.js';
import type { RestoreRequest } from '../runner.js';
import { type CliPlace, type HomeFile, homeOf, pathOutside } from './cli-home.js';
import type { SessionFormat } from './preset.js';
import { readArchive, writeArchive } from './session-archive.js';
import { findSessionFile, linesOfFile } from './session-file.js';
import type { SessionLedger } from './session-ledger.js';

/** A CLI takes anything else as a session's title, and might find another session by it. */
const UUID = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;

/** Also proves that this task's masker covers every secret that was masked before. */
async function isSameAsSaved(file: HomeFile, { saved, masker }: RestoreRequest): Promise<boolean> {
  const nowhere = new Writable({ write: (_piece, _encoding, done) => done() });
  const sha256 = await writeArchive(linesOfFile(file, 0, file.bytes), masker, nowhere).catch(() => undefined);
  return sha256 === saved.sha256;
}

/** Only in a sandbox is a folder's path the same on every machine, and the CLI's home free of other projects. */
export function canTravel({ isByFolder }: SessionFormat, { fence }: CliPlace): boolean {
  return !isByFolder || fence !== undefined;
}

/** A sandbox's home may have links to the machine's folders, and its checkout to anywhere. None is followed out. */
async function makeFolderInHome(path: string, home: string): Promise<Pinned | undefined> {
  if (!isWithin(path, home)) return undefined;
  const fence: Fence = { within: [home] };
  let folder = pin(home, fence);
  for (const name of relative(home, path).split('/')) {
    if (!folder) break;
    const parent = folder;
    // If it is there already, or cannot be made, pinning it tells.
    await mkdir(join(parent.path, name), { mode: 0o700 }).catch(() => {});
    folder = pin(join(parent.path, name), fence);
    parent.release();
  }
  return folder;
}

async function makeFolder(path: string, place: CliPlace): Promise<Pick<Pinned, 'path' | 'release'>> {
  if (!place.fence) {
    await mkdir(path, { recursive: true, mode: 0o700 });
    return { path, release: () => {} };
  }
  const folder = await makeFolderInHome(path, pathOutside(HOME, place));
  if (!folder) throw new Error(`the CLI's own folder is not a folder in the sandbox's home, ${HOME}`);
  return folder;
}

/** Undefined if the file is there already. Of those who want one id at once, only one can create its file. */
async function create(path: string): Promise<FileHandle | undefined> {
  return open(path, 'wx', 0o600).catch((error: NodeJS.ErrnoException) =>
    error.code === 'EEXIST' ? undefined : Promise.reject(error),
  );
}

/** Returns the file's size, or undefined if the id is taken. */
async function unpack(
  path: string,
  archive: string,
  rewrite: (line: string) => string,
  signal: AbortSignal,
): Promise<number | undefined> {
  const output = (await create(path))?.createWriteStream();
  if (!output) return undefined;
  try {
    await readArchive(archive, rewrite, output, signal);
    if (output.bytesWritten === 0) throw new Error('it is empty');
    return output.bytesWritten;
  } catch (error) {
    await rm(path, { force: true });
    throw error;
  }
}

/**
 * Puts a saved session where the CLI finds it, for one task alone. A file that is here under its id is taken over only
 * if it is just what was saved, and nobody else may write to it. Else the session goes on under a new id.
 */
export async function restoreSession(
  format: SessionFormat,
  place: CliPlace & Pick<LocalSession, 'preset'>,
  ledger: SessionLedger,
  request: RestoreRequest,
): Promise<RestingSession> {
  const { saved, holder, signal } = request;
  if (!UUID.test(saved.id)) throw new Error('its id is not a UUID');
  const home = homeOf(format, place);
  if (!home) throw new Error('HOME is not set');
  const session = { preset: place.preset, ...home, id: saved.id, totals: saved.totals ?? undefined };
  const here = await findSessionFile(format, session);
  const isFree = (file: HomeFile): boolean => ledger.isAsLeft(saved.id, file.stamp);
  // Asked twice, since another follow-up may take it while it is compared.
  if (here && isFree(here) && (await isSameAsSaved(here, request)) && isFree(here)) {
    if (ledger.record(saved.id, { holder }, session.totals)) return { ...session, bytes: here.bytes };
  }
  const archive = await request.download();
  for (const id of here ? [randomUUID()] : [saved.id, randomUUID()]) {
    const wanted = join(home.home, format.nameFor(id, saved.path, place.folder ?? ''));
    const folder = await makeFolder(dirname(wanted), place);
    try {
      const path = join(folder.path, basename(wanted));
      const rewrite = (line: string): string =>
        (format.restoredLine?.(line) ?? line).replaceAll(`"${saved.id}"`, `"${id}"`);
      const bytes = await unpack(path, archive, rewrite, signal);
      if (bytes === undefined) continue;
      // A sum over files begins anew, since those of subagents have stayed behind.
      const totals = format.savedTotals ? await format.savedTotals(id, home) : session.totals;
      if (ledger.record(id, { holder }, totals)) return { ...session, id, bytes, totals };
      await rm(path, { force: true });
      break;
    } finally {
      folder.release();
    }
  }
  throw new Error('it cannot be recorded on this machine');
}
