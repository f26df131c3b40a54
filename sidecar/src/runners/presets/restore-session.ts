import { randomUUID } from 'node:crypto';
import { type FileHandle, mkdir, open, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Writable } from 'node:stream';
import type { LocalSession, RestingSession } from '../local-session.js';
import type { RestoreRequest } from '../runner.js';
import type { SessionFormat } from './preset.js';
import { readArchive, writeArchive } from './session-archive.js';
import { findSessionFile, linesOfFile, type SessionFile } from './session-file.js';
import type { SessionLedger } from './session-ledger.js';

/** A CLI takes anything else as a session's title, and might find another session by it. */
const UUID = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;

/** Also proves that this task's masker covers every secret that was masked before. */
async function isSameAsSaved(file: SessionFile, { saved, masker }: RestoreRequest): Promise<boolean> {
  const nowhere = new Writable({ write: (_piece, _encoding, done) => done() });
  const sha256 = await writeArchive(linesOfFile(file.path, 0, file.bytes), masker, nowhere).catch(() => undefined);
  return sha256 === saved.sha256;
}

/** Undefined if the file is there already. Of those who want one id at once, only one can create its file. */
async function create(path: string): Promise<FileHandle | undefined> {
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  return open(path, 'wx', 0o600).catch((error: NodeJS.ErrnoException) =>
    error.code === 'EEXIST' ? undefined : Promise.reject(error),
  );
}

/** Returns the file's size, or undefined if the id is taken. */
async function unpack(
  path: string,
  archive: string,
  ids: { from: string; to: string },
  signal: AbortSignal,
): Promise<number | undefined> {
  const output = (await create(path))?.createWriteStream();
  if (!output) return undefined;
  try {
    await readArchive(archive, ids, output, signal);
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
  place: Pick<LocalSession, 'preset' | 'home'>,
  ledger: SessionLedger,
  request: RestoreRequest,
): Promise<RestingSession> {
  const { saved, holder, signal } = request;
  if (!UUID.test(saved.id)) throw new Error('its id is not a UUID');
  const session = { ...place, id: saved.id, totals: saved.totals ?? undefined };
  const here = await findSessionFile(format, session);
  const isFree = (file: SessionFile): boolean => ledger.isAsLeft(saved.id, file.stamp);
  // Asked twice, since another follow-up may take it while it is compared.
  if (here && isFree(here) && (await isSameAsSaved(here, request)) && isFree(here)) {
    if (ledger.record(saved.id, { holder }, session.totals)) return { ...session, bytes: here.bytes };
  }
  const archive = await request.download();
  for (const id of here ? [randomUUID()] : [saved.id, randomUUID()]) {
    const path = join(place.home, format.nameFor(id, saved.path));
    const bytes = await unpack(path, archive, { from: saved.id, to: id }, signal);
    if (bytes === undefined) continue;
    if (ledger.record(id, { holder }, session.totals)) return { ...session, id, bytes };
    await rm(path, { force: true });
    break;
  }
  throw new Error('it cannot be recorded on this machine');
}
