import { afterEach, expect, it, vi } from 'vitest';
import { tempFile } from '../../../test/support/index.js';
import { checkSidecarOptions } from '../settings/load.js';
import { locateOnForge } from './address.js';
import { readForgeToken } from './token.js';
import { forgeTokens } from './withheld-tokens.js';

const TOKEN = 'ghp_0123456789abcdefghij';

afterEach(() => vi.unstubAllEnvs());

it.each([
  ['github', undefined, 'https://github.com/team/app.git', 'https://api.github.com/'],
  ['github', undefined, 'git@github.com:team/app.git', 'https://api.github.com/'],
  ['github', undefined, 'ssh://git@ssh.github.com:443/team/app', 'https://api.github.com/'],
  ['github', undefined, 'https://corp.ghe.com/team/app', 'https://api.corp.ghe.com/'],
  ['github', undefined, 'https://me:pw@code.example.com/team/app/', 'https://code.example.com/api/v3/'],
  ['github', 'https://github.com', 'work:team/app', 'https://api.github.com/'],
  ['github', 'https://code.example.com/api/v3/', 'work:team/app', 'https://code.example.com/api/v3/'],
  ['gitea', undefined, 'http://example.com:3000/git/team/app.git', 'http://example.com:3000/git/api/v1/'],
  ['gitea', undefined, 'ssh://git@example.com:2222/team/app.git', 'https://example.com/api/v1/'],
  ['gitea', 'https://example.com/git/', 'git@example.com:team/app', 'https://example.com/git/api/v1/'],
] as const)('finds %s with the url %s for %s', (type, url, repo, api) => {
  expect(locateOnForge({ type, url }, repo)).toEqual({ api: new URL(api), name: 'team/app' });
});

it.each(['https://example.com/app', 'git@example.com:team/a?b', 'https://example.com/team/..'])(
  'finds no repository in %s',
  (repo) => {
    expect(() => locateOnForge({ type: 'gitea' }, repo)).toThrow('does not end in an owner and a repository');
  },
);

it.each([
  ['https://example.com/*/*', { token_env: undefined }, 'needs either "token_file" or "token_env"'],
  ['https://example.com/*/*', { token_file: 'token' }, 'needs either "token_file" or "token_env"'],
  ['https://example.com/*/*', { url: 'example.com' }, 'must be an address such as'],
  ['https://example.com/*/*', { url: 'https://me:pw@example.com' }, 'must not hold a user'],
  ['https://*.example.com/team/*', {}, 'forge.url: is needed'],
  ['https://example.com**', {}, 'forge.url: is needed'],
  ['git@*:team/app', {}, 'forge.url: is needed'],
  ['/srv/git/*', {}, 'forge.url: is needed'],
])('refuses for %s the forge %j', (match, fields, words) => {
  const forge = { type: 'gitea', token_env: 'FORGE', ...fields };
  expect(() => checkSidecarOptions({ allow_commands: true, repositories: [{ match, forge }] })).toThrow(words);
});

it('reads a token as editors save it, and shows nothing of a file that has more', () => {
  const read = (content: string | Buffer) => readForgeToken({ type: 'github', token_file: tempFile('t', content) });
  const saved = [`\ufeff ${TOKEN}\r\n\r\n`, Buffer.from(`\ufeff${TOKEN}\r\n`, 'utf16le')];
  expect(saved.map(read)).toEqual([TOKEN, TOKEN]);
  for (const text of ['', `"${TOKEN}"`, `TOKEN=${TOKEN}`, `${TOKEN}\n${TOKEN}`]) {
    expect(() => read(text)).toThrow(/^forge: \S+ must hold one token, of 16 characters or more, and nothing else$/);
  }
});

it("refuses to start without the token, or with it in a runner's own variables", () => {
  const settings = checkSidecarOptions({
    runners: { agent: { command: 'true', env: { HEADER: `Bearer ${TOKEN}` } } },
    repositories: [{ match: 'git@example.com:team/*', forge: { type: 'github', token_env: 'FORGE' } }],
  });
  expect(() => forgeTokens(settings)).toThrow('the variable that "token_env" names is not set');
  vi.stubEnv('FORGE', TOKEN);
  expect(() => forgeTokens(settings)).toThrow("runners.agent.env.HEADER: holds a forge's token");
});
