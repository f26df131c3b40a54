import { mkdirSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { connect, createServer, type Server } from 'node:net';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { messageOf, UserError } from '../problem.js';

export interface FolderLock {
  release(): Promise<void>;
}

const LOCK_NAME = 'lock.sock';
const LONGEST_SOCKET_PATH = 100;

function listen(path: string): Promise<Server | undefined> {
  return new Promise((done, fail) => {
    const server = createServer((socket) => socket.destroy()).unref();
    server.once('error', (error: NodeJS.ErrnoException) =>
      error.code === 'EADDRINUSE' ? done(undefined) : fail(error),
    );
    server.listen(path, () => done(server));
  });
}

function isHeld(path: string): Promise<boolean> {
  return new Promise((done) => {
    const socket = connect(path, () => {
      socket.destroy();
      done(true);
    });
    socket.once('error', ({ code }: NodeJS.ErrnoException) => done(code !== 'ECONNREFUSED' && code !== 'ENOENT'));
  });
}

async function take(path: string): Promise<Server | undefined> {
  const server = await listen(path);
  if (server || (await isHeld(path))) return server;
  rmSync(path, { force: true });
  return listen(path);
}

/** A socket's path is short by law, so a deep folder is reached through a passing link. */
async function takeThroughLink(folder: string): Promise<Server | undefined> {
  const detour = mkdtempSync(join(tmpdir(), 'muster-'));
  try {
    symlinkSync(folder, join(detour, 'd'));
    return await take(join(detour, 'd', LOCK_NAME));
  } finally {
    rmSync(detour, { recursive: true, force: true });
  }
}

/**
 * Creates a private data folder and claims it for this process. The lock is a listening socket, which the kernel
 * frees however the process ends, and which a reused process id cannot imitate.
 */
export async function lockFolder(folder: string, owner: 'hub' | 'sidecar'): Promise<FolderLock> {
  const path = resolve(folder, LOCK_NAME);
  let server: Server | undefined;
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    server = Buffer.byteLength(path) > LONGEST_SOCKET_PATH ? await takeThroughLink(resolve(folder)) : await take(path);
  } catch (error) {
    throw new UserError(`cannot use the data folder ${folder}: ${messageOf(error)}`);
  }
  if (!server) throw new UserError(`another ${owner} is using ${folder}; stop it, or set another data_dir`);
  const held = server;
  return { release: () => new Promise((done) => held.close(() => done())) };
}
