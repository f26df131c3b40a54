import { spawnSync } from 'node:child_process';
import { pathToFileURL } from 'node:url';
import { expect, it } from 'vitest';

it('drops the lines that would pile up, and says how many', () => {
  const built = pathToFileURL(`${process.env.TEST_BUILD_DIR}/shared/src/node/logger.js`);
  const script = `const logger = (await import('${built}')).createLogger('test', 'info', false);
    for (let n = 0; n < 40; n++) logger.info('x'.repeat(2 ** 20));`;
  const { stdout } = spawnSync(process.execPath, ['--input-type=module', '-e', script], { maxBuffer: 2 ** 26 });
  const lines = stdout.toString().trim().split('\n');
  expect(lines).toHaveLength(16);
  expect(JSON.parse(lines.at(-1))).toMatchObject({ level: 40, lines: 25 });
});
