/** @module-tag slow */
import { execFileSync, spawnSync } from 'node:child_process';
import {
  chmodSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { startHub, startSidecar, type TestHub, type TestSidecar, tempDir, tempFile, until } from '../support/index.js';
import { warningCodes } from './fixtures/agent-tasks.js';
import { applyPatch } from './fixtures/repository.js';
import {
  cached,
  describePlaces,
  entriesOf,
  INSTALL,
  lockedRepository,
  outcomeOf,
  runCached,
  taskIn,
} from './fixtures/setup-cache.js';

const HIT = /^hit for /m;
const SAVED = /^miss for .*\nsaved /m;

describePlaces('the setup cache', (sandbox, options) => {
  let hub: TestHub;
  let sidecar: TestSidecar;
  /** Tasks see it, and wait for files in it. */
  let gates: string;
  const run = (repo, fields?) => runCached(hub, taskIn(repo, fields));
  const untilSaid = (id: string, text: string) => until(async () => (await hub.client.logText(id)).includes(text));

  beforeAll(async () => {
    hub = await startHub();
    gates = tempDir();
    chmodSync(gates, 0o755);
    const runners = { own: { command: 'cat deps/stamp', setup: [cached()] } };
    sidecar = await startSidecar(hub, { slots: 40, runners, sandbox: sandbox && { read: [gates] } }, options());
  });

  it('skips the step on a hit, also at a later commit, and gives each attempt a copy of its own', async () => {
    const repo = lockedRepository();
    const first = await run(repo, { command: 'cat deps/stamp; echo spoilt > deps/stamp' });
    repo.commit({ other: '' });
    const second = await run(repo, { command: 'cat deps/stamp; echo spoilt >> deps/stamp' });
    const third = await run(repo, { command: 'cat deps/stamp; ls -A' });

    expect(first.said).toMatch(/saved deps \(10 KiB\)\.$/);
    expect(second.said).toBe(`hit for "${INSTALL}", which is skipped. Restored deps (10 KiB).`);
    expect(second.output).toBe(first.output);
    expect(third.output).toBe(`${first.output}.git\n.gitignore\ndeps\nlock\nother\n`);
  });

  it("caches a runner's own step", async () => {
    const task = { runner: 'own', prompt: '', workspace: { repo: lockedRepository().path } };
    const [first, second] = [await runCached(hub, task), await runCached(hub, task)];
    expect(second).toMatchObject({ said: expect.stringMatching(HIT), output: first.output });
  });

  it('misses when anything that decides the result differs', async () => {
    const repo = lockedRepository({ 'a/x.lock': '' });
    const step = cached(INSTALL, { key: ['lock', '**/*.lock'] });
    const said = async (fields = {}, where = repo) => (await run(where, { setup: [step], ...fields })).said;
    await said();
    expect(await said({ name: 'other', command: 'true' })).toMatch(HIT);
    expect(await said({}, lockedRepository({ 'a/x.lock': '' }))).toMatch(SAVED);
    expect(await said({ env: { A: '1' } })).toMatch(SAVED);
    expect(await said({ setup: ['true', step] })).toMatch(SAVED);
    expect(await said({ setup: [{ ...step, run: `${INSTALL} ` }] })).toMatch(SAVED);
    expect(await said({ setup: [{ ...step, cache: { ...step.cache, paths: ['deps', 'more'] } }] })).toMatch(SAVED);
    for (const files of [{ lock: '2' }, { 'a/x.lock': '2' }, { 'b/.c/new.lock': '' }]) {
      repo.commit(files);
      expect(await said()).toMatch(SAVED);
    }
  });

  it("misses when an earlier step's key has changed, and replaces what that step made", async () => {
    const repo = lockedRepository();
    const setup = [cached(`${INSTALL}; touch deps/old`), cached('rm deps/old; cp deps/stamp deps/copy', { key: [] })];
    const fields = { setup, command: 'ls deps; cmp deps/stamp deps/copy' };
    await run(repo, fields);
    expect(await run(repo, fields)).toMatchObject({
      said: expect.stringMatching(/^hit.*\nhit/),
      output: 'copy\nstamp\n',
    });
    repo.commit({ lock: '2' });
    expect((await run(repo, fields)).said).not.toMatch(HIT);
  });

  it('misses after an upgrade of an interpreter behind a shim, or of a program that the step names', async () => {
    const repo = lockedRepository();
    const program = (name: string, text: string) =>
      chmodSync(tempFile(`bin/${name}`, `#!/bin/sh\n${text}`, gates), 0o755);
    program('node', `cat ${tempFile('version', 'v20', gates)}`);
    program('fetcher', '');
    const fields = { env: { PATH: `${gates}/bin:/usr/bin:/bin` }, setup: [cached(`fetcher && ${INSTALL}`)] };
    await run(repo, fields);
    expect((await run(repo, fields)).said).toMatch(HIT);
    tempFile('version', 'v22', gates);
    expect((await run(repo, fields)).said).toMatch(SAVED);
    program('fetcher', '# Newer');
    expect((await run(repo, fields)).said).toMatch(SAVED);
  });

  it('saves only from the default branch as it is, and lets other work use that', async () => {
    const repo = lockedRepository();
    repo.git('checkout', '-qb', 'side');
    repo.commit({ side: '' });
    repo.git('checkout', '-q', 'trunk');
    const onSide = await run(repo, { workspace: { ref: 'side' } });
    const earlier = await run(repo, { setup: [], command: 'echo work > work' });
    const followUp = { follow_up_of: earlier.id, setup: [cached()], command: 'cat deps/stamp' };
    const followed = await runCached(hub, followUp);
    tempFile('local', '', repo.path);
    const flags = ['--repo', repo.path, '--local-changes', '--setup', JSON.stringify(cached()), '--command', 'true'];
    const local = await outcomeOf(hub, (await hub.cli(['submit', ...flags], { cwd: repo.path })).stdout.trim());

    expect(onSide.said).toMatch(
      /not be saved, since the checkout is not at the tip of the repository's default branch/,
    );
    expect(followed.said).toMatch(/not be saved, since this attempt starts from earlier work/);
    expect(local.said).toMatch(/not be saved, since the checkout has local changes/);
    const trusted = await run(repo, { workspace: { ref: 'trunk' } });
    expect(trusted.said).toMatch(SAVED);
    expect((await run(repo, { workspace: { ref: 'side' } })).output).toBe(trusted.output);
    expect((await runCached(hub, followUp)).output).toBe(trusted.output);
  });

  it.each([
    [cached(INSTALL, { key: ['lock', 'lokc'] }), /not used .* "lokc" in "key" matches no file/],
    [cached(INSTALL, { paths: ['deps', 's*'] }), /not used .* "paths" covers src\/a, which git tracks/],
    [cached(`${INSTALL}; echo > built`), /not saved, since the step also wrote built, which a hit would lack/],
    [cached(`${INSTALL}; echo >> src/a`), /not saved, since the step also wrote src\/a,/],
    [cached('true'), /not saved, since the step made none of deps/],
    [cached('ln -s /etc deps'), /not saved, .*deps is a link/],
  ])('runs %j, and says why it keeps nothing', async (step, reason) => {
    const before = entriesOf(sidecar);
    const { said, log } = await run(lockedRepository({ 'src/a': '' }), { setup: [step], command: 'true' });
    expect(said).toMatch(reason);
    expect(log).toContain(`Setup: ${step.run}`);
    expect(entriesOf(sidecar)).toEqual(before);
  });

  it('keeps modes, links, odd names, and every match of a wildcard', async () => {
    const repo = lockedRepository({ 'p/a/x': '', "p/it's [b]/x": '', 'p/c/x': '' });
    const make = `for p in p/a p/it*; do mkdir -p "$p/deps/ro"; echo 'echo ran' > "$p/deps/ro/-x"; chmod 555 "$p/deps/ro/-x" "$p/deps/ro"; ln -s ro/-x "$p/deps/link"; ln -s "$PWD/lock" "$p/deps/abs"; done`;
    const command = 'for p in p/*/deps; do "$p/link"; cat "$p/abs"; stat -c %a "$p/ro"; done';
    const fields = { setup: [cached(make, { paths: ['./p/*/deps/'] })], command };
    await run(repo, fields);
    expect(await run(repo, fields)).toMatchObject({
      said: expect.stringMatching(HIT),
      output: 'ran\n1555\n'.repeat(2),
    });
  });

  it("counts restored files as setup's", async () => {
    const repo = lockedRepository({ '.gitignore': '' });
    await run(repo);
    const kept = await run(repo);
    const dropped = await run(repo, { command: 'echo > own', workspace: { setup_changes: 'drop' } });

    expect([kept.said, dropped.said]).toEqual([expect.stringMatching(HIT), expect.stringMatching(HIT)]);
    expect(warningCodes(kept)).toContain('setup_changed_files');
    expect((await applyPatch(hub, dropped.id, repo)).git('status', '--short')).toBe('?? own');
  });

  it('fills once for forty tasks that start together', async () => {
    const task = taskIn(lockedRepository(), {
      setup: [cached(`until [ -e ${gates}/forty ]; do sleep 0.1; done; ${INSTALL}`)],
    });
    const ids = (await Promise.all(Array.from({ length: 40 }, () => hub.client.submit(task)))).map(({ id }) => id);
    await Promise.all(
      ids.map((id) => until(async () => (await hub.client.logText(id)).includes('Setup cache'), 90_000)),
    );
    tempFile('forty', '', gates);
    const ended = await Promise.all(ids.map((id) => outcomeOf(hub, id)));

    expect(ended.filter(({ said }) => /^waiting.*\nhit/.test(said))).toHaveLength(39);
    expect(new Set(ended.map(({ status, output }) => status + output)).size).toBe(1);
  }, 180_000);

  /** Its step waits for a file that is named after the task, and exits with the number in that. */
  function gated(last = INSTALL) {
    const gate = `${gates}/$MUSTER_TASK_ID`;
    const task = taskIn(lockedRepository(), {
      setup: [cached(`until [ -s ${gate} ]; do sleep 0.05; done; (exit $(cat ${gate})) && ${last}`)],
    });
    return async (until: string, fields = {}) => {
      const { id } = await hub.client.submit({ ...task, ...fields });
      await untilSaid(id, until);
      return id;
    };
  }

  it.each(['fails', 'is cancelled'])('hands over when the filler %s', async (how) => {
    const start = gated();
    const filler = await start('Setup: ');
    const waiters = [await start('waiting'), await start('waiting')];
    for (const id of waiters) tempFile(id, '0', gates);
    if (how === 'fails') tempFile(filler, '3', gates);
    else await hub.client.cancel(filler);
    const ended = await Promise.all(waiters.map((id) => outcomeOf(hub, id)));

    expect(ended.map(({ said }) => said.split('\n').at(-1)?.split(' ')[0]).sort()).toEqual(['hit', 'saved']);
    expect((await outcomeOf(hub, filler)).status).not.toBe('completed');
  });

  it('lets a waiter be cancelled, or run the step itself once half of its time is gone', async () => {
    const start = gated();
    const filler = await start('Setup: ');
    const [cancelled, hurried] = [await start('waiting'), await start('waiting', { timeout: '10s' })];
    await hub.client.cancel(cancelled);
    tempFile(hurried, '0', gates);

    expect(await outcomeOf(hub, hurried)).toMatchObject({ status: 'completed', said: expect.stringMatching(SAVED) });
    expect((await hub.client.attempts(cancelled).all())[0].finished_at).not.toBeNull();
    tempFile(filler, '0', gates);
    expect((await outcomeOf(hub, filler)).status).toBe('completed');
  });

  it('lets all waiters go at once when the step cannot be saved', async () => {
    const start = gated(`${INSTALL} && echo > stray`);
    const ids = [await start('Setup: '), await start('waiting'), await start('waiting')];
    tempFile(ids[0], '0', gates);
    for (const id of ids) await untilSaid(id, 'Setup: ');
    for (const id of ids) tempFile(id, '0', gates);
    for (const id of ids) expect((await outcomeOf(hub, id)).status).toBe('completed');
  });

  it('runs the step on what earlier steps made if the entry is damaged, and saves it anew', async () => {
    const repo = lockedRepository();
    const fields = { setup: ['mkdir deps; echo > deps/tool', cached(`cat deps/tool && ${INSTALL}`)], command: 'ls -A' };
    const before = entriesOf(sidecar);
    const { output } = await run(repo, fields);
    const entry = entriesOf(sidecar).find((each) => !before.includes(each)) as string;
    const [archive, manifest] = [join(entry, 'checkout.tar'), join(entry, 'entry.json')];
    chmodSync(archive, 0o600);
    truncateSync(archive, 1024);
    expect((await run(repo, fields)).said).toMatch(SAVED);

    // Damage that neither the size nor the time gives away.
    for (const file of [archive, manifest]) chmodSync(file, 0o600);
    writeFileSync(archive, Buffer.alloc(statSync(archive).size, 'x'));
    utimesSync(archive, 1, 1);
    writeFileSync(manifest, readFileSync(manifest, 'utf8').replace(/"modifiedAt":[\d.]+/, '"modifiedAt":1000'));
    expect(await run(repo, fields)).toMatchObject({
      said: expect.stringMatching(/of no use.*\nmiss.*\nsaved/),
      output,
    });
    expect((await run(repo, fields)).said).toMatch(HIT);
  });

  it('caches paths in the home only where that is the attempt’s own', async () => {
    const repo = lockedRepository();
    const step = cached(`mkdir -p ~/.tool/x ~/.npm; echo $MUSTER_TASK_ID | tee ~/.npm/log > ~/.tool/x/id; ${INSTALL}`, {
      paths: ['deps', '~/.tool/x'],
    });
    const fields = { setup: [step], command: 'cat ~/.tool/x/id' };
    const [first, second] = [await run(repo, fields), await run(repo, fields)];

    expect(second.output).toBe(`${(sandbox ? first : second).id}\n`);
    expect(second.said).toMatch(sandbox ? /Restored deps, ~\/.tool\/x / : /in the home that all tasks share/);
  });

  it.runIf(sandbox)('says that a hit would lack what the step put into the home', async () => {
    const { said } = await run(lockedRepository(), { setup: [cached(`${INSTALL}; echo > ~/browser`)] });
    expect(said).toMatch(/not saved, since the step also wrote ~\/browser,/);
  });

  it.runIf(sandbox)('shows a task no entry, and follows no link of an earlier step out of the sandbox', async () => {
    const outside = tempDir();
    const canary = tempFile('deps/canary', 'canary', outside);
    execFileSync('chmod', ['-R', 'a+rwX', outside]);
    const repo = lockedRepository({ 'p/x': '' });
    const step = cached('mkdir -p q/deps; echo > q/deps/made; true', { paths: ['q/deps'] });
    // The key cannot know what an earlier step makes of the prompt.
    const setup = [`if grep -q 'linke[d]' $MUSTER_TASK_FILE; then ln -s ${outside} q; fi`, step];
    const command = `ls ${sidecar.dataDir}/setup-cache 2>/dev/null; true`;
    const linked = { setup, command, prompt: 'linked' };

    expect((await run(repo, linked)).said).toMatch(/not saved, since the step made none/);
    expect(await run(repo, { setup, command })).toMatchObject({ said: expect.stringMatching(SAVED), output: '' });
    expect((await run(repo, linked)).said).toMatch(/of no use/);
    expect([readdirSync(join(outside, 'deps')), readFileSync(canary, 'utf8')]).toEqual([['canary'], 'canary']);
    const keyed = [`ln -s ${canary} secret`, cached(INSTALL, { key: ['secret'] })];
    expect((await run(repo, { setup: keyed })).said).toMatch(/"secret" in "key" matches no file/);
  });

  it.runIf(!sandbox)("does not save a binary file that holds the checkout's path", async () => {
    const { said } = await run(lockedRepository(), {
      setup: [cached(`${INSTALL}; printf '\\0%s' "$PWD" > deps/lib.so`)],
    });
    expect(said).toMatch(/not saved, since deps\/lib.so is not text and holds the checkout's path/);
  });
});

describe('on the disk', () => {
  const ofKib = (kib: number) => ({ setup: [cached(`${INSTALL}; head -c ${kib * 1024} /dev/zero > deps/big`)] });

  it('keeps to its size, and lets the least recently used go', async () => {
    const hub = await startHub();
    const sidecar = await startSidecar(hub, { setup_cache_size: '1M' });
    const repo = lockedRepository();
    const said = async (kib: number) => (await runCached(hub, taskIn(repo, ofKib(kib)))).said;
    for (const kib of [400, 401, 400, 402]) await said(kib);

    expect(await said(2_000)).toMatch(/not saved, since it needs more than the 1 MiB/);
    expect(entriesOf(sidecar)).toHaveLength(2);
    expect([await said(400), await said(402), await said(401)].map((each) => HIT.test(each))).toEqual([
      true,
      true,
      false,
    ]);
  });

  it('gives way when the disk is nearly full', async (context) => {
    if (spawnSync('unshare', ['--mount', 'true']).status !== 0) context.skip();
    const [hub, disk, repo] = [await startHub(), tempDir(), lockedRepository()];
    const wrapper = ['unshare', '--mount', 'sh', '-c', 'mount -t tmpfs -o size=40M tmpfs "$0" && exec "$@"', disk];
    await startSidecar(hub, { data_dir: join(disk, 'data') }, { wrapper });
    await runCached(hub, taskIn(repo, ofKib(8_000)));
    await runCached(hub, { command: `head -c 30M /dev/zero > ${disk}/other` });

    expect((await runCached(hub, { command: `ls ${disk}/data/setup-cache` })).output).toBe('');
  });

  it('outlives a kill, and drops what is unfinished or more than a week old', async () => {
    const hub = await startHub();
    const sidecar = await startSidecar(hub);
    const repo = lockedRepository();
    await runCached(hub, taskIn(repo, ofKib(1)));
    const manifest = join(entriesOf(sidecar)[0], 'entry.json');
    chmodSync(manifest, 0o600);
    const savedAt = Date.now() - 8 * 86_400_000;
    writeFileSync(manifest, JSON.stringify({ ...JSON.parse(readFileSync(manifest, 'utf8')), savedAt }));
    expect((await runCached(hub, taskIn(repo, ofKib(1)))).said).toMatch(SAVED);
    const half = tempFile('setup-cache/unfinished-1/checkout.tar', 'half', sidecar.dataDir);
    await sidecar.kill();
    await sidecar.start();

    expect((await runCached(hub, taskIn(repo, ofKib(1)))).said).toMatch(HIT);
    expect(existsSync(half)).toBe(false);
  });

  it('fails no task when its folder cannot be made, it is off, or there is no workspace', async () => {
    const hub = await startHub();
    const sidecar = await startSidecar(hub, { tags: ['on'] });
    await startSidecar(hub, { tags: ['off'], setup_cache_size: '0G' });
    rmSync(join(sidecar.dataDir, 'setup-cache'), { recursive: true, force: true });
    tempFile('setup-cache', '', sidecar.dataDir);
    const repo = lockedRepository();
    const said = async (task: object) => (await runCached(hub, task)).said;

    expect(await said(taskIn(repo, { requires: ['on'] }))).toMatch(/not saved, since ENOTDIR/);
    expect(await said(taskIn(repo, { requires: ['off'] }))).toMatch(/"setup_cache_size" is 0/);
    expect(await said({ command: 'true', setup: [cached()], cwd: repo.path, requires: ['on'] })).toMatch(
      /no workspace/,
    );
  });
});
