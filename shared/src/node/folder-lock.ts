import { mkdirSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { connect, createServer, type Server } from 'node:net';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { messageOf, UserError } from '../problem.js';
import { inodeOf } from './inode.js';

export interface FolderLock {
  /** False once the lock's file has been removed, as it is with the folder. Another process can then take it. */
  isHeld(): boolean;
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

function isAnswered(path: string): Promise<boolean> {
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
  if (server || (await isAnswered(path))) return server;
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
  const lock = await tryLockFolder(folder);
  if (lock) return lock;
  const orMove = owner === 'hub' ? '. If muster migrate is running there, wait for it' : '';
  throw new UserError(`another ${owner} is using ${folder}; stop it, or set another data_dir${orMove}`);
}

/** The same, but nothing if another process has the folder. */
export async function tryLockFolder(folder: string): Promise<FolderLock | undefined> {
  const path = resolve(folder, LOCK_NAME);
  let server: Server | undefined;
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    server = Buffer.byteLength(path) > LONGEST_SOCKET_PATH ? await takeThroughLink(resolve(folder)) : await take(path);
  } catch (error) {
    throw new UserError(`cannot use the data folder ${folder}: ${messageOf(error)}`);
  }
  if (!server) return undefined;
  const held = server;
  const inode = inodeOf(path);
  const isHeld = (): boolean => inodeOf(path) === inode;
  // Closing removes whatever has the path, which may be another process's lock by now.
  return { isHeld, release: () => new Promise((done) => (isHeld() ? held.close(() => done()) : done())) };
}
