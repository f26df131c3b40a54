import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { stringify } from 'yaml';
import { UserError } from '../../shared/src/problem.js';
import { tempDir } from '../../test/support/folders.js';
import { loadHubSettings } from './settings.js';

const seed = 20_300_103;

function saved(content: string | Uint8Array, folder = tempDir()) {
  const configFile = join(folder, 'hub.yaml');
  writeFileSync(configFile, content);
  return { configFile, folder };
}

it('prefers a flag to a variable, and a variable to the file', () => {
  const { configFile, folder } = saved('port: 1\nmax_retries: 1\nwake_timeout: 1s\ndata_dir: data\n');
  const env = { MUSTER_PORT: '2', MUSTER_MAX_RETRIES: '2', MUSTER_HOST: '', PIPELINE_TIME_COST_PER_SECOND: '0.5' };
  expect(loadHubSettings({ configFile, env, flags: { port: '3', admin_token: 'secret\n' } })).toMatchObject({
    port: 3,
    max_retries: 2,
    wake_timeout: 1_000,
    host: '127.0.0.1',
    time_cost_per_second: 0.5,
    admin_token: 'secret',
    data_dir: join(folder, 'data'),
  });
});

it('reads a leading ~ in a path as the home folder', () => {
  expect(loadHubSettings({ ...saved('data_dir: ~/muster'), env: { HOME: '/home/ada' } }).data_dir).toBe(
    '/home/ada/muster',
  );
});

it.each([
  ['webhooks: [{url: "http://ci:50%off@127.0.0.1/", secret: s}]', /webhooks\[0]\.url: .*%25/],
  ['wake_timout: 1s', /hub\.yaml: wake_timout: .*did you mean "wake_timeout"/],
  ['wake_timeout: 10', /hub\.yaml: wake_timeout: 10 has no unit/],
  ['wake_timeout: soon', /hub\.yaml: wake_timeout: must be a duration/],
  ['port: 1\nport: 2', /hub\.yaml:2: this key is given twice/],
  ['```yaml\nport: 1\n```', /hub\.yaml is wrapped in a Markdown code fence/],
  ['// the hub\n{"port": 1}', /hub\.yaml:1: a comment begins with #/],
  ['- port', /hub\.yaml: settings must be "key: value" pairs/],
  [Buffer.from('port: 1\nidea_id: caf\xe9', 'latin1'), /hub\.yaml:2: not valid UTF-8/],
])('names the file, the key and the fix (%#)', (content, expected) => {
  expect(() => loadHubSettings(saved(content))).toThrow(expected);
});

it('names the variable that holds a bad value', () => {
  expect(() => loadHubSettings({ env: { MUSTER_PORT: 'http' } })).toThrow('MUSTER_PORT: port: must be a number');
});

it('reads the same settings however the file was saved', () => {
  const folder = tempDir();
  const values = fc.record({ port: fc.nat(65_535), idea_id: fc.string({ unit: 'grapheme', minLength: 1 }) });
  const format = fc.constantFrom(stringify, (value: object) => JSON.stringify(value, null, '\t'));
  const encode = fc.constantFrom(
    (text: string) => Buffer.from(text),
    (text: string) => Buffer.from(`\uFEFF${text}`),
    (text: string) => Buffer.from(text, 'utf16le'),
    (text: string) => Buffer.from(`\uFEFF${text}`, 'utf16le'),
    (text: string) => Buffer.from(`\uFEFF${text}`, 'utf16le').swap16(),
  );
  const property = fc.property(
    values,
    format,
    encode,
    fc.constantFrom('\n', '\r\n'),
    (given, write, toBytes, newline) => {
      const text = `\n${write(given)}\n\n`.replaceAll('\n', newline);
      expect(loadHubSettings(saved(toBytes(text), folder))).toMatchObject(given);
    },
  );
  fc.assert(property, { seed });
});

it('meets any bytes with settings or with a message', () => {
  const folder = tempDir();
  const yamlish = fc.string({
    unit: fc.constantFrom('port', ': ', '\n', '1', '*a', '&a ', '[', '{', '"', '- ', '<<', '!x '),
  });
  const property = fc.property(fc.oneof(fc.uint8Array(), yamlish), (content) => {
    try {
      return typeof loadHubSettings(saved(content, folder)).port === 'number';
    } catch (error) {
      return error instanceof UserError && error.message.includes('hub.yaml');
    }
  });
  fc.assert(property, { seed, numRuns: 300 });
});
