// Which of the machine's folders the programs on the PATH need.
import { type Dirent, existsSync, lstatSync, readdirSync, readlinkSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, resolve } from 'node:path';
import { foldersOn } from '../../../shared/src/node/find-on-path.js';
import { isWithin, realPathOf } from './fence.js';
import { findProgram, SYSTEM_FOLDERS } from './system.js';

const PROGRAM_FOLDERS = ['bin', 'sbin', 'shims', 'condabin'];
/**
 * One of these beside a folder of programs shows that their parent is an installation, and no project or home. They are
 * those of Node, Python, conda, a JDK, Go, Rust, Ruby, Maven, Gradle, Bun, Volta, Homebrew, and of pyenv and its like.
 */
const SIGNS = [
  ...['include/node', 'lib/node_modules', 'pyvenv.cfg', 'lib/pkgconfig', 'conda-meta', 'lib/jvm.cfg', 'pkg/tool'],
  ...['lib/rustlib', 'lib/ruby', 'bin/m2.conf', 'bin/gradle', 'install/global', 'tools/image', 'Cellar'],
  ...['libexec', 'versions', 'installs'],
];
/** Each names an installation or certificates, and nothing that holds a login. */
const NAMED_BY = [
  ...[
    'JAVA_HOME',
    'JDK_HOME',
    'GRAALVM_HOME',
    'M2_HOME',
    'MAVEN_HOME',
    'GRADLE_HOME',
    'ANDROID_HOME',
    'ANDROID_SDK_ROOT',
  ],
  ...[
    'FLUTTER_ROOT',
    'GOROOT',
    'RUSTUP_HOME',
    'PYENV_ROOT',
    'RBENV_ROOT',
    'NODENV_ROOT',
    'ASDF_DIR',
    'NVM_DIR',
    'VIRTUAL_ENV',
  ],
  ...['DOTNET_ROOT', 'CUDA_HOME', 'PLAYWRIGHT_BROWSERS_PATH', 'PUPPETEER_CACHE_DIR', 'CYPRESS_CACHE_FOLDER'],
  ...['SSL_CERT_FILE', 'SSL_CERT_DIR', 'NODE_EXTRA_CA_CERTS', 'REQUESTS_CA_BUNDLE', 'CURL_CA_BUNDLE', 'GIT_SSL_CAINFO'],
  ...['PIP_CERT', 'NIX_SSL_CERT_FILE'],
];
/** Every kind of program keeps its data in these, whatever signs they have. */
const SHARED_IN_HOME = ['.local/share', '.config', '.cache'];
const MOST_FOLDERS = 256;
const MOST_HOPS = 8;

/** What must be visible with a program, or a folder of programs. `path` is real. */
function installationOf(path: string, isTooWide: (folder: string) => boolean): string {
  const packages = /^.*?\/node_modules(?=\/)/.exec(path)?.[0];
  if (packages) return packages;
  const programs = [path, dirname(path)].find((each) => PROGRAM_FOLDERS.includes(basename(each)));
  const parent = programs && dirname(programs);
  return parent && !isTooWide(parent) && SIGNS.some((sign) => existsSync(join(parent, sign))) ? parent : path;
}

/** A link may lead through others, such as a `current` that names the latest version. */
function hopsFrom(path: string): string[] {
  const hops = [path];
  for (let last = path; hops.length < MOST_HOPS && lstatSync(last, { throwIfNoEntry: false })?.isSymbolicLink(); ) {
    last = resolve(realPathOf(dirname(last)) ?? '/', readlinkSync(last));
    hops.push(last);
  }
  return hops;
}

/** What some programs on the PATH look for in the home. */
function companionsIn(home: string, env: Record<string, string>): string[] {
  const folders = foldersOn(env.PATH);
  const hasUserPrograms = folders.some((folder) => realPathOf(folder) === join(home, '.local/bin'));
  const libraries = hasUserPrograms ? entriesIn(join(home, '.local/lib')) : [];
  return [
    ...(!env.RUSTUP_HOME && findProgram('rustup', env.PATH) ? ['.rustup'] : []),
    ...(folders.some((folder) => basename(folder) === 'shims') ? ['.tool-versions'] : []),
    ...libraries.filter(({ name }) => name.startsWith('python')).map(({ name }) => `.local/lib/${name}`),
  ];
}

function entriesIn(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

/** `programs` are further ones, by their paths. Some of the result may be links, or may not exist. */
export function findToolchains(env: Record<string, string>, programs: readonly string[], home: string): string[] {
  const isTooWide = (folder: string): boolean => SHARED_IN_HOME.some((name) => isWithin(join(home, name), folder));
  const isSystem = (path: string): boolean => SYSTEM_FOLDERS.some((folder) => isWithin(path, folder));
  const found = new Set(NAMED_BY.map((name) => env[name] ?? '').filter(isAbsolute));
  for (const name of companionsIn(home, env)) found.add(join(home, name));
  const folders = new Set(foldersOn(env.PATH));
  const add = (path: string): void => {
    const real = realPathOf(path);
    if (real === undefined) return;
    if (isSystem(path) && isSystem(real)) return;
    for (const hop of hopsFrom(path)) if (!isSystem(hop)) found.add(hop);
    if (isSystem(real) || isTooWide(real)) return;
    const installation = installationOf(real, isTooWide);
    found.add(installation);
    // A virtual environment links to the Python that it was made from.
    if (installation !== real && folders.size < MOST_FOLDERS) folders.add(join(installation, 'bin'));
  };
  for (const program of programs) add(program);
  for (const folder of folders) {
    add(folder);
    const links = entriesIn(folder).filter((entry) => entry.isSymbolicLink());
    for (const { name } of links) if (findProgram(name, folder)) add(join(folder, name));
  }
  return [...found].filter((path) => !isTooWide(realPathOf(path) ?? path));
}
