import { json } from 'node:stream/consumers';
import { expect } from 'vitest';
import { onCleanup } from '../support/index.js';
import type { GitHubSchema } from './github-schema.js';
import { serve } from './rig.js';

export const GITHUB_TOKEN = 'github_pat_0123456789abcdefghij';

const ROUTES = [
  [/^\/api\/v3\/$/, '/'],
  [/^\/api\/v3\/(?:repos\/[^/]+\/[^/]+|repositories\/1)$/, '/repos/{owner}/{repo}'],
  [/^\/api\/v3\/repos\/owner\/app\/pulls$/, '/repos/{owner}/{repo}/pulls'],
  [/^\/api\/v3\/repos\/owner\/app\/pulls\/\d+$/, '/repos/{owner}/{repo}/pulls/{pull_number}'],
] as const;
const MUTATION = /^mutation\(\$id: ID!\) \{ (convertPullRequestToDraft|markPullRequestReadyForReview)\(/;
const NO_DRAFTS = 'Draft pull requests are not supported in this repository.';

type Reply = [status: number, body: unknown, headers?: Record<string, string>];

/**
 * A stand-in for GitHub Enterprise Server with the repository `owner/app`, which was once `former/name`. The test
 * fails if a REST request or answer does not fit GitHub's schema. `meet` may answer in its place.
 */
export async function startGitHub(schema: GitHubSchema, { hasDrafts = true } = {}) {
  const faults: string[] = [];
  const github = { url: '', pulls: [], calls: [] as string[], meet: (_call: string): Reply | undefined => undefined };
  const shown = (kind: string, { branch, base, ...pull }) =>
    schema.make(kind, { ...pull, head: { ref: branch, sha: 'a'.repeat(40) }, base: { ref: base } });
  const invalid = (message: string): Reply => [
    422,
    {
      message: 'Validation Failed',
      documentation_url: 'x',
      errors: [{ resource: 'PullRequest', code: 'custom', message }],
    },
  ];

  function create({ head: branch, base, title, body, draft = false }): Reply {
    if (draft && !hasDrafts) return invalid(NO_DRAFTS);
    if (body.length > 65_536) return invalid('body is too long (maximum is 65536 characters)');
    if (github.pulls.some((pull) => pull.branch === branch && pull.state === 'open')) {
      return invalid(`A pull request already exists for owner:${branch}.`);
    }
    const number = github.pulls.length + 1;
    const html_url = `${github.url}/owner/app/pull/${number}`;
    github.pulls.push({ number, node_id: `PR_${number}`, html_url, state: 'open', branch, base, title, body, draft });
    return [201, shown('pull-request', github.pulls.at(-1))];
  }

  function mutate({ query, variables }): Reply {
    const [, mutation] = MUTATION.exec(query);
    if (!hasDrafts) return [200, { data: { [mutation]: null }, errors: [{ message: NO_DRAFTS }] }];
    const pull = github.pulls.find(({ node_id }) => node_id === variables.id);
    pull.draft = mutation === 'convertPullRequestToDraft';
    return [200, { data: { [mutation]: { pullRequest: { isDraft: pull.draft } } } }];
  }

  function answer(method: string, route: string, { pathname, searchParams }: URL, body): Reply {
    if (route === '/api/graphql') return mutate(body);
    if (route === '/') return [200, schema.make('root', {})];
    if (method === 'POST') return create(body);
    if (method === 'PATCH') {
      return [200, shown('pull-request', Object.assign(github.pulls[Number(pathname.split('/').at(-1)) - 1], body))];
    }
    if (route.endsWith('/pulls')) {
      const state = searchParams.get('state') ?? 'open';
      const listed = github.pulls.filter(
        (pull) => `owner:${pull.branch}` === searchParams.get('head') && [pull.state, 'all'].includes(state),
      );
      return [200, listed.toReversed().map((pull) => shown('pull-request-simple', pull))];
    }
    if (pathname.endsWith('/former/name')) return [301, {}, { location: `${github.url}/api/v3/repositories/1` }];
    if (!/owner\/app$|repositories/.test(pathname)) return [404, { message: 'Not Found' }];
    return [200, schema.make('full-repository', { full_name: 'owner/app', default_branch: 'trunk' })];
  }

  github.url = await serve(async (request, response) => {
    const { method, headers } = request;
    const url = new URL(request.url, github.url);
    const route = ROUTES.find(([pattern]) => pattern.test(url.pathname))?.[1] ?? url.pathname;
    const body = method === 'GET' ? undefined : await json(request);
    const call = `${method} ${route.split('/').at(-1)}`;
    github.calls.push(call);
    const isKnown = headers.authorization === `Bearer ${GITHUB_TOKEN}`;
    const [status, sent, more]: Reply = isKnown
      ? (github.meet(call) ?? answer(method, route, url, body))
      : [401, { message: 'Bad credentials' }];
    if (!headers['user-agent']) faults.push('GitHub refuses a request with no user agent');
    if (route !== '/api/graphql') {
      faults.push(...schema.faultsInRequest(method, route, url.searchParams, body));
      faults.push(...schema.faultsInAnswer(method, route, status, sent));
    }
    response.writeHead(status, { 'content-type': 'application/json', ...more }).end(JSON.stringify(sent));
  });
  onCleanup(() => expect(faults).toEqual([]));
  return github;
}
