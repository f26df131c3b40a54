// What one runner's sandboxes show of the machine.
import { statSync } from 'node:fs';
import { UserError } from '../../../shared/src/problem.js';
import { type Fence, isWithin, realPathOf } from './fence.js';
import { OWN, WORKSPACE } from './layout.js';
import { arrange, type Mount } from './mounts.js';
import { SYSTEM_FOLDERS, systemPaths } from './system.js';

/** The sandbox has its own, and nothing of the machine's can be in them. */
const RESERVED = ['/proc', '/dev', WORKSPACE, OWN];

export interface Wishes {
  read: readonly string[];
  write: readonly string[];
  toolchains: readonly string[];
  /** The sidecar's and the hub's own. They stay hidden, whatever folder holds them. */
  privatePaths: readonly string[];
  /** What any sandbox of this sidecar may write. */
  writtenByAny: readonly string[];
  home: string;
}

export interface View {
  mounts: Mount[];
  /** The folders of `read` and `write`. */
  fence: Required<Fence>;
}

const realPaths = (paths: readonly string[]): string[] => paths.flatMap((path) => realPathOf(path) ?? []);
const isReserved = (path: string): boolean =>
  path === '/tmp' || RESERVED.some((folder) => isWithin(path, folder) || isWithin(folder, path));

/** A link is shown as a link, beside what it leads to. */
function show(path: string, kind: 'read' | 'write'): Mount[] {
  const real = realPathOf(path);
  if (real === undefined || isReserved(path) || isReserved(real)) return [];
  return [{ at: real, kind }, ...(real === path ? [] : [{ at: path, kind: 'link' as const, from: real }])];
}

/** A task could move such a path, or put a link in its place, and so choose what the next sandbox shows. */
function writtenAround(path: string, written: readonly string[]): string | undefined {
  const forms = [path, ...realPaths([path])];
  return written.find((folder) => forms.some((form) => form !== folder && isWithin(form, folder)));
}

function requireUsable(key: string, path: string, hidden: readonly string[], written: readonly string[]): void {
  const refuse = (fault: string): never => {
    throw new UserError(`${path} in the sandbox's "${key}" ${fault}`);
  };
  const real = realPathOf(path) ?? refuse('does not exist');
  if (isReserved(path) || isReserved(real)) refuse('is, or holds, a folder that the sandbox has its own of');
  const around = hidden.find((each) => isWithin(real, each));
  if (around) refuse(`is part of ${around}, which is Muster's own`);
  const outer = writtenAround(path, written);
  if (outer) refuse(`lies in ${outer}, which tasks may write`);
  const held = key === 'write' && hidden.find((each) => isWithin(each, real));
  if (held) refuse(`holds ${held}, which is Muster's own`);
}

/** Throws a `UserError` for a `read` or a `write` that cannot be granted. */
export function viewOf({ read, write, toolchains, privatePaths, writtenByAny, home }: Wishes): View {
  const hidden = realPaths(privatePaths);
  const written = [...writtenByAny, ...realPaths(writtenByAny)];
  for (const path of read) requireUsable('read', path, hidden, written);
  for (const path of write) requireUsable('write', path, hidden, written);
  const isPrivate = (path: string): boolean => hidden.some((each) => isWithin(realPathOf(path) ?? path, each));
  const tools = toolchains.filter((path) => !isPrivate(path) && !writtenAround(path, written));
  // Some systems keep homes under /usr.
  const homeInSystem = realPaths([home]).filter((real) => real.split('/').length > 3 && isWithin(real, '/usr'));
  const hide = (at: string): Mount => ({ at, kind: statSync(at).isDirectory() ? 'hidden folder' : 'hidden file' });
  const mounts = arrange([
    ...homeInSystem.map(hide),
    ...[...systemPaths(), ...tools, ...read].flatMap((path) => show(path, 'read')),
    ...write.flatMap((path) => show(path, 'write')),
    ...hidden.filter((path) => !SYSTEM_FOLDERS.includes(path)).map(hide),
  ]);
  return { mounts, fence: { within: realPaths([...read, ...write]), except: hidden } };
}

/** Whether the machine's `path` exists inside. */
export function shows({ mounts }: View, path: string): boolean {
  const kind = mounts.findLast(({ at }) => isWithin(path, at))?.kind;
  return kind !== undefined && !kind.startsWith('hidden');
}
