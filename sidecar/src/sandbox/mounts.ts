// From a list of what a sandbox shows to bubblewrap's arguments.
import { statSync } from 'node:fs';
import { isWithin } from './fence.js';

export interface Mount {
  /** Where it is inside. */
  at: string;
  /** A `hidden` one covers a part of another. */
  kind: 'read' | 'write' | 'link' | 'hidden folder' | 'hidden file';
  /** The machine's path, or a link's target. It is `at` by default. */
  from?: string;
}

/** Outer ones first, and without those that would change nothing. Of two at one path, the later one counts. */
export function arrange(mounts: readonly Mount[]): Mount[] {
  const sorted = [...new Map(mounts.map((mount) => [mount.at, mount])).values()].sort(
    (first, second) => first.at.length - second.at.length,
  );
  const kept: Mount[] = [];
  for (const mount of sorted) {
    const outer = kept.findLast(({ at }) => isWithin(mount.at, at));
    const isShown = outer?.kind === 'read' || outer?.kind === 'write';
    const isNeeded = {
      read: outer?.kind !== 'read' || mount.from !== undefined,
      write: true,
      // Within another, the machine's own link is there already.
      link: !isShown && outer?.kind !== 'link',
      'hidden folder': isShown,
      'hidden file': isShown,
    };
    if (isNeeded[mount.kind]) kept.push(mount);
  }
  return kept;
}

function argumentsOf({ at, kind, from = at }: Mount): string[] {
  const byKind = {
    // A toolchain may have been removed since it was found.
    read: ['--ro-bind-try', from, at],
    write: ['--bind', from, at],
    link: ['--symlink', from, at],
    'hidden folder': ['--tmpfs', at],
    'hidden file': ['--ro-bind', '/dev/null', at],
  };
  return byKind[kind];
}

/** Root needs no capability to write them, and `core_pattern` names a program that the kernel runs outside. */
const ownsKernelSettings = (): boolean => statSync('/proc/version').uid === process.getuid?.();

/** Unless something of the machine's is shown there. */
function temporaryLink(mounts: readonly Mount[]): Mount[] {
  return mounts.some(({ at }) => isWithin(at, '/var/tmp')) ? [] : [{ at: '/var/tmp', kind: 'link', from: '/tmp' }];
}

export function mountArguments(mounts: readonly Mount[], tmpBytes: number): string[] {
  const arranged = arrange([...temporaryLink(mounts), ...mounts]);
  const hidden = arranged.filter(({ kind }) => kind === 'hidden folder').map(({ at }) => at);
  return [
    ...['--proc', '/proc', '--dev', '/dev'],
    ...['/tmp', '/dev/shm'].flatMap((folder) => ['--size', String(tmpBytes), '--tmpfs', folder]),
    ...arranged.flatMap(argumentsOf),
    ...(ownsKernelSettings() ? ['--remount-ro', '/proc'] : []),
    // These are in memory too, and have no limit.
    ...[...hidden, '/dev', '/'].flatMap((folder) => ['--remount-ro', folder]),
  ];
}
