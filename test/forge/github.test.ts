/** @module-tag slow */
import { existsSync, mkdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeAll, describe, expect, it, vi } from 'vitest';
import { systemClock } from '../../shared/src/clock.js';
import { Secrets } from '../../sidecar/src/output/secrets.js';
import { syncPullRequest } from '../../sidecar/src/publishing/pull-request.js';
import { createRepository, openRepository } from '../e2e/fixtures/repository.js';
import { asAgent, gate, script, warningOf } from '../e2e/fixtures/work.js';
import { startHub, startSidecar, tempDir, tempFile } from '../support/index.js';
import { GITHUB_TOKEN, startGitHub } from './github.js';
import { type GitHubSchema, hasGitHubSchema, loadGitHubSchema } from './github-schema.js';
import { serve } from './rig.js';

let schema: GitHubSchema;

afterEach(() => vi.unstubAllEnvs());

/** Short pauses between tries pass at once, and `waits` has them. */
function connect(url: string, token = GITHUB_TOKEN) {
  const waits: number[] = [];
  const after = (ms: number, callback) => systemClock.after(ms < 30_000 && waits.push(ms) ? 0 : ms, callback);
  const host = { name: 'one', clock: { ...systemClock, after }, secrets: new Secrets([]) };
  const settings = { type: 'github', url, token_file: tempFile('token', token) };
  const sync = ({ ask = 'Parse dates', answer = 'Done.', steps = 1, ...more } = {}) => {
    const step = { task_id: 't', name: null, ask, answer, is_command: false };
    const story = { thread_id: 't', steps: Array(steps).fill(step), cost_usd: 1.5, cost_complete: false };
    const proposal = { repo: 'git@example.com:owner/app.git', branch: 'muster/a&b+c', commit: 'b'.repeat(40), story };
    const access = { settings, host, signal: new AbortController().signal, say() {} };
    return syncPullRequest(access, { ...proposal, result: {}, isPartial: false, ...more }, host.secrets.masker());
  };
  return { sync, waits, failure: (more?) => sync(more).then(undefined, (error) => error.failure) };
}

describe.skipIf(!hasGitHubSchema())('with a stand-in for GitHub', () => {
  beforeAll(() => {
    schema = loadGitHubSchema();
  });

  it('is judged by a schema that finds faults', () => {
    const [route, none] = ['/repos/{owner}/{repo}/pulls', new URLSearchParams()];
    expect(schema.faultsInRequest('POST', route, none, { head: 'a' })[0]).toContain("required property 'base'");
    expect(schema.faultsInRequest('PATCH', `${route}/{pull_number}`, none, { draft: false })).toHaveLength(1);
    expect(schema.faultsInAnswer('POST', route, 201, schema.make('pull-request', { number: 'one' }))).toHaveLength(1);
  });

  it('opens a draft, makes it ready and a draft again, and writes nothing for a repeat', async () => {
    const github = await startGitHub(schema);
    const { sync } = connect(github.url);
    expect((await sync({ isPartial: true })).url).toBe(`${github.url}/owner/app/pull/1`);
    expect(github.pulls).toMatchObject([{ title: 'Parse dates', draft: true, base: 'trunk' }]);
    await sync({ answer: 'All done.' });
    expect(github.pulls).toMatchObject([{ draft: false, body: expect.stringMatching(/All done.*at least \$1\.50/s) }]);
    await sync({ isPartial: true });
    github.calls.length = 0;
    await sync({ isPartial: true });
    expect([github.pulls[0].draft, github.calls]).toEqual([true, ['GET {repo}', 'GET pulls']]);
  });

  it('says "WIP" in the title where the repository has no drafts', async () => {
    const github = await startGitHub(schema, { hasDrafts: false });
    const { sync } = connect(github.url);
    const titles = [];
    for (const isPartial of [true, false, true]) titles.push((await sync({ isPartial })) && github.pulls[0].title);
    expect(titles).toEqual(['WIP: Parse dates', 'Parse dates', 'WIP: Parse dates']);
  });

  it("keeps a person's title, words and choice of state, whatever the agent writes", async () => {
    const github = await startGitHub(schema);
    const { sync } = connect(github.url);
    await sync({ isPartial: true, answer: '```\n<!-- muster:end -->\n<img src=x> $& first' });
    const [pull] = github.pulls;
    expect(pull.body).toContain('````text\n```\n<！-- muster:end -->\n<img src=x> $& first\n````');
    Object.assign(pull, {
      title: 'Mine',
      draft: false,
      body: `Above\r\n${pull.body.replaceAll('\n', '\r\n')}\r\nBelow`,
    });
    await sync({ isPartial: true, answer: '$& second' });

    expect(pull).toMatchObject({ title: 'Mine', draft: false });
    expect(pull.body).toMatch(/^Above\r\n<!-- muster:begin.*\$& second.*muster:end -->\r\nBelow$/s);
    expect(pull.body).not.toContain('first');
  });

  it('adds to a pull request that a person opened between the look and the call', async () => {
    const github = await startGitHub(schema);
    const theirs = { number: 1, node_id: 'PR_1', html_url: `${github.url}/1`, state: 'open', draft: true, body: null };
    github.meet = (call) => {
      if (call === 'POST pulls') github.pulls.push({ ...theirs, title: 'Mine', branch: 'muster/a&b+c', base: 'next' });
    };
    expect((await connect(github.url).sync()).url).toBe(theirs.html_url);
    expect(github.pulls).toMatchObject([{ title: 'Mine', draft: true, body: expect.stringContaining('Done.') }]);
  });

  it("keeps the description within GitHub's limit", async () => {
    const github = await startGitHub(schema);
    const long = '``````` a@b\n'.repeat(5_000);
    const checks = Array(100).fill({ command: long, output: long, passed: false });
    const result = { verification: { checks }, warnings: Array(100).fill({ code: 'w', message: long }) };
    await connect(github.url).sync({ ask: long, answer: long, steps: 100, result });
    expect(github.pulls[0].body.length).toBeLessThan(50_000);
  });

  it('follows a repository that was moved, and says when there is none or the token is bad', async () => {
    const github = await startGitHub(schema);
    const { sync, failure } = connect(github.url);
    await sync({ repo: 'https://example.com/former/name' });
    expect(github.pulls).toHaveLength(1);
    expect((await failure({ repo: 'https://example.com/no/such' })).message).toContain('read no/such (HTTP 404');
    expect(await connect(github.url, 'x'.repeat(40)).failure()).toMatchObject({
      code: 'forge_refused',
      message: expect.stringContaining('refused the token (HTTP 401: Bad credentials)'),
    });
  });

  it("waits out a short rate limit, and passes on a long one by GitHub's own clock", async () => {
    const github = await startGitHub(schema);
    const { sync, failure, waits } = connect(github.url);
    const replies = [[403, { message: 'You have exceeded a secondary rate limit.' }, { 'retry-after': '7' }]];
    github.meet = (call) => (call === 'POST pulls' ? replies.shift() : undefined);
    await sync();
    expect([waits, github.pulls.length]).toEqual([[7_000], 1]);

    const spent = {
      date: new Date(1e12).toUTCString(),
      'x-ratelimit-remaining': '0',
      'x-ratelimit-reset': `${1e9 + 900}`,
    };
    const limited = { code: 'forge_unavailable', retry_after_ms: 900_000 };
    github.meet = () => [403, { message: 'API rate limit exceeded' }, spent];
    expect(await failure()).toMatchObject(limited);
    const overGraphQl = [200, { errors: [{ type: 'RATE_LIMITED', message: 'API rate limit exceeded' }] }, spent];
    github.meet = (call) => (call === 'POST graphql' ? overGraphQl : undefined);
    expect(await failure({ isPartial: true })).toMatchObject(limited);
  });

  it('sends the token to no other server, and never repeats it', async () => {
    const other = await startGitHub(schema);
    const redirecting = await serve(({ url }, response) =>
      response.writeHead(307, { location: other.url + url }).end(),
    );
    expect((await connect(redirecting).failure()).message).toContain(`redirects to ${other.url}`);
    expect(other.calls).toEqual([]);
    other.meet = () => [403, { message: `No access for ${GITHUB_TOKEN}` }];
    expect((await connect(other.url).failure()).message).toContain('No access for [masked]');
  });

  it.each([
    ['is down', (response) => response.writeHead(502).end('<html>'), 'forge_unavailable', 'HTTP 502', 3],
    ['hangs up', (response) => response.destroy(), 'forge_unavailable', 'cannot be reached', 3],
    ['says too much', (response) => response.end(Buffer.alloc(17 * 1024 ** 2)), 'forge_unavailable', 'is past 16', 3],
    ['is no forge', (response) => response.end('<html>'), 'forge_refused', 'Check the forge\'s "type" and "url"', 1],
  ])('gives up on a server that %s', async (_what, reply, code, words, tries) => {
    let requests = 0;
    const url = await serve((_request, response) => ++requests && reply(response));
    expect(await connect(url).failure()).toMatchObject({ code, message: expect.stringContaining(words) });
    expect(requests).toBe(tries);
  });

  it("goes through the sidecar's proxy", async () => {
    const github = await startGitHub(schema);
    for (const name of ['no_proxy', 'NO_PROXY']) vi.stubEnv(name, '');
    // The stand-in reads a request that is meant for a proxy as one for itself.
    vi.stubEnv('http_proxy', github.url);
    await connect('http://forge.invalid').sync();
    expect(github.pulls).toHaveLength(1);
  });

  describe('and a real sidecar', () => {
    async function openScene(rule = {}) {
      const github = await startGitHub(schema);
      const repo = join(tempDir(), 'owner', 'app');
      mkdirSync(repo, { recursive: true });
      const origin = openRepository(repo);
      origin.git('clone', '--bare', createRepository({ 'a.txt': 'one\n', 'b.txt': 'one\n' }).path, '.');
      const forge = { type: 'github', url: github.url, token_env: 'FORGE' };
      const hub = await startHub();
      const settings = { runners: { script }, repositories: [{ match: repo, forge, ...rule }] };
      const sidecar = await startSidecar(hub, settings, { env: { FORGE: GITHUB_TOKEN } });
      return { github, repo, origin, hub, sidecar };
    }

    it.each([
      [{ push: 'topic/*' }, { push: true }, '"push" in "repositories" there allows "topic/*"'],
      [{ push: '*', land: 'trunk' }, { branch: 'trunk' }, 'only a landing may'],
      [{ forge: undefined }, { pull_request: true }, 'Give its entry in "repositories" there a "forge"'],
    ])('with %j refuses %j before the agent runs', async (rule, workspace, words) => {
      const { hub, repo } = await openScene(rule);
      const ran = join(tempDir(), 'ran');
      const { failure } = await hub.run({ ...asAgent(`touch ${ran}`), workspace: { repo, ...workspace } });
      expect(failure).toMatchObject({ code: 'invalid_task', message: expect.stringContaining(words) });
      expect(existsSync(ran)).toBe(false);
    });

    it('asks the policy again when it delivers after a restart', async () => {
      const { hub, repo, origin, sidecar } = await openScene();
      const { wait, reached, open } = gate();
      const hook = tempFile('hooks/pre-receive', `#!/bin/sh\n${wait}\nexit 1\n`, repo);
      const { id } = await hub.client.submit({ ...asAgent('echo x > new'), workspace: { repo, branch: 'muster/x' } });
      await reached();
      await sidecar.kill();
      open();
      tempFile('hooks/pre-receive.new', '#!/bin/sh\n', repo);
      renameSync(`${hook}.new`, hook);
      await sidecar.start({ repositories: [{ match: repo, push: 'topic/*' }] });

      expect(warningOf(await hub.untilStatus(id, 'completed'), 'push_failed')).toContain('may not push "muster/x"');
      expect(origin.git('branch', '--list', 'muster/x')).toBe('');
    });

    it('pushes no secret, and no local change unless a landing asks for it', async () => {
      const { github, hub, repo, origin } = await openScene();
      const clone = openRepository(tempDir());
      clone.git('clone', repo, '.');
      tempFile('a.txt', 'mine\n', clone.path);
      const submit = async (command: string) => {
        const flags = ['--json', '--repo', repo, '--pr', '--local-changes', '--command', command];
        const { stdout } = await hub.cli(['submit', ...flags], { cwd: clone.path });
        return hub.untilStatus(JSON.parse(stdout).id, 'completed');
      };
      const changedBy = ({ id }) => origin.git('diff', '--name-only', `trunk...muster/${id}`);

      expect(changedBy(await submit('cat a.txt > b.txt'))).toBe('b.txt');
      const leaking = await submit(`echo ${GITHUB_TOKEN} > b.txt`);
      expect(warningOf(leaking, 'push_failed')).toContain('the value of a secret variable is in b.txt');
      const entangled = await submit('echo more >> a.txt');
      expect(warningOf(entangled, 'push_failed')).toContain("builds on the user's local changes in a.txt");
      expect(github.pulls).toHaveLength(1);

      const landing = await hub.client.land(entangled.id, { pull_request: true, local_changes: true });
      await hub.untilStatus(landing.id, 'completed');
      expect(origin.git('show', `muster/${entangled.id}:a.txt`)).toBe('mine\nmore');
    });

    it("lets a follow-up onto the branch resolve a conflict with a person's commit, as the warning says", async () => {
      const { github, hub, repo, origin } = await openScene();
      const first = await hub.run({ ...asAgent('echo first > a.txt'), workspace: { repo, pull_request: true } });
      const { branch } = first.result;
      const clone = openRepository(tempDir());
      clone.git('clone', '--branch', branch, repo, '.');
      const theirs = clone.commit({ 'a.txt': 'theirs\n' });
      clone.git('push');
      const second = await hub.run({ ...asAgent('echo second > a.txt'), follow_up_of: first.id });
      expect(warningOf(second, 'push_failed')).toContain(`"muster follow-up ${second.id}" with that branch as --ref`);

      const workspace = { repo, ref: branch };
      const third = await hub.run({
        ...asAgent('echo both > a.txt; echo Merged.'),
        follow_up_of: second.id,
        workspace,
      });
      expect(third.result).toMatchObject({ warnings: [], pull_request: first.result.pull_request });
      expect([origin.git('rev-parse', `${branch}^`), origin.git('show', `${branch}:a.txt`)]).toEqual([theirs, 'both']);
      expect(github.pulls).toMatchObject([{ base: 'trunk', body: expect.stringContaining('Merged.') }]);
    });
  });
});
