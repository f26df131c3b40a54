// A sandboxed task can put a link to any of the machine's files where the sidecar expects one of the task's own, and
// can do so while the sidecar looks. So the sidecar opens a file first, and asks the kernel afterwards where it is.
import {
  closeSync,
  constants,
  fstatSync,
  openSync,
  readlinkSync,
  readSync,
  realpathSync,
  rmSync,
  type Stats,
  statSync,
  writeFileSync,
} from 'node:fs';

/** Opens neither a device nor a pipe, but only holds on to the file. Node does not name it. */
const O_PATH = 0o10000000;

/** Real paths of the machine. It is plain JSON, so that it outlives the sidecar. */
export interface Fence {
  within: string[];
  except?: string[];
}

export interface Pinned {
  /** Leads to this very file until `release`, whatever becomes of its name. */
  path: string;
  stats: Stats;
  release(): void;
}

export const isWithin = (path: string, folder: string): boolean =>
  path === folder || path.startsWith(folder.endsWith('/') ? folder : `${folder}/`);

export function realPathOf(path: string): string | undefined {
  try {
    return realpathSync.native(path);
  } catch {
    return undefined;
  }
}

export function isInside({ within, except = [] }: Fence, realPath: string): boolean {
  const holds = (folder: string): boolean => isWithin(realPath, folder);
  return within.some(holds) && !except.some(holds);
}

function hold(path: string, fence: Fence): Pinned | undefined {
  const descriptor = openSync(path, O_PATH);
  const held = `/proc/${process.pid}/fd/${descriptor}`;
  const release = (): void => closeSync(descriptor);
  try {
    if (isInside(fence, readlinkSync(held))) return { path: held, stats: fstatSync(descriptor), release };
  } catch {
    // Its path is too long to be told.
  }
  release();
  return undefined;
}

/** Nothing if `path` leads nowhere, or outside. With no `fence`, as for a task with no sandbox, it may lead anywhere. */
export function pin(path: string, fence: Fence | undefined): Pinned | undefined {
  try {
    return fence ? hold(path, fence) : { path, stats: statSync(path), release: () => {} };
  } catch {
    return undefined;
  }
}

/** Calls `use` with the pinned file, if there is one. `use` must be done with it when it returns. */
export function whilePinned<T>(path: string, fence: Fence | undefined, use: (file: Pinned) => T): T | undefined {
  const file = pin(path, fence);
  try {
    return file && use(file);
  } finally {
    file?.release();
  }
}

/** A task can take a lease on a file that it sees, and a plain `open` would then hold up the whole sidecar. */
export const READ_AT_ONCE = constants.O_RDONLY | constants.O_NONBLOCK;

/** No more than it had when it was pinned, however it has grown since. */
export function readAtOnce({ path, stats }: Pinned): Buffer {
  const descriptor = openSync(path, READ_AT_ONCE);
  try {
    const bytes = Buffer.alloc(stats.size);
    return bytes.subarray(0, readSync(descriptor, bytes));
  } finally {
    closeSync(descriptor);
  }
}

/** For a file that a task can see but not replace. A new file has no lease. */
export function writeAnew(path: string, content: string | Uint8Array): void {
  rmSync(path, { force: true });
  writeFileSync(path, content, { mode: 0o600, flag: 'wx' });
}
