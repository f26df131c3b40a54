import { existsSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import {
  describeRelease,
  freePort,
  runCli,
  startHub,
  startPeer,
  startReleasedHub,
  startSidecar,
  tempDir,
  tempFile,
} from '../support/index.js';
import { createRepository } from './fixtures/repository.js';

/** The check passes only for the runner's edit and under CI, and leaves a file behind. */
const MAKEFILE = 'test:\n\ttest "$$CI" = true\n\tgrep -q new src/word\n\ttouch report\n';
const FILES = { Makefile: MAKEFILE, 'src/word': 'old\n', '.github/workflows/ci.yml': '' };

async function initWithNoHub(cwd: string, ...args: string[]) {
  return runCli(['init', '--hub', `http://127.0.0.1:${await freePort()}`, ...args], { cwd });
}

test('says that setup needs its hosts listed, if its runner has a sandbox', async () => {
  const { path: cwd } = createRepository({ 'package.json': '{"scripts":{"test":"tap"},"dependencies":{"tap":"1"}}' });
  const hub = await startHub();
  await startPeer(hub, { runners: [{ name: 'claude', sandbox: true }, { name: 'codex' }] });
  const reportFor = async (runner: string) => (await hub.cli(['init', '--force', '--runner', runner], { cwd })).stdout;
  expect(await reportFor('claude')).toContain("--sandbox '{network: [");
  expect(await reportFor('codex')).not.toContain('sandbox');
});

test('from a subfolder it writes a file with which a prompt runs, and the patch has only the edit', async () => {
  const repository = createRepository(FILES);
  const cwd = join(repository.path, 'src');
  const hub = await startHub();
  await startSidecar(hub, { runners: { scripted: { command: ['sh', '-c', 'echo new | tee src/word'] } } });

  const { code, stdout } = await hub.cli(['init'], { cwd });
  expect(code).toBe(0);
  expect(stdout).toMatch(/Runner +scripted.*local path.*A sidecar would take such a task.*Next\n.* run "[^\n]*"\n$/s);

  const task = JSON.parse((await hub.cli(['run', '--json', 'Renew the word'], { cwd })).stdout);
  expect(task).toMatchObject({
    status: 'completed',
    spec: { verify: ['make test'], protect: ['muster.yaml', '.github/workflows'] },
    result: { warnings: [], changes: { paths: ['src/word'] } },
  });
});

test('with no hub it writes the file all the same, and says what is missing', async () => {
  const repository = createRepository({ 'README.md': '' });
  const { code, stdout } = await initWithNoHub(repository.path, '--token', 'a-secret');
  expect(code).toBe(0);
  expect(stdout).toMatch(/claude \(a default.*there are no checks.*Could not ask the hub.*--token TOKEN/s);
  expect(repository.read('muster.yaml')).toContain('# verify:');
  expect(stdout + repository.read('muster.yaml')).not.toContain('a-secret');
});

describe('in rarer cases', { tags: ['slow'] }, () => {
  test('it says why no sidecar would take the task, or that the hub refused the token', async () => {
    const { path: cwd, git } = createRepository(FILES);
    git('remote', 'add', 'origin', 'http://127.0.0.1:1/shop.git');
    const hub = await startHub();
    const report = JSON.parse((await hub.cli(['init', '--json', '--runner', 'codex'], { cwd })).stdout);
    expect(report).toMatchObject({
      written: true,
      task: { runner: 'codex', workspace: { repo: 'http://127.0.0.1:1/shop.git' } },
      hub: { state: 'waiting', reason: 'no_agent' },
      remarks: [],
    });
    expect((await hub.cli(['init'], { cwd })).stdout).toContain(`(no_agent): ${report.hub.message}`);
    expect((await hub.cli(['init', '--token', 'wrong'], { cwd })).stdout).toContain('needs one of its own tokens');
  });

  test('it checks a file that is there, and replaces it only with --force', async () => {
    const { path, read } = createRepository({ ...FILES, 'muster.yaml': 'runner: mine\nverify: [./check]\n' });
    expect((await initWithNoHub(path, '--runner', 'codex')).stdout).toMatch(
      /^Checked.*mine.*\.\/check.*without --force/s,
    );
    expect(read('muster.yaml')).toBe('runner: mine\nverify: [./check]\n');

    tempFile('muster.yaml', 'verfy: [./check]\n', path);
    expect(await initWithNoHub(path)).toMatchObject({ code: 1, stderr: expect.stringMatching(/verfy.*init --force/) });

    tempFile('muster.yaml', 'port: 4100\n', path);
    expect(await initWithNoHub(path)).toMatchObject({ code: 1, stderr: expect.stringContaining('move it away') });

    expect((await initWithNoHub(path, '--force')).code).toBe(0);
    expect(parse(read('muster.yaml')).verify).toEqual(['make test']);
  });

  test('--force replaces a link, and leaves its target alone', async () => {
    const { path, read } = createRepository(FILES);
    const outside = tempFile('shared.yaml', 'runner: mine\n');
    symlinkSync(outside, join(path, 'muster.yaml'));
    await initWithNoHub(path, '--force');
    expect([parse(read('muster.yaml')).runner, readFileSync(outside, 'utf8')]).toEqual(['claude', 'runner: mine\n']);
  });

  test('it writes nothing outside a repository, or for a runner that takes no prompts', async () => {
    const [folder, { path }] = [tempDir(), createRepository(FILES)];
    expect(await initWithNoHub(folder)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('not in a git repository'),
    });
    expect(await initWithNoHub(path, '--runner', 'shell')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('takes no prompts'),
    });
    expect([folder, path].filter((each) => existsSync(join(each, 'muster.yaml')))).toEqual([]);
  });
});

describeRelease('with the released hub', () => {
  test('it says that the hub is too old to ask', { tags: ['slow'] }, async () => {
    const hub = await startReleasedHub();
    const { code, stdout } = await hub.cli(['init'], { cwd: createRepository(FILES).path });
    expect([code, stdout]).toEqual([0, expect.stringContaining('too old to say')]);
  });
});
