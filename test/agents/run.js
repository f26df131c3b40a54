// Installs the pinned agent CLIs and sample projects into a cache, and runs this folder's tests where only loopback
// exists, with a /tmp of their own. With --record it also saves what the CLIs print, for `npm test` to replay.
// Other arguments go to vitest.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, relative, resolve } from 'node:path';

const PINNED = {
  '@anthropic-ai/claude-code': '2.1.358',
  '@github/copilot': '1.0.102',
  '@google/gemini-cli': '0.72.0',
  '@openai/codex': '0.177.3',
  'opencode-ai': '1.19.5',
};

/** Real projects whose packages ship their tests, and the version of tape that each asks for. */
const SAMPLES = {
  'deep-equal': '1.0.1',
  'json-stable-stringify': '1.0.1',
  'tape-1': 'npm:tape@1.0.4',
  'tape-3': 'npm:tape@3.6.1',
};

const root = resolve(import.meta.dirname, '../..');
const cache = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'muster-agent-clis');
const samples = join(cache, 'samples');

function isInstalled(folder, [name, wanted]) {
  const manifest = join(folder, 'node_modules', name, 'package.json');
  return existsSync(manifest) && JSON.parse(readFileSync(manifest, 'utf8')).version === wanted.split('@').at(-1);
}

function install(folder, dependencies) {
  if (Object.entries(dependencies).every((dependency) => isInstalled(folder, dependency))) return;
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'package.json'), JSON.stringify({ private: true, dependencies }));
  const flags = ['--prefix', folder, '--no-audit', '--no-fund', '--no-package-lock'];
  if (spawnSync('npm', ['install', ...flags], { cwd: folder, stdio: 'inherit' }).status !== 0) {
    throw new Error(`npm could not install ${Object.keys(dependencies).join(', ')} into ${folder}`);
  }
}

/** The CLIs write to /tmp whatever TMPDIR says, so `folder` takes its place. What the run needs from there stays in view. */
function privateTmpCommands(folder) {
  const quote = (path) => `'${path.replaceAll("'", `'\\''`)}'`;
  const needed = [root, cache, resolve(process.execPath, '../..')].filter((path) => path.startsWith('/tmp/'));
  const keepInView = needed.flatMap((path) => {
    const place = quote(join(folder, relative('/tmp', path)));
    return [`mkdir -p ${place}`, `mount --bind ${quote(path)} ${place}`];
  });
  return [`mkdir -m 1777 ${quote(folder)}`, ...keepInView, `mount --rbind ${quote(folder)} /tmp`];
}

if (process.platform !== 'linux') throw new Error('these tests need Linux, for its network namespaces');
install(cache, PINNED);
install(samples, SAMPLES);

// Codex does not set up its sandbox from a home under /tmp.
const scratch = mkdtempSync(join(cache, 'run-'));
const args = process.argv.slice(2);
const env = {
  PATH: '/usr/sbin:/usr/bin:/sbin:/bin',
  HOME: scratch,
  TMPDIR: scratch,
  AGENT_CLIS: join(cache, 'node_modules', '.bin'),
  SAMPLE_PROJECTS: samples,
  ...(args.includes('--record') && { RECORD_TO: join(root, 'test/e2e/fixtures/recordings') }),
};
const vitest = [process.execPath, 'node_modules/vitest/vitest.mjs', 'run', '--config', 'test/agents/vitest.config.ts'];
const isolate = ['ip link set lo up', ...privateTmpCommands(join(scratch, 'tmp')), 'exec "$@"'].join(' && ');
const isolated = ['--map-root-user', '--net', '--mount', 'sh', '-c', isolate, 'sh'];
const rest = args.filter((arg) => arg !== '--record');
const { status, error } = spawnSync('unshare', [...isolated, ...vitest, ...rest], { cwd: root, env, stdio: 'inherit' });
rmSync(scratch, { recursive: true, force: true });
if (error) throw new Error('these tests need "unshare" (util-linux) and "ip" (iproute2)', { cause: error });
process.exitCode = status ?? 1;
