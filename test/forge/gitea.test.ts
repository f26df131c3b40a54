/** @module-tag slow */
import { readFileSync, writeFileSync } from 'node:fs';
import { request as httpRequest } from 'node:http';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { asAgent, patchOf, warningOf } from '../e2e/fixtures/work.js';
import { describeSandbox, findTool, runCli, until } from '../support/index.js';
import { type Gitea, startGitea } from './gitea.js';
import { serve, startFleet } from './rig.js';

const program = findTool('gitea');
let gitea: Gitea;

const agent = (prompt: string, script: string, more = {}) => ({ ...asAgent(script), prompt, ...more });
const proposing = (repo: string, more = {}) =>
  agent('Add a file', 'echo new > new.txt; echo Added.', { workspace: { repo, pull_request: true, ...more } });

/** Stands before Gitea's API. `meet` may answer a request itself, or hold it, or `pass` it on. */
async function startFront(meet) {
  const url = await serve((request, response) => {
    const pass = (onAnswer = (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers))) => {
      const { method, headers, url: path } = request;
      request.pipe(httpRequest({ host: '127.0.0.1', port: gitea.port, method, headers, path }, onAnswer));
    };
    meet(request, response, pass);
  });
  return `${url}/git`;
}

describe.skipIf(!program)('with Gitea', { timeout: 120_000 }, () => {
  beforeAll(async () => {
    gitea = await startGitea(program, ['bystander', 'control']);
  }, 120_000);

  it('opens one pull request, as a draft for a partial pass, and each follow-up updates it', async () => {
    const { repo, api, pulls, fetched, clone } = await gitea.createRepository({ 'a.txt': 'one\n' });
    clone.git('push', 'origin', 'main:release');
    const { hub } = await startFleet(gitea);
    const workspace = { repo, ref: 'release', pull_request: true };
    const checks = { verify: ['cat tested.txt'], max_iterations: 1 };
    const first = await hub.run(agent('Parse dates', 'echo 1 > dates.txt; echo Half done.', { workspace, ...checks }));
    const branch = `muster/${first.id}`;
    const [opened] = await pulls();

    expect(first).toMatchObject({ status: 'partial_pass', result: { branch, pull_request: opened.html_url } });
    expect(opened).toMatchObject({ title: 'WIP: Parse dates', draft: true, base: { ref: 'release' } });
    expect(opened.body).toMatch(/Half done\.[\s\S]*failed: cat tested\.txt[\s\S]*No such file/);

    // A person adds a commit and some words, and newer pull requests push this one off the list's first page.
    await api('PATCH', `/pulls/${opened.number}`, { body: `Read this first.\r\n\r\n${opened.body}` });
    await api('POST', '/contents/theirs.txt', { branch, content: btoa('theirs') });
    for (const head of ['x', 'y']) {
      await api('POST', `/contents/${head}`, { new_branch: head, content: btoa(head) });
      await api('POST', '/pulls', { head, base: 'main', title: head });
    }
    const second = await hub.run(agent('Test it', 'touch tested.txt; echo Tested.', { follow_up_of: first.id }));
    const updated = await api('GET', `/pulls/${opened.number}`);

    expect(second).toMatchObject({ status: 'completed', result: { branch, pull_request: opened.html_url } });
    expect(updated).toMatchObject({ title: 'Parse dates', draft: false });
    expect(updated.body).toMatch(/^Read this first\.[\s\S]*Half done\.[\s\S]*Tested\.[\s\S]*passed: cat tested\.txt/);
    expect(updated.body).not.toContain('failed');
    expect(fetched('ls-tree', '--name-only', `origin/${branch}`)).toBe('a.txt\ndates.txt\ntested.txt\ntheirs.txt');
    expect(fetched('log', '--no-merges', '--author=Muster', '--format=%s', `origin/${branch}`)).toBe(
      'Test it\nParse dates',
    );

    await api('PATCH', `/pulls/${opened.number}`, { title: 'WIP: In my words' });
    await hub.run(agent('More', 'echo 2 > dates.txt; echo Did more.', { follow_up_of: second.id }));
    expect(await api('GET', `/pulls/${opened.number}`)).toMatchObject({
      title: 'WIP: In my words',
      body: expect.stringContaining('Did more.'),
    });
    expect((await pulls())[0].title).toBe('y');
  });

  it('opens a new one after a merge, and after a person has closed one only when asked to', async () => {
    const { repo, api, pulls, merge } = await gitea.createRepository({ 'a.txt': 'one\n' });
    const { hub, land } = await startFleet(gitea);
    const first = await hub.run(proposing(repo));
    await merge(1, { Do: 'merge' });
    const idle = await hub.run(agent('Explain', 'echo Because.', { follow_up_of: first.id }));
    const second = await hub.run(agent('More', 'echo more > new.txt', { follow_up_of: idle.id }));
    await api('PATCH', '/pulls/2', { state: 'closed' });
    const third = await hub.run(agent('Again', 'echo again > new.txt', { follow_up_of: second.id }));

    expect(warningOf(third, 'pull_request_failed')).toContain(`Someone has closed ${second.result.pull_request}`);
    const addresses = [first, idle, second, third, await land(third.id, { pull_request: true })];
    expect(addresses.map(({ result }) => result.pull_request?.at(-1))).toEqual(['1', '1', '2', undefined, '3']);
    expect((await pulls())[0]).toMatchObject({ number: 3, state: 'open' });
  });

  it.each([
    ['before the call arrives', false],
    ['before its answer comes', true],
  ])('makes one commit and one pull request when the sidecar is killed %s', async (_when, arrives) => {
    const { repo, pulls, fetched } = await gitea.createRepository({ 'a.txt': 'one\n' });
    let isHeld = false;
    const hold = () => (isHeld = true);
    const url = await startFront(({ method }, _response, pass) => {
      if (method !== 'POST' || isHeld) pass();
      else arrives ? pass(hold) : hold();
    });
    const { hub, sidecar } = await startFleet(gitea, { url });
    const { id } = await hub.client.submit(proposing(repo));
    await until(() => isHeld);
    await sidecar.kill();
    const pushed = fetched('rev-parse', `origin/muster/${id}`);
    expect(await pulls()).toHaveLength(arrives ? 1 : 0);
    await sidecar.start();
    const task = await hub.untilStatus(id, 'completed');

    expect(task).toMatchObject({ assignment_generation: 1, result: { warnings: [] } });
    expect((await pulls()).map((pull) => pull.html_url)).toEqual([task.result.pull_request]);
    expect(fetched('rev-parse', `origin/muster/${id}`)).toBe(pushed);
  });

  it('says that the token was refused, keeps the work, and opens it with a new token', async () => {
    const { repo, pulls, fetched } = await gitea.createRepository({ 'a.txt': 'one\n' });
    const { hub, sidecar, tokenFile, land } = await startFleet(gitea);
    const doctor = async () => (await runCli(['doctor', '--config', join(sidecar.home, 'sidecar.json')])).stdout;
    expect(await doctor()).toContain(`${gitea.url}/api/v1/ takes the token`);
    writeFileSync(tokenFile, 'f'.repeat(40));
    const task = await hub.run(proposing(repo));

    expect(task).toMatchObject({ status: 'completed', attention: ['pull_request_failed'] });
    expect(warningOf(task, 'pull_request_failed')).toMatch(/refused the token \(HTTP 401.*forge-token on sidecar/);
    expect(warningOf(task, 'pull_request_failed')).toContain(`muster land --pr ${task.id}`);
    expect(await doctor()).toContain('refused the token');

    writeFileSync(tokenFile, await gitea.tokenOf('bot', 'read:repository'));
    expect((await land(task.id, { pull_request: true })).failure).toMatchObject({
      code: 'forge_refused',
      message: expect.stringMatching(/does not let the token open a pull request.*write:repository/),
    });

    writeFileSync(tokenFile, gitea.forgeToken);
    const landing = await land(task.id, { pull_request: true });
    const [pull] = await pulls();
    expect(landing).toMatchObject({ status: 'completed', result: { pull_request: pull.html_url } });
    expect(pull.body).toContain('Added.');
    expect(pull.body).not.toContain('refused');
    expect(fetched('rev-list', '--count', `main..origin/muster/${task.id}`)).toBe('1');
  });

  it('waits out a short rate limit, and names a long one', async () => {
    const { repo, pulls } = await gitea.createRepository({ 'a.txt': 'one\n' });
    const waits = ['1'];
    const url = await startFront(({ method }, response, pass) => {
      if (method !== 'POST' || waits.length === 0) return pass();
      response.writeHead(429, { 'retry-after': waits.shift() }).end('Too many requests');
    });
    const { hub } = await startFleet(gitea, { url });
    expect((await hub.run(proposing(repo))).result).toMatchObject({ warnings: [], pull_request: expect.any(String) });

    waits.push('600', '600');
    const task = await hub.run(proposing(repo));
    expect(warningOf(task, 'pull_request_failed')).toContain('has a rate limit, which ends in 10m');
    expect(task.result.branch).toBe(`muster/${task.id}`);

    const { id } = await hub.client.land(task.id, { pull_request: true });
    const { waiting } = await until(async () => {
      const landing = await hub.client.task(id);
      return landing.failure?.code === 'forge_unavailable' && landing;
    });
    expect(Date.parse(/Retrying at (\S+)/.exec(waiting.message)[1]) - Date.now()).toBeGreaterThan(500_000);
    expect(await pulls()).toHaveLength(1);
  });

  it('says that a branch is protected, to a push and to a landing, and keeps the work', async () => {
    const { repo, api, clone, pulls, fetched } = await gitea.createRepository({ 'a.txt': 'one\n' });
    clone.git('push', 'origin', 'main:muster/locked');
    for (const rule_name of ['main', 'muster/locked']) await api('POST', '/branch_protections', { rule_name });
    const { hub, land } = await startFleet(gitea);
    const locked = await hub.run(proposing(repo, { branch: 'muster/locked' }));

    expect(warningOf(locked, 'push_failed')).toMatch(/muster\/locked is protected[\s\S]*The work is kept/);
    expect(await patchOf(hub, locked.id)).toContain('+new');
    expect((await land(locked.id, { pull_request: true })).failure.code).toBe('push_refused');

    const task = await hub.run({ ...proposing(repo), workspace: { repo }, verify: ['true'] });
    expect((await land(task.id)).failure).toMatchObject({
      code: 'push_refused',
      message: expect.stringMatching(/protected branch main[\s\S]*muster land --pr/),
    });
    expect(fetched('rev-list', '--count', 'origin/main', 'origin/muster/locked')).toBe('1');

    const { result } = await land(task.id, { pull_request: true });
    const next = await hub.run(agent('More', 'echo more > new.txt; echo Did more.', { follow_up_of: task.id }));
    expect(next.result.pull_request).toBe(result.pull_request);
    expect(await pulls()).toMatchObject([{ body: expect.stringContaining('Did more.'), base: { ref: 'main' } }]);
  });

  it("lets no text of a task's notify anybody or touch an issue, although the same text unguarded does", async () => {
    const { repo, api, clone, merge, fetched } = await gitea.createRepository({ 'a.txt': 'one\n' });
    for (const title of ['Untouched', 'Control', 'Stays open']) await api('POST', '/issues', { title });
    const name = repo.slice(gitea.url.length + 1, -'.git'.length);
    const hostile = (user: string, issue: number) => ({
      line: `Fixes #${issue} for @${user} now`,
      text: [
        `Fixes #${issue} for @${user} now`,
        `closes ${name}#${issue} and resolves ${gitea.url}/${name}/issues/${issue} @1h`,
        `\`\`\`\n\`\`\`\`\n</pre><!-- muster:end -->\n\ncc @${user} , fixes: #${issue} [x](${gitea.url}/${name}/issues/${issue})`,
        `Co-authored-by: X <${user}@localhost.test>`,
      ].join('\n\n'),
    });
    const { line, text } = hostile('bystander', 1);
    const { hub, land } = await startFleet(gitea);
    const run = (file: string, workspace: object, { check = 'true', MESSAGE = text } = {}) => {
      const SCRIPT = `echo x > ${file}; git add -A; git commit -qm "$MESSAGE"; echo "$TEXT"`;
      const fields = { name: line, workspace: { repo, ...workspace }, env: { SCRIPT, MESSAGE, TEXT: text } };
      return hub.run(
        agent(text, SCRIPT, { ...fields, verify: [`echo "$TEXT"; ${check} # ${line}`], max_iterations: 1 }),
      );
    };

    const named = await run('named', { pull_request: true, branch: 'muster/(@bystander)(#1)' });
    expect(named.failure).toMatchObject({ code: 'invalid_task', message: expect.stringContaining('as a mention') });

    const red = await run('merged', { pull_request: true, branch: 'muster/$(id);"&x=%2F' }, { check: 'false' });
    const { title, body } = await api('GET', '/pulls/4');
    expect([red.status, title]).toEqual(['partial_pass', 'WIP: Fixes ＃1 for ＠bystander now']);
    await api('PATCH', '/pulls/4', { title: title.replace('WIP: ', '') });
    await merge(4, { Do: 'merge', MergeMessageField: body });

    // `push: true` puts the agent's own commit on a branch, where it refers to its issue. It must not reach main.
    const pushed = await run('proposed', { push: true }, { MESSAGE: 'Fixes #3' });
    expect((await land(pushed.id, { pull_request: true })).status).toBe('completed');
    await merge(5, { Do: 'rebase' });
    expect((await land((await run('landed', {})).id)).status).toBe('completed');
    expect(fetched('ls-tree', '--name-only', 'origin/main')).toBe('a.txt\nlanded\nmerged\nproposed');

    // Gitea acts on events in turn, so once it has acted on these it is done with the earlier ones.
    const control = hostile('control', 2);
    await api('POST', '/contents/control', { new_branch: 'control', content: btoa('x') });
    await api('POST', '/pulls', { head: 'control', base: 'main', title: 'Control', body: control.text });
    clone.git('reset', '--hard', 'origin/main');
    clone.git('commit', '--allow-empty', '--message', control.text);
    clone.git('push', 'origin', 'main');
    await until(async () => (await api('GET', '/issues/2')).state === 'closed');
    await until(async () => (await gitea.notificationsOf('control')).length > 0);

    expect(await gitea.notificationsOf('bystander')).toEqual([]);
    expect((await api('GET', '/issues/1')).state).toBe('open');
    expect((await api('GET', '/issues/1/timeline')) ?? []).toEqual([]);
    expect((await api('GET', '/issues/3')).state).toBe('open');
  });

  describeSandbox('in a sandbox', () => {
    it.each(['token_file', 'token_env'])('keeps the token of %s from the task and from the hub', async (source) => {
      const { repo, pulls } = await gitea.createRepository({ 'a.txt': 'one\n' });
      const token = gitea.forgeToken;
      const variables = { FORGE_PLAIN: token, FORGE_URL: `https://${token}@example.com`, FORGE_OTHER: 'passed' };
      const runners = { script: { command: 'eval "$SCRIPT"', pass_env: ['FORGE_*'] } };
      const forge = source === 'token_env' ? { token_file: undefined, token_env: 'FORGE_PLAIN' } : {};
      const { hub, sidecar, tokenFile } = await startFleet(gitea, forge, { runners }, variables);
      const shown = source === 'token_file' ? [sidecar.home] : [];
      await sidecar.restart({ sandbox: { read: shown } });
      const look = `{ env | grep FORGE_[PUO]; cat ${tokenFile}; } 2>&1 | rev; echo ${token.slice(0, 9)}''${token.slice(9)}`;
      const workspace = { repo, pull_request: true };
      const task = await hub.run(agent('Look around', `echo x > new.txt; ${look}`, { workspace }));
      const seen = [...task.result.output].reverse().join('');

      expect(readFileSync(tokenFile, 'utf8')).toContain(token);
      expect(seen).toContain('FORGE_OTHER=passed');
      expect(seen).not.toContain(token);
      expect(task.result.output).toContain('[masked]');
      expect(await pulls()).toMatchObject([{ html_url: task.result.pull_request }]);
      expect(JSON.stringify([task, await pulls()])).not.toContain(token);
    });
  });
});
