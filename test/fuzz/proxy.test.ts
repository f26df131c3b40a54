import fc from 'fast-check';
import { afterEach, expect, it, vi } from 'vitest';
import { chooseProxy } from '../../shared/src/node/proxy-choice.js';
import { fuzz, soup } from './fuzz.js';

afterEach(() => vi.unstubAllEnvs());

/** It only chooses, and connects to nothing. */
function choose(host: string, noProxy: string, proxy = 'proxy.invalid:3128') {
  vi.stubEnv('http_proxy', proxy);
  vi.stubEnv('no_proxy', noProxy);
  vi.stubEnv('NO_PROXY', '');
  return chooseProxy(new URL(`http://${host}:4000`));
}

it('a range in NO_PROXY covers exactly the addresses that share its leading bits', () =>
  fuzz(200, [fc.nat(255), fc.nat(255), fc.nat(8)], (host, start, bits) => {
    const isCovered = host >> (8 - bits) === start >> (8 - bits);
    expect(choose(`203.0.113.${host}`, `other.invalid, 203.0.113.${start}/${24 + bits}`) === undefined).toBe(isCovered);
  }));

it('a name in NO_PROXY covers exactly itself and its subdomains', () => {
  const name = fc
    .array(fc.constantFrom('a', 'b', 'ab'), { maxLength: 3 })
    .map((labels) => [...labels, 'invalid'].join('.'));
  return fuzz(200, [name, name], (host, entry) => {
    expect(choose(host, entry) === undefined).toBe(`.${host}`.endsWith(`.${entry}`));
  });
});

it('any text in the variables gives an HTTP proxy, a named fault or none', () => {
  const text = soup([...':/@[]%.,* 019', 'http://', 'socks5://', '::1', 'fe80::', '203.0.113.1', '/33', 'a'], 8);
  return fuzz(
    300,
    [fc.constantFrom('hub.invalid', '203.0.113.1', '[2001:db8::1]'), text, text],
    (host, noProxy, proxy) => {
      expect(choose(host, noProxy, proxy)?.url?.protocol ?? 'http:').toBe('http:');
    },
  );
});
