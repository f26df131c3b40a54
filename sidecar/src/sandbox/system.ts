// The part of the operating system that every sandbox shows.
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { findOnPath } from '../../../shared/src/node/find-on-path.js';
import { MUSTER_IDENTITY } from '../../../shared/src/repository.js';
import { HOME, USER } from './layout.js';

export const SYSTEM_FOLDERS = ['/usr', '/bin', '/sbin', '/lib', '/lib32', '/lib64', '/libx32', '/nix/store'];

const PROCESSORS = '/sys/devices/system/cpu';

/** The rest of `/etc` may hold tokens, keys and passwords. */
const HARMLESS_IN_ETC = new RegExp(
  `^(?:${[
    ...['alternatives', 'ld\\.so\\.cache', 'localtime', 'os-release', 'debian_version', 'protocols', 'services'],
    ...['mime\\.types', 'fonts', 'terminfo', 'crypto-policies', 'ca-certificates', 'chromium\\.d', 'perl', 'php', 'R'],
    'java(?:-.*)?',
  ].join('|')})$`,
);
const DEEPER_IN_ETC = [
  'ssl/certs',
  'ssl/cert.pem',
  'ssl/openssl.cnf',
  'pki/tls/certs',
  'pki/ca-trust',
  ...['maven/m2.conf', 'maven/logging', 'maven/toolchains.xml'],
];

export function systemPaths(): string[] {
  const names = [...readdirSync('/etc').filter((name) => HARMLESS_IN_ETC.test(name)), ...DEEPER_IN_ETC];
  return [...SYSTEM_FOLDERS, PROCESSORS, ...names.map((name) => join('/etc', name))];
}

export function findProgram(name: string, path: string | undefined): string | undefined {
  return findOnPath(name, path ?? '');
}

const LFS_FILTER = `[filter "lfs"]
\tclean = git-lfs clean -- %f
\tsmudge = git-lfs smudge -- %f
\tprocess = git-lfs filter-process
\trequired = true
`;

/** Writes the files of `/etc` that a sandbox has in place of the machine's. Returns their names. */
export function writeOwnEtc(folder: string, hasLfs: boolean): string[] {
  const { name, id, host } = USER;
  const files = {
    passwd: `${name}:x:${id}:${id}::${HOME}:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n`,
    group: `${name}:x:${id}:\nnogroup:x:65534:\n`,
    hosts: `127.0.0.1 localhost ${host}\n::1 localhost\n`,
    gitconfig: `[user]\n\tname = ${MUSTER_IDENTITY.name}\n\temail = ${MUSTER_IDENTITY.email}\n${hasLfs ? LFS_FILTER : ''}`,
  };
  mkdirSync(folder, { recursive: true });
  for (const [file, text] of Object.entries(files)) writeFileSync(join(folder, file), text);
  return Object.keys(files);
}
