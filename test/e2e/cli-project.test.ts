/** @module-tag slow */
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { runCli, startHub, startSidecar, type TestHub, tempDir, tempFile } from '../support/index.js';
import { originAndClone } from './fixtures/clones.js';
import { createRepository, openRepository } from './fixtures/repository.js';
import { script } from './fixtures/work.js';

const PROJECT = `runner: script
model: small
env: { CI: "true", SCRIPT: "echo done | tee out" }
verify: [test -f out]
protect: [muster.yaml]
workspace: { setup_changes: drop }
`;

function inProject(text: string | Buffer = PROJECT) {
  const { origin, clone } = originAndClone({ 'src/a.txt': 'one\n' });
  tempFile('muster.yaml', text, clone.path);
  const cwd = join(clone.path, 'src');
  const dry = (...args: string[]) => runCli(['submit', '--dry-run', '--json', ...args], { cwd });
  async function plan(...args: string[]) {
    const ran = await dry(...args);
    expect(ran.code, ran.stderr).toBe(0);
    return JSON.parse(ran.stdout);
  }
  return { origin, clone, cwd, dry, plan };
}

describe('muster.yaml', () => {
  it('lies beneath the flags of a prompt, from any subfolder, and leaves a plain command alone', async () => {
    const { origin, plan } = inProject();
    const workspace = { repo: origin.path, ref: 'trunk', setup_changes: 'drop' };
    expect(await plan('Go')).toMatchObject({ runner: 'script', model: 'small', verify: ['test -f out'], workspace });
    const flagged = await plan('Go', '--runner', 'other', '--env', 'A=1', '--ref', 'v1', '--protect', 'none');
    expect(flagged).toMatchObject({ env: { CI: 'true', A: '1' }, protect: [], workspace: { ...workspace, ref: 'v1' } });
    expect(flagged.model).toBeUndefined();
    expect(await plan('Go', '--no-project')).toEqual({ prompt: 'Go' });
    expect(await plan('--', 'make', 'all')).toEqual({ command: ['make', 'all'] });
    expect(Object.keys(await plan('Go', '--cwd', '/srv')).sort()).toEqual(['cwd', 'env', 'model', 'prompt', 'runner']);
  });

  it("lies beneath a file's defaults and tasks, and gives a later step nothing that it inherits", async () => {
    const { origin, plan } = inProject();
    const file = tempFile(
      'tasks.yaml',
      `defaults: { verify: [own], env: { CI: "no" } }
tasks:
  - { name: a, prompt: A }
  - { name: b, prompt: B, workspace: { ref: v1 }, runner: other }
  - { name: c, prompt: C, follow_up_of: a }
  - { name: d, prompt: D, starts_from: [a] }`,
    );
    const [a, b, c, d] = (await plan('-f', file)).tasks;
    expect(a).toMatchObject({ runner: 'script', env: { CI: 'no' }, workspace: { repo: origin.path, ref: 'trunk' } });
    expect(a.verify).toBeUndefined();
    expect(b).toMatchObject({ runner: 'other', workspace: { repo: origin.path, ref: 'v1', setup_changes: 'drop' } });
    expect(c).toEqual({ name: 'c', prompt: 'C', follow_up_of: 'a' });
    expect([d.runner, d.workspace]).toEqual(['script', undefined]);
  });

  it('follows the branch and its remote, and sends no login', async () => {
    const { clone, plan, dry } = inProject();
    clone.git('switch', '-c', 'unpushed');
    expect((await plan('Go')).workspace.ref).toBeUndefined();
    clone.git('push', '--set-upstream', 'origin', 'unpushed:theirs');
    expect((await plan('Go')).workspace.ref).toBe('theirs');
    clone.git('remote', 'set-url', 'origin', 'https://me:secret@example.com/a.git');
    const { stdout, stderr } = await dry('Go');
    expect(JSON.parse(stdout).workspace.repo).toBe('https://example.com/a.git');
    expect(stderr).toContain('the login in the address of origin is not sent');
    clone.git('remote', 'remove', 'origin');
    expect((await plan('Go')).workspace).toMatchObject({ repo: clone.path, ref: 'unpushed' });
  });

  it('starts from what has been pushed of a branch that the remote lacks, in any kind of clone', async () => {
    const origin = createRepository({ 'muster.yaml': 'runner: a\n' });
    origin.git('switch', '-c', 'feature');
    const feature = origin.commit({ f: '' });
    origin.git('tag', 'v1');
    origin.git('switch', 'trunk');
    async function startOf(flags: string[], ...commands: string[]) {
      const clone = openRepository(tempDir());
      clone.git('clone', ...flags, `file://${origin.path}`, '.');
      for (const command of commands) clone.git(...command.split(' '));
      const { stdout, stderr } = await runCli(['submit', '--dry-run', '--json', 'Go'], { cwd: clone.path });
      return [JSON.parse(stdout).workspace.ref, stderr.includes('unpushed')];
    }
    expect(await startOf([], 'switch feature', 'switch -c stacked')).toEqual(['feature', false]);
    expect(await startOf(['--single-branch', '-b', 'feature'], 'switch -c stacked')).toEqual(['feature', false]);
    expect(await startOf(['--depth=1', '-b', 'v1'])).toEqual([feature, false]);
    const pushed = ['switch -c new', 'commit --allow-empty -m New', 'push -u origin new'];
    expect(await startOf(['--depth=1'], ...pushed)).toEqual(['new', false]);
  });

  it.each([
    ['runner: a\nhub: http://127.0.0.1:1\n', /muster\.yaml:2: hub: this file holds task fields only/],
    ['runner: a\ntoken: x\n', /muster\.yaml:2: token: this file holds task fields only/],
    ['idempotency_key: k\n', /muster\.yaml:1: idempotency_key: belongs to one task/],
    ['runner: a\nverfy: [x]\n', /muster\.yaml:2: .*did you mean "verify"/],
    ['- runner: a\n', /must hold the fields of a task/],
  ])('refuses %j', async (text, message) => {
    expect(await inProject(text).dry('Go')).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
  });

  it.each(['hub: http://127.0.0.1:1\nname: mini\nslots: 2\n', 'port: 4100\n', 'tasks: [{ command: make }]\n'])(
    'passes over a file that had this name before, for another use: %j',
    async (text) => {
      const { stdout, stderr } = await inProject(text).dry('Go');
      expect([JSON.parse(stdout), stderr]).toEqual([{ prompt: 'Go' }, expect.stringContaining('is not used')]);
    },
  );

  it('reads the same as Windows saves it', async () => {
    const saved = Buffer.from(`\uFEFF${PROJECT.replaceAll('\n', '\r\n')}`, 'utf16le');
    expect(await inProject(saved).plan('Go')).toMatchObject({ runner: 'script', verify: ['test -f out'] });
  });
});

it('says what of the clone is left out, and finds the repository from a subfolder', async () => {
  const { clone, dry, plan } = inProject();
  expect((await dry('Go')).stderr).not.toContain('leaves out');
  clone.commit({ 'b.txt': '' });
  tempFile('src/a.txt', 'edited\n', clone.path);
  tempFile('new file.txt', '', clone.path);
  const edits = 'uncommitted edits to src/a.txt; 1 untracked file (new file.txt). --local-changes sends them';
  expect((await dry('Go')).stderr).toContain(`starts from trunk, and leaves out: 1 unpushed commit; ${edits}`);
  expect((await dry('Go', '--no-project', '--repo', '.')).stderr).toContain(`leaves out: ${edits}`);
  expect((await plan('Go', '--no-project', '--repo', '.')).workspace).toEqual({ repo: clone.path });
});

describe('with a hub', () => {
  let hub: TestHub;
  beforeAll(async () => {
    hub = await startHub();
    await startSidecar(hub, { runners: { script } });
  });

  it('runs a bare prompt with no warning, although muster.yaml is not committed', async () => {
    const ran = await hub.cli(['run', '--json', 'Go'], { cwd: inProject().cwd });
    expect(JSON.parse(ran.stdout)).toMatchObject({
      status: 'completed',
      result: { warnings: [], changes: { paths: ['out'] } },
    });
  });

  it('says what a prompt lacks', async () => {
    const refused = await hub.cli(['run', 'Go'], { cwd: inProject('verify: [x]\n').cwd });
    expect(refused).toMatchObject({ code: 2, stderr: expect.stringMatching(/has no runner.*sidecars offer script/) });
    const queued = await hub.cli(['submit', 'Go'], { cwd: createRepository({ a: '' }).path });
    expect(queued.stderr).toMatch(
      /has no runner, so it needs a sidecar with a wake_command.*\n.*has no repository.*run muster init/,
    );
    expect((await hub.cli(['submit', '--runner', 'claude', 'Go'], { cwd: tempDir() })).stderr).toContain(
      'has no repository',
    );
    expect((await hub.cli(['submit', '--runner', 'script', 'Go'], { cwd: tempDir() })).stderr).toBe('');
  });

  it("takes a task's name, or the last of this token's, for an id", async () => {
    const idOf = async (given: string) => {
      const { stdout, stderr } = await hub.cli(['show', given, '--json']);
      return stdout ? JSON.parse(stdout).id : stderr;
    };
    const submit = async (name: string) => (await hub.client.submit({ command: 'true', name })).id;
    await submit('dates');
    const [newer, hex] = [await submit('dates'), await submit('0')];
    const { task_ids } = await hub.client.submitBatch({
      defaults: { name: 'twin' },
      tasks: Array(2).fill({ command: 'true' }),
    });
    const { token } = await hub.client.createToken({ name: 'colleague', role: 'submit' });
    expect((await hub.cli(['show', 'last', '--token', token])).stderr).toContain('your token (colleague) submitted');
    await hub.cli(['submit', '--token', token, '--', 'true']);

    expect([await idOf('dates'), await idOf('0'), await idOf('last')]).toEqual([newer, hex, task_ids[1]]);
    expect(await idOf('twin')).toContain('more than one task matches');
    expect(await idOf('Dates')).toContain('no task matches "Dates"');
    const linked = await hub.cli(['submit', '--json', '--depends-on', 'dates', '--', 'true']);
    expect(JSON.parse(linked.stdout).spec.depends_on).toEqual([newer]);
  });
});
