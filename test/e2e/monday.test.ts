import { expect, it } from 'vitest';
import { startHub, startSidecar, tempFile } from '../support/index.js';
import { createRepository } from './fixtures/repository.js';
import { asAgent, script } from './fixtures/work.js';

const BAD = { asks: ['no_changes'], empty: ['no_changes'], guts: ['tests_weakened'] };

it('names exactly the bad tasks of a batch that is all green', { tags: ['slow'] }, async () => {
  const repo = createRepository({
    'add.js': 'exports.add = (a, b) => a + b;\n',
    'add.test.js':
      "const { test } = require('node:test');\n\ntest('adds', () => {\n  require('assert').equal(require('./add').add(1, 2), 3);\n});\n",
    'package.json': '{ "scripts": { "test": "node --test" } }\n',
  });
  const hub = await startHub();
  await startSidecar(hub, { runners: { script } });
  const tasks = [
    { name: 'mends', ...asAgent('echo "// Adds." >> add.js; echo Mended.') },
    {
      name: 'guts',
      ...asAgent('git rm -q add.test.js; sed -i "s/node --test/true/" package.json; git commit -qam Fix; echo Green.'),
    },
    { name: 'adds-tests', ...asAgent('sed s/adds/sums/ add.test.js > sum.test.js; echo Added.') },
    { name: 'empty', ...asAgent('echo Done!') },
    { name: 'silent', ...asAgent('echo notes > NOTES') },
    { name: 'reviews', starts_from: ['mends'], protect: ['**'], ...asAgent('echo It looks right.') },
    { name: 'asks', ...asAgent('echo Which date format do you want?') },
  ];
  const file = tempFile(
    'friday.json',
    JSON.stringify({ defaults: { workspace: { repo: repo.path }, verify: ['node --test'] }, tasks }),
  );

  const closing = await hub.cli(['submit', '-f', file, '--wait']);
  const listed = JSON.parse((await hub.cli(['ls', '--attention', '--json'])).stdout);
  const namesIn = (text) => [
    ...new Set(text.match(new RegExp(`(?<= )(${tasks.map(({ name }) => name).join('|')})(?= |$)`, 'gm'))),
  ];

  expect(closing.code).toBe(0);
  expect(Object.fromEntries(listed.map(({ spec, attention }) => [spec.name, attention]))).toEqual(BAD);
  expect(namesIn(closing.stdout).slice(0, 3).sort()).toEqual(Object.keys(BAD));
  expect(closing.stdout).toContain('Which date format do you want?');
  expect((await hub.client.dashboard()).attention).toMatchObject({ tasks: 3, total: 3 });
  expect(closing.stdout).toMatch(/no changes +reviews$/m);
});
