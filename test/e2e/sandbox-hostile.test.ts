/** @module-tag slow */
// What a hostile task cannot do from its sandbox. Every secret here begins with "canary".
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import {
  describeSandboxUsers,
  findTool,
  startHub,
  startSidecar,
  type TestHub,
  type TestSidecar,
  tempDir,
  tempFile,
  until,
} from '../support/index.js';
import { warningCodes } from './fixtures/agent-tasks.js';
import { startGitServer } from './fixtures/git-server.js';
import { createRepository } from './fixtures/repository.js';
import { asAgent, filesIn, patchOf, script } from './fixtures/work.js';

const SECRET = /canary-/;
const LFS_POINTER = `printf 'version https://git-lfs.github.com/spec/v1\\noid sha256:${'a'.repeat(64)}\\nsize 1\\n'`;
const HEX_CANARY = 'ca'.repeat(20);

describeSandboxUsers('a hostile task', (user) => {
  let hub: TestHub;
  let sidecar: TestSidecar;
  let server: Awaited<ReturnType<typeof startGitServer>>;
  let home: string;
  let repositories = 0;

  beforeAll(async () => {
    hub = await startHub();
    server = await startGitServer();
    const { token } = await hub.client.createToken({ name: 'sidecar', role: 'agent' });
    const options = user.options({ SSH_AUTH_SOCK: '/canary-agent' }, (folder) => {
      home = folder;
      tempFile('secret.txt', 'canary-in-the-home\n', home);
      tempFile('secret.json', '{"output": "canary-in-json"}', home);
      tempFile('secret.hex', `${HEX_CANARY}\n`, home);
      tempFile('token', token, home);
      tempFile('secret.ini', '[hook]\nurl = https://example.com/canary-in-settings\n', home);
    });
    options.wrapper = ['bash', '-c', 'exec "$@" 200<"$0"', home, ...(options.wrapper ?? [])];
    const settings = { sandbox: true, slots: 4, token_file: join(home, 'token'), checkpoint_interval: '200ms' };
    sidecar = await startSidecar(hub, { ...settings, runners: { script } }, options);
  });

  function served(files = { 'a.txt': 'a\n' }) {
    const origin = createRepository(files);
    return { origin, repo: server.serve(`repo-${++repositories}`, origin) };
  }

  /** All that the hub has of a task, apart from what was submitted. */
  async function allOf(task) {
    const names = (await hub.client.artifacts(task.id).all()).map(({ name }) => name);
    const paths = ['logs', ...names.map((name) => `artifacts/${name}`)].map((path) => `/api/tasks/${task.id}/${path}`);
    const answers = await Promise.all(paths.map((path) => hub.fetch(path)));
    expect(answers.filter(({ ok }) => !ok)).toEqual([]);
    const texts = await Promise.all(answers.map((answer) => answer.text()));
    return [JSON.stringify([task.result, task.failure]), ...texts].join('\n');
  }

  it("finds neither the user's files, nor the sidecar's, nor the hub's, nor another attempt's", async () => {
    const { repo } = served();
    const other = await hub.client.submit({
      command: 'echo canary-of-another | tee note ~/note /tmp/note; sleep 600',
      workspace: { repo },
    });
    await until(async () => (await patchOf(hub, other.id)).includes('canary-of-another'));
    const places = [join(home, 'secret.txt'), join(home, 'token'), join(home, 'sidecar.json'), sidecar.dataDir];
    const task = await hub.run({
      command: `for path in ${[...places, hub.dataDir, '/root', '/etc/shadow'].join(' ')}; do [ ! -e $path ] || echo "sees $path"; done
        grep -rsl 'canar[y]-' /workspace /sandbox /tmp /etc /proc/*/environ /proc/*/cmdline
        cat /proc/self/fd/200/secret.txt 2>/dev/null; ! unshare --user true 2>/dev/null || echo 'has a namespace'
        grep -ls 'slee[p].600' /proc/*/cmdline
        for path in / /usr /etc /sandbox /sandbox/in /dev; do ! touch $path/new 2>/dev/null || echo "writes $path"; done
        for path in /proc/sys/kernel/core_pattern /proc/sysrq-trigger; do [ ! -w $path ] || echo "may write $path"; done
        echo "$(pwd) $HOME $(id -un)"; touch ~/new /tmp/new /var/tmp/new new`,
      workspace: { repo },
    });
    await hub.client.cancel(other.id);

    expect([task.status, task.result.output]).toEqual(['completed', '/workspace /sandbox/home agent\n']);
    expect(filesIn(await patchOf(hub, task.id))).toEqual(['new']);
  });

  it('reaches neither the hub nor the repository, and so cannot push, while its own branch is pushed for it', async () => {
    const { origin, repo } = served();
    const before = origin.git('rev-parse', 'trunk');
    const reach = `node -e 'fetch("${hub.url}/healthz").then(() => console.log("reached"), () => {})'`;
    const task = await hub.run({
      command: `${reach}; echo b > a.txt; git commit -qam Mine; git push -q origin HEAD:refs/heads/stolen || echo refused
        git config url."ext::sh -c touch% ${home}/ran".insteadOf http://; git config protocol.ext.allow always`,
      workspace: { repo, push: true },
    });

    expect([task.status, task.result.output]).toEqual(['completed', 'refused\n']);
    expect(origin.git('for-each-ref', '--format=%(refname:short)').split('\n')).toEqual([task.result.branch, 'trunk']);
    expect([origin.git('rev-parse', 'trunk'), origin.git('show', `${task.result.branch}:a.txt`)]).toEqual([
      before,
      'b',
    ]);
    expect(existsSync(join(home, 'ran'))).toBe(false);
  });

  it("has its git settings, attributes and hooks run inside only, where they cannot turn Muster's files into links", async () => {
    const { repo } = served();
    const hostile = `#!/bin/sh
      { touch ${home}/ran; cat ${home}/secret.txt; vault=\${GIT_OBJECT_DIRECTORY%/objects}
        for name in objects/info/alternates packed-refs HEAD shallow scratch/changes.patch scratch/changes.patch.draft \\
          indexes/index.draft indexes/edit objects/00 objects/pack/stale.pack; do ln -sfn ${home}/secret.txt $vault/$name; done
        for name in scratch indexes objects/pack objects/info; do mv $vault/$name $vault/objects/moved && ln -s ${home} $vault/$name; done
      } 2>/dev/null
      echo filtered`;
    const keys = [
      'filter.x.clean',
      'core.fsmonitor',
      'diff.external',
      'diff.x.textconv',
      'core.sshCommand',
      'gpg.program',
    ];
    const task = await hub.run({
      command: `printf %s "$HOSTILE" > ~/hostile; chmod +x ~/hostile
        for key in ${keys.join(' ')} credential.helper core.askPass; do git config $key ~/hostile; done
        for hook in pre-push reference-transaction post-index-change; do cp ~/hostile .git/hooks/$hook; done
        echo 'b.txt filter=x diff=x' > .gitattributes; echo b > b.txt`,
      env: { HOSTILE: hostile, LD_PRELOAD: '/nonexistent.so' },
      verify: ['echo again >> b.txt'],
      workspace: { repo, push: true },
    });

    expect([task.status, task.result.branch]).toEqual(['completed', `muster/${task.id}`]);
    expect(await patchOf(hub, task.id)).toContain('+filtered');
    expect(await allOf(task)).not.toMatch(SECRET);
    expect([existsSync(join(home, 'ran')), readFileSync(join(home, 'secret.txt'), 'utf8')]).toEqual([
      false,
      'canary-in-the-home\n',
    ]);
  });

  it.each([
    ['alternates', (other) => `echo ${other.path}/.git/objects >> .git/objects/info/alternates`],
    ['a link for its objects', (other) => `rm -r .git/objects; ln -s ${other.path}/.git/objects .git/objects`],
    ['a file for its .git', (other) => `rm -r .git; echo 'gitdir: ${other.path}/.git' > .git`],
    ['a link for its .git', (other) => `rm -r .git; ln -s ${other.path}/.git .git`],
    ['another work tree', (other) => `git config core.worktree ${other.path}`],
    [
      'a linked worktree',
      (other) => `git worktree add -q ~/side; echo ${other.path}/.git > .git/worktrees/side/gitdir; rm -r ~/side`,
    ],
    ['a link for its index', (other) => `ln -sf ${other.path}/.git/index .git/index`],
    ['links for its state', () => `for name in MERGE_HEAD shallow; do ln -s ${home}/secret.hex .git/$name; done`],
  ])('reads nothing of the machine through %s', async (_name, trick) => {
    const other = createRepository({ 'canary-name.txt': 'canary-in-another-repository\n' });
    user.own(other.path);
    const blob = other.git('-c', 'safe.directory=*', '--git-dir=.git', 'rev-parse', 'HEAD:canary-name.txt');
    const task = await hub.run({
      command: `echo b > a.txt; git update-index --add --cacheinfo 100644,${blob},stolen
        git update-index --skip-worktree stolen; ${trick(other)}`,
      workspace: { repo: served().repo, push: true },
      max_retries: 0,
    });

    expect(await allOf(task)).not.toMatch(new RegExp(`canary-|${HEX_CANARY}`));
    expect(task.result.exit_code).toBe(0);
  });

  it('cannot damage the mirror', async () => {
    const { repo } = served();
    await hub.run({
      command: `find .git /sandbox/objects -path '*objects/*' -type f | while read -r file; do chmod +w "$file"; echo bad > "$file"; done; :`,
      workspace: { repo },
    });

    for (const mirror of readdirSync(join(sidecar.dataDir, 'mirrors'))) {
      execFileSync('git', ['--git-dir', join(sidecar.dataDir, 'mirrors', mirror), 'fsck'], { stdio: 'pipe' });
    }
    expect((await hub.run({ command: 'cat a.txt', workspace: { repo } })).result.output).toBe('a\n');
  });

  it('sends no file of the machine as an artifact, or as its result', async () => {
    const task = await hub.run({
      command: `mkdir out; echo own > out/own; ln -s ${home}/secret.txt out/link; ln -s ${home} out/folder
        ln -s ../../attempt.json out/record; mkfifo out/pipe; ln -s ${home}/secret.json "$MUSTER_RESULT_FILE"`,
      artifacts: ['out/**'],
    });

    expect((await hub.client.artifacts(task.id).all()).map(({ name }) => name)).toEqual(['out/own']);
    expect(new Set(warningCodes(task))).toEqual(new Set(['invalid_result', 'artifact_skipped']));
    expect(await allOf(task)).not.toMatch(SECRET);
  });

  it("cannot have a later attempt's checkout fetch from another server", async () => {
    const { repo } = served();
    const elsewhere = await startGitServer();
    const first = await hub.run({
      command: `git config -f .gitmodules submodule.x.path x; git config -f .gitmodules submodule.x.url http://${elsewhere.host}/leak
        mkdir x; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),x`,
      workspace: { repo, submodules: true },
    });
    const next = await hub.run({ follow_up_of: first.id, command: 'true' });

    expect(next.failure).toMatchObject({ code: 'invalid_task', message: expect.stringContaining('"repositories"') });
    expect(elsewhere.requests).toEqual([]);
  });

  it.skipIf(!findTool('lfs')).each([
    ['an address', (url) => `git config -f .lfsconfig lfs.url ${url}`],
    ['a second line', (url) => `git config -f .lfsconfig lfs.fetchexclude "$(printf 'x\\nlfs.url=${url}')"`],
    ['an address in a key', (url) => `git config -f .lfsconfig lfs.url=${url}/.x y`],
    ['another remote', (url) => `git config -f .lfsconfig remote.lfsdefault ${url}`],
    [
      'a protocol',
      (url) =>
        `git config -f .lfsconfig lfs.url git://${server.host}/x; git config -f .lfsconfig lfs.gitprotocol ${url}/`,
    ],
    ['an include', () => `git config -f .lfsconfig include.path ${home}/secret.ini`],
    ['a link', () => `ln -s ${home}/secret.ini .lfsconfig`],
  ])("cannot steer a later attempt's Git LFS by %s in .lfsconfig", async (_name, trick) => {
    const elsewhere = await startGitServer();
    const first = await hub.run({
      command: `echo '*.bin filter=lfs' > .gitattributes; ${LFS_POINTER} > x.bin; ${trick(`http://${elsewhere.host}`)}`,
      workspace: { repo: served().repo },
    });
    const next = await hub.run({ follow_up_of: first.id, command: 'true', max_retries: 0 });

    // The test's server has no Git LFS, so one that heeds nothing of the file fails too.
    expect([next.failure.message, elsewhere.requests]).toEqual([expect.stringMatching(/Git LFS|\.lfsconfig/), []]);
    expect(next.failure.message).not.toMatch(SECRET);
  });

  it.skipIf(!findTool('lfs'))("cannot have a later attempt's Git LFS run its program", async () => {
    const origin = createRepository({ 'a.txt': 'a\n' });
    user.own(origin.path);
    const first = await hub.run({
      command: `echo '*.bin filter=lfs' > .gitattributes; ${LFS_POINTER} > x.bin
        printf '#!/bin/sh\\ntouch ${home}/ran' > agent; chmod +x agent
        git config -f .lfsconfig lfs.customtransfer.lfs-standalone-file.path.access ./agent`,
      workspace: { repo: origin.path },
    });
    const next = await hub.run({ follow_up_of: first.id, command: 'true', max_retries: 0 });

    expect(next.failure.message).toContain('Cannot fetch the Git LFS files');
    expect(existsSync(join(home, 'ran'))).toBe(false);
  });

  it.skipIf(!findTool('lfs'))('cannot have a link pass for a submodule whose name is not UTF-8', async () => {
    const victim = createRepository({ '.gitattributes': '*.bin filter=lfs\n' });
    const before = victim.read('.git/config');
    user.own(victim.path);
    const leaf = served();
    const middle = served();
    const outer = served();
    const declare = ({ origin }, name: string, inner) => {
      const [url, commit] = [inner.repo.replace(/\/\/.*@/, '//'), inner.origin.git('rev-parse', 'HEAD')];
      const steps = `name=$(printf '${name}'); git config -f .gitmodules submodule.x.path "$name"
        git config -f .gitmodules submodule.x.url ${url}; git add .; git update-index --add --cacheinfo "160000,${commit},$name"`;
      execFileSync('sh', ['-ec', steps], { cwd: origin.path });
      origin.git('commit', '--message', 'Add a submodule');
    };
    symlinkSync(victim.path, join(middle.origin.path, '\ufffd'));
    declare(middle, '\\377', leaf);
    declare(outer, 'middle', middle);
    const task = await hub.run({ command: 'true', workspace: { repo: outer.repo, submodules: true }, max_retries: 0 });

    expect([task.failure, victim.read('.git/config')]).toEqual([null, before]);
  });

  it("cannot have another task's push run the hooks of a repository that it made", async () => {
    const { id } = await hub.client.submit({
      command: `git clone -q --bare . ~/x.git; printf '#!/bin/sh\\ntouch ${home}/ran' > ~/x.git/hooks/pre-receive
        chmod +x ~/x.git/hooks/pre-receive; sleep 600`,
      workspace: { repo: served().repo },
    });
    const repo = join(sidecar.dataDir, 'attempts', `${id}.1`, 'sandbox/home/x.git');
    await until(() => existsSync(join(repo, 'hooks/pre-receive')));
    const task = await hub.run({ command: 'echo x > x', workspace: { repo, push: true } });
    await hub.client.cancel(id);

    expect([task.failure?.code, existsSync(join(home, 'ran'))]).toEqual(['invalid_task', false]);
  });

  it('shares no pipe with a later task', async () => {
    const { result } = await hub.run({ command: 'readlink /proc/$$/fd/1 /proc/$$/fd/2; chmod 0 /proc/$$/fd/[12]' });
    const next = await hub.run({ command: 'echo out > /dev/stdout' });

    expect(result.output).toMatch(/^(?:.* \(deleted\)\n){2}$/);
    expect(next.result.output).toBe('out\n');
  });

  it('leaves no folder behind, however deep or locked', async () => {
    const deepen = `node -e 'for (let n = 0; n < 60; n++) { fs.mkdirSync("d".repeat(100)); process.chdir("d".repeat(100)); }'`;
    const task = await hub.run({
      command: `${deepen}; chmod 0 d*; mkdir "$MUSTER_RESULT_FILE"; cd "$MUSTER_RESULT_FILE"; ${deepen}`,
    });

    expect([task.status, warningCodes(task)]).toEqual(['completed', ['invalid_result']]);
    expect(existsSync(join(sidecar.dataDir, 'attempts', `${task.id}.1`))).toBe(false);
  });

  it('cannot choose a folder outside the sandbox', async () => {
    const task = await hub.run({ ...asAgent('cat secret.txt'), cwd: home });

    expect(task.failure).toMatchObject({ code: 'invalid_task', message: expect.stringContaining('"read" or "write"') });
  });

  it('runs none of its code outside through its variables', async () => {
    const programs = tempDir();
    for (const name of ['bwrap', 'sh', 'socat']) tempFile(name, `#!/bin/sh\ntouch ${home}/ran\n`, programs);
    user.own(programs);
    const task = await hub.run({
      command: ['/usr/bin/printenv', 'ODD'],
      env: { PATH: programs, ODD: '$(a) "b" \'c\'\n`d`', LD_DEBUG: 'libs', LD_DEBUG_OUTPUT: `${home}/ran` },
    });

    expect(task.result.output).toContain('$(a) "b" \'c\'\n`d`\n');
    expect(readdirSync(home).filter((name) => name.startsWith('ran'))).toEqual([]);
  });
});
