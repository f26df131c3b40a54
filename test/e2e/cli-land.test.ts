/** @module-tag slow */
import { chmodSync, existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import {
  describeRelease,
  freePort,
  startCli,
  startHub,
  startReleasedHub,
  tempDir,
  tempFile,
  until,
} from '../support/index.js';
import { withTrunk } from './fixtures/landing-scene.js';
import { onTerminal, terminal } from './fixtures/terminal.js';

const short = ({ id }) => id.slice(-8);

async function start(settings = {}) {
  const hub = await startHub();
  return { hub, ...(await withTrunk(hub, settings)) };
}

describe('muster land', () => {
  it('says of each task how it landed or why not, and its advice works', async () => {
    const { hub, work, origin, onTrunk } = await start();
    const [good, clash, red, bare] = await Promise.all([
      work('good', 'echo broken-not > b; echo new > a'),
      work('clash', 'echo other > a'),
      work('red', 'echo c > c', { verify: ['test ! -e b || { echo "b is in the way"; exit 1; }'] }),
      work('bare', 'echo d > d', { verify: [] }),
      work('idle', 'true'),
    ]);
    const all = await hub.cli(['land', 'good', 'idle', 'nothing', 'clash', 'red', 'bare']);
    const commit = origin.git('rev-parse', 'trunk').slice(0, 12);

    expect(all.code).toBe(1);
    expect(all.stderr).toMatch(/nothing cannot land: no task matches.*cannot land: .*changed nothing/s);
    expect(all.stdout.split('\n').filter((line) => /^\w/.test(line))).toEqual([
      `${short(good)} landed as ${commit} on trunk`,
      `${short(clash)} did not land (merge_conflict)`,
      `${short(red)} did not land (checks_failed)`,
      `${short(bare)} did not land (no_checks)`,
    ]);
    expect(all.stdout).toMatch(/^ +b is in the way$/m);
    expect(all.stdout).toContain(`muster land ${short(clash)} --fix`);
    expect(all.stdout).toContain(`muster land ${short(bare)} --force`);

    const [diff, shown, report, listed] = await Promise.all(
      [
        ['diff', 'last'],
        ['show', 'red'],
        ['show', 'good', '--report'],
        ['wait', 'good', 'red'],
      ].map((args) => hub.cli(args)),
    );
    expect(diff).toMatchObject({ code: 1, stderr: expect.stringContaining(`use muster diff ${short(bare)}`) });
    expect(shown.stdout).toMatch(/Landing +\S+: the work did not land \(checks_failed\)\nNext +.*--fix/);
    expect(report.stdout).toMatch(new RegExp(`- Landed: .*as ${commit} on trunk`));
    expect(listed.stdout).toMatch(new RegExp(`${short(good)} .*landed as ${commit} on trunk.*\\n.*did not land`));

    expect((await hub.cli(['land', 'last', '--force'])).code).toBe(0);
    const [, fixId] = /muster wait (\w+)/.exec((await hub.cli(['land', 'clash', '--fix'])).stdout);
    expect((await hub.cli(['wait', fixId])).code).toBe(0);
    const fixed = JSON.parse((await hub.cli(['land', 'clash', '--json'])).stdout);
    expect(fixed.result.landing).toEqual({ branch: 'trunk', commit: origin.git('rev-parse', 'trunk') });
    expect([onTrunk(), origin.git('show', 'trunk:a')]).toEqual([['a', 'b', 'd'], 'both']);
  });

  it('says why a landing waits, leaves it on Ctrl-C, and tells what it accepts and leaves out', async () => {
    const { hub, clone, onTrunk } = await start();
    tempFile('mine', 'private\n', clone.path);
    const flags = ['--local-changes', '--runner', 'script', '--env', 'SCRIPT=echo b > b', '--verify', 'test -e never'];
    const ran = await hub.cli(['run', ...flags, '--max-iterations', '1', 'Add b'], { cwd: clone.path });
    expect(ran.stderr).toContain('partial_pass');
    await hub.client.pauseQueue();
    const landing = hub.startCli(['land', 'last']);
    await until(() => landing.stderr.includes('waiting (paused)'));

    expect(await landing.stop('SIGINT')).toEqual({ code: 130, signal: null });
    expect(landing.stderr).toMatch(/in spite of partial_pass.*local changes, which are left out.*muster wait \w{8}/s);
    const { stdout } = await hub.cli(['land', 'last', '--no-wait']);
    expect((await hub.client.task(stdout.trim())).status).toBe('queued');
    expect((await hub.cli(['cancel', 'last'])).code).toBe(0);
    expect(onTrunk()).toEqual(['a']);
  });

  it('cancels the others when one landing is already pushing', async () => {
    const { hub, work, origin, onTrunk } = await start();
    await Promise.all([work('one', 'echo b > b'), work('two', 'echo c > c')]);
    const mark = join(tempDir(), 'pushing');
    const hook = `#!/bin/sh\ntouch '${mark}'\nwhile [ -e '${mark}' ]; do sleep 0.05; done\n`;
    chmodSync(tempFile('hooks/pre-receive', hook, origin.path), 0o755);
    const ids = (await hub.cli(['land', 'one', 'two', '--no-wait'])).stdout.trim().split('\n');
    await until(() => existsSync(mark));
    const cancel = await hub.cli(['cancel', ...ids]);
    rmSync(mark);

    expect(cancel).toMatchObject({ code: 1, stdout: `${ids[1]} cancelled\n` });
    expect(cancel.stderr).toContain('too late to cancel');
    await hub.untilStatus(ids[0], 'completed');
    expect(onTrunk()).toEqual(['a', 'b']);
  });

  it('refuses what cannot be meant, and gives a task its branch', async () => {
    const { hub, clone, origin } = await start();
    const inClone = (...args: string[]) => hub.cli(args, { cwd: clone.path });
    const list = tempFile('list.yaml', '[{command: a}, {command: b}]');
    const mistakes = await Promise.all([
      inClone('land', 'last', '--onto', 'a..b'),
      inClone('land', 'last', '--pr', '--fix'),
      inClone('submit', '-f', list, '--repo', '.', '--branch', 'muster/one'),
    ]);
    expect(mistakes.map(({ code, stderr }) => `${code} ${stderr}`)).toEqual([
      expect.stringMatching(/^2 .*--onto: must be the plain name/),
      expect.stringMatching(/^2 .*--pr.*--fix/),
      expect.stringMatching(/^2 .*--branch belongs to one task/),
    ]);

    tempFile('muster.yaml', 'workspace: {branch: muster/all}', clone.path);
    expect((await inClone('submit', 'Work')).stderr).toMatch(/workspace.branch: belongs to one task/);
    tempFile('muster.yaml', 'workspace: {push: false, pull_request: true}', clone.path);
    expect((await inClone('submit', 'Work')).stderr).toMatch(/The sidecars offer script\n/);
    const flags = ['--runner', 'script', '--env', 'SCRIPT=echo b > b', '--no-pr', '--branch', 'muster/b'];
    expect((await inClone('run', ...flags, 'Add b')).stderr).toMatch(/completed.*pushed to muster\/b;/);
    expect(origin.git('show', 'muster/b:b')).toBe('b');
  });

  it.each([
    [[], /Landing +off\. With --land main/],
    [['--land', 'main'], /Landing +muster land may push main/],
  ])('is in the welcome of muster dev %j', async (flags, line) => {
    const dev = startCli(['dev', '--port', String(await freePort()), '--data-dir', tempDir(), ...flags]);
    await until(() => dev.stdout.includes('echo hello'));
    expect(dev.stdout).toMatch(line);
  });
});

describeRelease('muster land, with a hub of the first release', () => {
  it('says that the hub is too old', async () => {
    const hub = await startReleasedHub();
    expect((await hub.cli(['land', 'last'])).stderr).toContain('this hub is too old for landing');
  });
});

describe.skipIf(!terminal)('the key for landing in muster review', () => {
  it('shows the whole of a chain, tells what it cannot show, and lands on Enter alone', async () => {
    const { hub, work, onTrunk } = await start();
    const first = await work('first', 'echo one > one');
    const second = await work('second', String.raw`printf 'run()\0' > two.js`, { starts_from: [first.id] });
    const review = onTerminal(hub, ['review', second.id]);
    await review.shows(/Earlier steps.*first.*Not shown.*Binary.*two\.js.*\+one.*\na accept {2}l land/s);
    review.type('ls');
    await review.shows(/\n\(a accept/);
    review.type('\r');
    await review.shows(/\na accept/);
    expect((await hub.client.task(second.id)).review).toBeNull();

    review.type('l');
    await review.shows(/two\.js\.\s+Land on trunk, with 1 earlier step\?/);
    review.type('\r');
    expect(await review.exited).toEqual([0, null]);
    expect(review.screen()).toMatch(/sent to land +second.*landed as \w{12} on trunk/s);
    expect(onTrunk()).toEqual(['a', 'one', 'two.js']);
  });

  it('says of a thread that its diff is cut and lacks the local changes, and lands those when asked', async () => {
    const { hub, clone, onTrunk } = await start();
    tempFile('mine', 'private\n', clone.path);
    const first = ['--local-changes', '--name', 'long', '--verify', 'true', '--', 'echo b > b'];
    await hub.cli(['run', ...first], { cwd: clone.path });
    await hub.cli(['follow-up', 'long', '--wait', '--', 'yes $(seq 200) | head -n 4000 > c']);
    const review = onTerminal(hub, ['review']);
    await review.shows(/Earlier steps.*The diff is cut.*from local changes.*\na accept/s);
    review.type('l');
    await review.shows(/-\s+The diff is cut.*leaves them out.*with 1 earlier step.*L \[ \] local/s);
    review.type('L');
    await review.shows(/The local changes land too/);
    review.type('\r');

    expect(await review.exited).toEqual([0, null]);
    expect(onTrunk()).toEqual(['a', 'b', 'c', 'mine']);
  });

  it('shows why a landing failed, with its work, and offers what helps', async () => {
    const { hub, work, push, onTrunk } = await start();
    const tasks = [await work('bare', 'echo b > b', { verify: [] }), await work('clash', 'echo mine > a')];
    push({ a: 'theirs\n' });
    await hub.cli(['land', 'bare', 'clash']);
    const review = onTerminal(hub, ['review']);
    await review.shows(/^1 of 2 .*did not land \(merge_conflict\).*The work.*\na dismiss {2}l land again/s);
    review.type('o');
    await review.shows(/\+mine/);
    review.type('c');
    await review.shows(/What should change/);
    review.type('Keep both\r');
    await review.shows(/^2 of 2 .*no_checks.*\na dismiss/s);
    review.type('l');
    await review.shows(/F \[x\] force/);
    review.type('\r');

    expect(await review.exited).toEqual([0, null]);
    expect(onTrunk()).toEqual(['a', 'b']);
    const [, followUp] = await hub.client.thread(tasks[1].id).all();
    expect(followUp.spec).toMatchObject({ follow_up_of: tasks[1].id, prompt: 'Keep both' });
  });
});
