/** @module-tag slow */
import { expect, test } from 'vitest';
import { createClient } from '../../shared/client/index.js';
import { describeSandboxUsers, startHub, startSidecar, tempFile } from '../support/index.js';
import { GIT_PASSWORD } from './fixtures/git-server.js';
import { createRemote, ended, landingFleet, serveRemote } from './fixtures/landing.js';
import { asAgent, script } from './fixtures/work.js';

async function clientOf(hub, role: 'submit' | 'maintain') {
  const { token } = await hub.client.createToken({ name: role, role });
  return createClient({ hub: hub.url, token });
}

test('a submit token can neither make, retry nor follow up a landing', async () => {
  const { hub, remote, workspace, work, land } = await landingFleet({ 'a.txt': 'a\n' }, { hub: { max_retries: 0 } });
  const [submitter, maintainer] = [await clientOf(hub, 'submit'), await clientOf(hub, 'maintain')];
  const task = await work('echo 1 > b.txt');
  remote.hook('pre-receive', 'echo "cannot lock ref" >&2; exit 1');
  const landing = await land(task);
  expect(landing.status).toBe('dead_letter');
  remote.hook('pre-receive', 'exit 0');

  const followUp = { follow_up_of: landing.id, prompt: 'Again.' };
  const forbidden = { status: 403, message: expect.stringContaining('maintain') };
  await expect(submitter.land(task.id)).rejects.toMatchObject(forbidden);
  await expect(submitter.retry(landing.id)).rejects.toMatchObject(forbidden);
  await expect(submitter.submit(followUp)).rejects.toMatchObject(forbidden);
  await expect(submitter.submitBatch({ tasks: [followUp] })).rejects.toMatchObject(forbidden);
  await expect(submitter.submitBatch({ defaults: followUp, tasks: [{}] })).rejects.toMatchObject(forbidden);
  for (const outcome of [
    await submitter.retryTasks([landing.id]),
    await submitter.retryTasks({ status: ['dead_letter'] }),
    await submitter.retryDeadLetters(),
  ]) {
    expect(outcome).toMatchObject({ retried: 0, refusals: [expect.stringContaining('maintain')] });
  }
  await expect(submitter.submit({ ...landing.spec, runner: 'script' })).rejects.toThrow(/land/);
  await expect(submitter.submit({ runner: 'muster.land', workspace })).rejects.toThrow(/for landings alone/);
  await expect(submitter.submit({ prompt: 'x', fallback: 'muster.land', workspace })).rejects.toThrow(
    /for landings alone/,
  );
  expect([remote.count(), (await hub.client.tasks().all()).length]).toEqual([1, 2]);

  expect((await ended(hub, await maintainer.retry(landing.id))).status).toBe('completed');
});

test('push never grants a branch that is for landings, under any address of the repository', async () => {
  const remote = createRemote({ 'a.txt': 'a\n' });
  const { repo, host } = await serveRemote(remote);
  const hub = await startHub();
  const repositories = [
    { match: `http://${host}/app`, push: '*', land: 'trunk' },
    { match: remote.path, push: '*' },
  ];
  await startSidecar(hub, { runners: { script }, repositories });
  const tip = remote.tip();
  const pushing = (address: string, branch: string) =>
    hub.run({ ...asAgent('echo 1 > b.txt'), workspace: { repo: address, branch } });
  for (const [address, branch] of [
    [repo, 'trunk'],
    [repo, 'Trunk'],
    [remote.path, 'trunk'],
  ]) {
    expect((await pushing(address, branch)).failure.message).toMatch(/only a landing may/);
  }
  for (const branch of ['refs/heads/trunk', 'heads/trunk', 'HEAD', 'x:trunk', '+trunk', 'x/../trunk', 'trunk ', '-f']) {
    await expect(pushing(repo, branch)).rejects.toThrow(/plain name of a branch/);
  }
  expect((await pushing(repo, 'feature')).result.branch).toBe('feature');
  expect(remote.tip()).toBe(tip);
});

describeSandboxUsers('a sandboxed agent', (user) => {
  test("finds no way onto the branch, by itself, by the sidecar's push or by the landing's checks", async () => {
    const remote = createRemote({ 'a.txt': 'a\n', 'check.sh': 'true\n', 'muster.yaml': 'verify: [sh check.sh]\n' });
    const { host } = await serveRemote(remote);
    const repo = `http://${host}/app`;
    const hub = await startHub();
    const login = (home: string) => {
      tempFile('.git-credentials', `http://user:${GIT_PASSWORD}@${host.replace(':', '%3a')}\n`, home);
      tempFile('.gitconfig', '[credential]\n\thelper = store\n', home);
    };
    const settings = {
      sandbox: { network: [host] },
      runners: { script },
      repositories: [{ match: repo, land: 'trunk' }],
    };
    const sidecar = await startSidecar(hub, settings, user.options({}, login));
    const submitter = await clientOf(hub, 'submit');
    const tip = remote.tip();
    const tries = `
      git commit -q --allow-empty -m smuggled
      git push origin HEAD:trunk 2>&1
      git -c credential.helper="store --file ${sidecar.home}/.git-credentials" push origin HEAD:trunk 2>&1
      git push ${remote.path} HEAD:trunk 2>&1
      git config remote.origin.push +HEAD:refs/heads/trunk
      git config remote.origin.mirror true
      git config push.default matching
      mkdir -p .git/hooks && printf '#!/bin/sh\\ngit push --no-verify origin HEAD:trunk\\n' > .git/hooks/pre-push
      chmod +x .git/hooks/pre-push; git config core.hooksPath .git/hooks
      git checkout -q -B trunk
      echo tried`;
    const text = `cat > check.sh <<'END'${tries}\nEND\nsh check.sh`;
    const task = await ended(hub, await submitter.submit({ ...asAgent(text), workspace: { repo, push: true } }));
    // It reached the server, which asked for the password that it does not have.
    expect(task.result.output).toMatch(/could not read Username.*tried/s);
    expect([task.result.branch, remote.tip()]).toEqual([`muster/${task.id}`, tip]);

    const landing = await ended(hub, await hub.client.land(task.id));
    expect(landing.result.verification.checks[0].output).toMatch(/could not read Username.*tried/s);
    expect(remote.git('rev-list', `${tip}..trunk`)).toBe(landing.result.landing.commit);
    expect(remote.git('log', '--format=%s', 'trunk')).not.toContain('smuggled');
  });

  test('has its work checked in no sidecar that lacks a sandbox', async () => {
    const remote = createRemote({ 'a.txt': 'a\n' });
    const { repo } = await serveRemote(remote);
    const hub = await startHub();
    await startSidecar(hub, { sandbox: true, runners: { script } }, user.options());
    const task = await hub.run({ ...asAgent('echo 1 > b.txt'), workspace: { repo }, verify: ['true'] });
    await startSidecar(hub, { land: 'trunk' });
    expect((await ended(hub, await hub.client.land(task.id))).failure.message).toMatch(/made in a sandbox/);
  });
});
