import { beforeAll, describe, expect, it } from 'vitest';
import { freePort } from '../support/ports.js';
import { until } from '../support/until.js';
import { Account, CLONE, inNewProject } from './account.js';
import { expectFirstTaskToComplete } from './first-task.js';
import { nodes, npm12, ownNpm, titleOf } from './toolchains.js';

const all = nodes();
const older = all.find((node) => !node.hasPrebuiltSqlite);
const newer = all.findLast((node) => node.hasPrebuiltSqlite);
const toolchains = [older && ownNpm(older), newer && (npm12(newer) ?? ownNpm(newer))].filter(Boolean);

/** `muster` must name the cause on one line, and work after the command that it gives. */
async function expectItsAdviceToMend(account: Account, muster: string, cause: string) {
  const { code, stderr } = await account.attempt(`${muster} hub --port 0`);
  expect(stderr).toMatch(/^muster: SQLite has no binding for Node v[\d.]+: .*: npm .*\n$/);
  expect(stderr).toContain(cause);
  expect(code).toBe(1);
  await account.run(stderr.slice(stderr.lastIndexOf(': npm ') + 2));
  await expectFirstTaskToComplete(account, `exec ${muster} dev`);
}

for (const toolchain of toolchains) {
  describe(`a missing binding on ${titleOf(toolchain)}`, () => {
    let account: Account;
    const addTarball = (project: string, flag: string) =>
      account.run(`${inNewProject(project)} && npm install ${flag} ../muster/muster-*.tgz`);
    beforeAll(async () => {
      account = new Account(toolchain, 'an ordinary user');
      await account.run(`${CLONE} && npm ci && npm pack`);
      account.keepBinding('muster');
    });

    it('is mended in a clone', async () => {
      await account.run('rm -r muster/node_modules/better-sqlite3*');
      await expectItsAdviceToMend(account, 'muster/dist/cli/src/main.js', 'is not installed');
    });

    it('does not stop the sidecar or the CLI, and is mended after --omit=optional', async () => {
      const muster = 'lean/node_modules/.bin/muster';
      await addTarball('lean', '--omit=optional');
      const env = { MUSTER_HUB: `http://127.0.0.1:${await freePort()}`, MUSTER_TOKEN: 'x'.repeat(32) };
      const hubFlags = `--port ${new URL(env.MUSTER_HUB).port} --admin-token ${env.MUSTER_TOKEN} --data-dir hub`;
      const hub = account.start(`exec muster/dist/cli/src/main.js hub ${hubFlags}`);
      await until(() => hub.stdout.includes('hub listening'), 60_000);
      account.start(`exec ${muster} sidecar --allow-commands --data-dir sidecar`, env);
      expect(await account.run(`${muster} run -- echo hello`, env)).toBe('hello\n');

      await expectItsAdviceToMend(account, muster, 'is not installed');
    });

    it.skipIf(toolchain.node.hasPrebuiltSqlite)('is mended after --ignore-scripts', async () => {
      await addTarball('unbuilt', '--ignore-scripts');
      await expectItsAdviceToMend(account, 'unbuilt/node_modules/.bin/muster', 'the install script');
    });

    const other = toolchains.find((each) => each !== toolchain);
    it.skipIf(!other)('is mended in a global install after a change of Node', async () => {
      await account.run('cd muster && npm install -g ./muster-*.tgz');
      account.toolchain = other;
      const cause = other.node.hasPrebuiltSqlite ? 'was built for another Node' : 'the install script';
      await expectItsAdviceToMend(account, 'muster', cause);
    });
  });
}

it.skipIf(!newer || ownNpm(newer).major >= 12)('mends a clone that an older npm installed without Python', async () => {
  const account = new Account(ownNpm(newer), 'an ordinary user', { NODE_GYP_FORCE_PYTHON: '/bin/false' });
  await account.run(`${CLONE} && npm ci`);
  await expectItsAdviceToMend(account, 'muster/dist/cli/src/main.js', 'better-sqlite3-13 is not installed');
});
