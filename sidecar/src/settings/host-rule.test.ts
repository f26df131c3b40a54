import { expect, it } from 'vitest';
import { hostRuleSchema } from './host-rule.js';

it.each([
  [' Example.COM. ', { host: 'example.com' }],
  ['*.example.com:8443', { host: '*.example.com', port: 8443 }],
  ['bücher.example', { host: 'xn--bcher-kva.example' }],
  ['10.0.0.1:5432', { host: '10.0.0.1', port: 5432 }],
  ['[FD00:0::1]:80', { host: 'fd00::1', port: 80 }],
  ['https://Registry.example.com/', { host: 'registry.example.com', port: 443 }],
  ['http://example.com', { host: 'example.com', port: 80 }],
  ['http://localhost:4873/', { host: 'localhost', port: 4873 }],
])('reads %s', (text, rule) => expect(hostRuleSchema.parse(text)).toEqual(rule));

it.each([
  ['https://example.com/npm/', 'no path'],
  ['ssh://example.com', 'http(s) address'],
  ['https://me:secret@example.com', 'no path or login'],
  ['https://example.com?a', 'must be a name'],
  ['https://*/', 'every host'],
  ['example.com/a', 'no path'],
  ['10.0.0.0/8', 'no range'],
  ['*', 'every host'],
  ['*:443', 'every host'],
  ['*.com', 'two parts'],
  ['a.*.example.com', 'first part'],
  ['*example.com', 'first part'],
  ['*.10.0.0.1', 'must be a name'],
  ['::1', 'brackets'],
  ['2130706433', '"127.0.0.1"'],
  ['example.com:', 'port from'],
  ['example.com:0', 'port from'],
  ['example.com:65536', 'port from'],
  ['me@example.com', 'must be a name'],
  ['a.example.com, b.example.com', 'must be a name'],
  ['', 'must be a name'],
])('refuses "%s"', (text, words) => expect(hostRuleSchema.safeParse(text).error?.issues[0].message).toContain(words));
