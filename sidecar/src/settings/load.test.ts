import { homedir } from 'node:os';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { tempDir, tempFile } from '../../../test/support/index.js';
import { checkSidecarOptions, loadSidecarSettings } from './load.js';

const load = (yaml, sources = {}, folder = tempDir()) =>
  loadSidecarSettings({ configFile: tempFile('sidecar.yaml', yaml, folder), ...sources });

it('reads a full file', () => {
  const settings = load(
    `
hub: [wss://a.example.com/muster/ws, "http://b.example.com:4000"]
token: " abcdef "
name: mini-1
allow_commands: true
wake_command: agent
kill_grace: 1.5s
runners:
  claude: { preset: claude, model: sonnet, prices: { input: 3, output: 15 } }
  default: { policy: patient }
  review: { command: [node, review.js], services: [ollama], error_patterns: [oops, { pattern: broke, code: rate_limited }] }
services:
  ollama: { command: [ollama, serve], ready: "http://127.0.0.1:11434" }
`,
    { env: { XDG_DATA_HOME: '/data' } },
  );
  expect(settings).toMatchObject({
    hub: ['https://a.example.com/muster/', 'http://b.example.com:4000/'],
    token: 'abcdef',
    kill_grace: 1_500,
    data_dir: '/data/muster/sidecars/mini-1',
    services: [{ name: 'ollama', ready_timeout: 30_000 }],
    runners: [
      { name: 'claude', preset: 'claude' },
      { name: 'default', command: 'agent', policy: 'patient' },
      { name: 'review', error_patterns: [{ pattern: /oops/i, code: 'provider_error' }, { code: 'rate_limited' }] },
      { name: 'shell' },
    ],
  });
});

it("takes ./ to mean the file's folder, but not in an argument that names no file there", () => {
  const folder = join(tempDir(), 'my config');
  tempFile('review.js', '', folder);
  const { runners } = load(
    `
runners:
  a: { command: ./agent.sh --fast, cwd: work }
  b: { command: [node, ./review.js, ./src] }
  c: { command: node ./review.js, probe: [./probe] }
  d: { command: pytest ./tests }
`,
    {},
    folder,
  );
  expect(runners).toMatchObject([
    { command: `'${folder}'/agent.sh --fast`, cwd: `${folder}/work` },
    { command: ['node', `${folder}/review.js`, './src'] },
    { command: `node '${folder}'/review.js`, probe: [`${folder}/probe`] },
    { command: 'pytest ./tests' },
  ]);
});

it('takes tags with commas for a list, and ~ for the home folder', () => {
  expect(load('tags: gpu, big\nrunners: { a: { command: [~/bin/agent, ~/kept], cwd: ~/work } }')).toMatchObject({
    tags: ['gpu', 'big'],
    runners: [{ command: [`${homedir()}/bin/agent`, '~/kept'], cwd: `${homedir()}/work` }],
  });
});

it("lets a token from a stronger source replace the file's", () => {
  expect(load('token: old', { flags: { token_file: '/new' } })).toMatchObject({ token: undefined, token_file: '/new' });
});

it.each([
  ['slot: 2', /sidecar\.yaml: slot: unknown field "slot"; did you mean "slots"/],
  ['hub: hub.example.com:4000', /hub\[0\]: must be an address such as/],
  ['kill_grace: 3', /kill_grace: 3 has no unit/],
  ['runners: { a: {} }', /runners\.a: needs a "command" or a "preset"/],
  ['runners: { a: { comand: x } }', /runners\.a\.comand: .*did you mean "command"/],
  ['runners: { a: { preset: claud } }', /runners\.a\.preset: must be one of claude, codex, gemini/],
  ['runners: { a: { preset: acp } }', /runners\.a: has the preset "acp", so it needs the "command"/],
  ['runners: { a: { command: x, error_patterns: ["("] } }', /error_patterns\[0\]\.pattern: Invalid regular expression/],
  ['runners: { a: { command: x, services: [db] } }', /runners\.a\.services: there is no service "db"/],
  ['runners: { shell: { slots: 1 } }', /needs "allow_commands: true"/],
  ['allow_commands: true\nrunners: { shell: { args: [-e] } }', /runners\.shell\.args: has no command of its own/],
  ['wake_command: x\nrunners: { default: { command: y } }', /keep one/],
  ['sandbox: { netwrok: [a.example] }', /sandbox\.netwrok: .*did you mean "network"/],
  ['sandbox: { memory: 4096 }', /sandbox\.memory: must be a size with its unit/],
  ['sandbox: { memory: 4K }', /sandbox\.memory: must be at least 64M/],
  ['sandbox: { network: [*.example.com] }', /put text that begins with \* in quotes/],
  ['sandbox: 5', /sandbox: must be true, false, or an object/],
  ['repositories: [{ match: /srv/* }]', /repositories\[0\]\.match: is a local address, which needs "allow_commands/],
  ['repositories: [example.com/team/*]', /repositories\[0\]\.match: must be a whole address/],
  ['token: a\ntoken_file: b', /both "token" and "token_file"/],
  ['services: { db: { command: x, ready: "tcp://localhost" } }', /services\.db\.ready: .*port/],
])('refuses %j', (yaml, message) => {
  expect(() => load(yaml)).toThrow(message);
});

it('takes functions from a program, and refuses its unknown keys', () => {
  const run = () => {};
  expect(checkSidecarOptions({ runners: { a: run, b: { run, slots: 3 } } }).runners).toMatchObject([
    { run },
    { run, slots: 3 },
  ]);
  expect(() => checkSidecarOptions({ runner: {} })).toThrow(/did you mean "runners"/);
});

it("lays a runner's sandbox over the sidecar's, whose details --sandbox keeps", () => {
  const folder = tempDir();
  const yaml = `
sandbox: { read: tools, memory: 1.5G }
runners:
  same: { command: x }
  own: { command: x, sandbox: { memory: 512MiB, network: [] } }
  free: { command: x, sandbox: false }`;
  const read = [join(folder, 'tools')];

  expect(load(yaml, { flags: { sandbox: true } }, folder).runners.map(({ sandbox }) => sandbox)).toEqual([
    { read, memory: 1.5 * 2 ** 30, networkSetting: 'sandbox.network' },
    { read, memory: 2 ** 29, network: [], networkSetting: 'runners.own.sandbox.network' },
    undefined,
  ]);
  expect(load('wake_command: x\nsandbox: on').runners[0].sandbox).toBeDefined();
  expect(load('setup_cache_size: 0').setup_cache_size).toBe(0);
  expect(load(yaml, { env: { MUSTER_SANDBOX: 'false' } }).runners[0].sandbox).toBeUndefined();
});

it('does not let a function pass for sandboxed', () => {
  const run = () => {};
  expect(() => checkSidecarOptions({ sandbox: true, runners: { a: run } })).toThrow(/can have no sandbox/);
  expect(checkSidecarOptions({ sandbox: true, runners: { a: { run, sandbox: false } } }).runners).toHaveLength(1);
});

it.each([
  ['runners: {a: {preset: claude, prompt_as: file}}', 'runners.a.prompt_as: is only for a runner with a "command"'],
  ['{allow_commands: true, runners: {shell: {prompt_as: file}}}', 'runners.shell.prompt_as: is only for'],
  ['runners: {a: {command: "agent;", prompt_as: argument}}', 'as "$1", which this command does not use'],
  ['{wake_command: agent, runners: {default: {prompt_as: file}}}', 'as "$1", which this command does not use'],
])('refuses a prompt that would not reach the program: %s', (yaml, message) => {
  expect(() => load(yaml)).toThrow(message);
});
