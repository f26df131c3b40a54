import { readdirSync, readFileSync } from 'node:fs';

const O_CLOEXEC = 0o2000000;

let inherited: number[] | undefined;

function outlivesExec(descriptor: number): boolean {
  try {
    const flags = /^flags:\s+(\d+)/m.exec(readFileSync(`/proc/self/fdinfo/${descriptor}`, 'latin1'))?.[1] ?? '0';
    return (Number.parseInt(flags, 8) & O_CLOEXEC) === 0;
  } catch {
    // It was the listing's own.
    return false;
  }
}

/** On Linux, the files that the sidecar was started with and that every child would get, as after `exec 200>lock`. */
export function inheritedDescriptors(): number[] {
  inherited ??= readdirSync('/proc/self/fd').map(Number).filter(outlivesExec);
  return inherited;
}
