import { afterEach, expect, it, vi } from 'vitest';
import { chooseProxy } from './proxy-choice.js';

afterEach(() => vi.unstubAllEnvs());

function proxyFor(address: string, env: Record<string, string>) {
  for (const name of ['http_proxy', 'https_proxy', 'all_proxy', 'no_proxy']) {
    for (const each of [name, name.toUpperCase()]) vi.stubEnv(each, env[each]);
  }
  const choice = chooseProxy(new URL(address));
  return choice && (choice.url?.origin ?? 'unusable');
}

it.each([
  ['http://hub.test', { HTTP_PROXY: 'http://a:1', HTTPS_PROXY: 'http://b:2' }, 'http://a:1'],
  ['https://hub.test', { HTTP_PROXY: 'http://a:1', https_proxy: 'https://b:2' }, 'https://b:2'],
  ['http://hub.test', { HTTP_PROXY: 'http://a:1', http_proxy: 'http://b:2' }, 'http://b:2'],
  ['https://hub.test', { HTTPS_PROXY: 'me:secret@a:1' }, 'http://a:1'],
  ['https://hub.test', { HTTP_PROXY: 'http://a:1' }, undefined],
  ['https://hub.test', { ALL_PROXY: 'socks5://a:1' }, undefined],
  ['https://hub.test', { HTTPS_PROXY: 'socks5://a:1' }, 'unusable'],
  ['https://hub.test', { HTTPS_PROXY: 'http://a:port' }, 'unusable'],
])('%s with %o goes through %s', (address, env, proxy) => {
  expect(proxyFor(address, env)).toBe(proxy);
});

it.each(['localhost', 'LOCALHOST.', 'a.localhost', '127.0.0.1', '127.8.9.1', '0.0.0.0', '[::1]', '[::ffff:127.0.0.1]'])(
  'never proxies %s',
  (host) => {
    expect(proxyFor(`http://${host}:4000`, { HTTP_PROXY: 'http://a:1' })).toBeUndefined();
  },
);

it.each([
  ['hub.corp.test', '*', true],
  ['hub.corp.test', 'other, HUB.corp.test', true],
  ['hub.corp.test', '.corp.test', true],
  ['hub.corp.test', 'corp.test', true],
  ['hub.corp.test', 'corp.test:4000', true],
  ['hub.corp.test', 'corp.test:4001', false],
  ['hub.corp.test', 'orp.test,10.0.0.0/8', false],
  ['localhost.corp.test', '', false],
  ['203.0.113.7', '203.0.113.7', true],
  ['203.0.113.7', 'corp.test,203.0.113.0/24', true],
  ['203.0.113.7', '203.0.112.0/24,203.0.113.0/99,7', false],
  ['[2001:db8::7]', '2001:db8::/32', true],
])('%s under NO_PROXY=%s is direct: %s', (host, list, isDirect) => {
  for (const name of ['NO_PROXY', 'no_proxy']) {
    expect(proxyFor(`http://${host}:4000`, { HTTP_PROXY: 'http://a:1', [name]: list }) === undefined).toBe(isDirect);
  }
});
