/** @module-tag slow */
import { expect, it } from 'vitest';
import { createClient } from '../../shared/client/index.js';
import { runCli, startCli, tempDir, until } from '../support/index.js';

it('gives the tasks of "muster dev" its CI, its toolchains and what --pass-env names, and nothing else', async () => {
  const env = { CI: 'yes', JAVA_HOME: '/jdk', SHOP_URL: 'shop', TEAM_A: 'a', OTHER: 'other' };
  const dev = startCli(['dev', '--port', '0', '--data-dir', tempDir(), '--pass-env', 'SHOP_URL,TEAM_*'], { env });
  const [, hub, token] = await until(() => /(http\S+)\/dashboard#token=(\S+)/.exec(dev.stdout), 30_000);
  const client = createClient({ hub, token });
  const { id } = await client.submit({ command: 'echo $CI $JAVA_HOME $SHOP_URL $TEAM_A $OTHER' });

  expect((await client.wait(id)).result.output).toBe('yes /jdk shop a\n');
});

it('refuses a --pass-env that is not a name', async () => {
  const { code, stderr } = await runCli(['dev', '--port', '0', '--data-dir', tempDir(), '--pass-env', 'A=b']);
  expect([code, stderr]).toEqual([2, expect.stringContaining('"A=b" is not the name of a variable')]);
});
