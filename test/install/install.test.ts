import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { reportMissing } from '../support/tools.js';
import { Account, CLONE, inNewProject, USERS } from './account.js';
import { expectFirstTaskToComplete } from './first-task.js';
import { nodes, npm12, ownNpm, pnpm, titleOf } from './toolchains.js';

const all = nodes();
if (!all.some(npm12)) reportMissing('none of TEST_NODES runs npm 12, which needs Node 22.22 or 24.15');

for (const node of all) {
  for (const toolchain of [ownNpm(node), npm12(node)].filter(Boolean)) {
    describe.each(USERS)(`${titleOf(toolchain)}, as %s`, (user) => {
      let account: Account;
      beforeAll(async () => {
        account = new Account(toolchain, user);
        await account.run(`${CLONE} && npm ci && npm pack`);
        account.keepBinding('muster');
      });
      afterAll(() => account.remove());

      it('runs a task from a clone, which stays clean', async () => {
        await expectFirstTaskToComplete(account, 'cd muster && exec npm start');
        expect(await account.run('git -C muster status --porcelain')).toBe('');
      });

      it('runs a task from the tarball in a project', async () => {
        await account.run(`${inNewProject('local')} && npm install ../muster/muster-*.tgz`);
        await expectFirstTaskToComplete(account, 'exec local/node_modules/.bin/muster dev');
        await account.run(`cd local && node --input-type=module -e 'import "muster/client"; import "muster/sidecar"'`);
      });

      it('runs a task from the tarball installed globally', async () => {
        await account.run('cd muster && npm install -g ./muster-*.tgz');
        await expectFirstTaskToComplete(account, 'exec muster dev');
      });

      it('runs a task from a git URL', async () => {
        const allow = toolchain.major >= 12 ? '--allow-git=root' : '';
        await account.run(`${inNewProject('from-git')} && npm install ${allow} "git+file://$HOME/origin"`);
        await expectFirstTaskToComplete(account, 'exec from-git/node_modules/.bin/muster dev');
      });
    });
  }

  describe(`${titleOf(pnpm(node))}, as an ordinary user`, () => {
    let account: Account;
    beforeAll(async () => {
      account = new Account(pnpm(node), 'an ordinary user');
      await account.run(`${CLONE} && pnpm install && pnpm pack`);
    });
    afterAll(() => account.remove());

    it('runs a task from a clone', async () => {
      await expectFirstTaskToComplete(account, 'cd muster && exec pnpm start');
    });

    it('runs a task from the tarball in a project', async () => {
      await account.run(`${inNewProject('local')} && pnpm add --allow-build=better-sqlite3 ../muster/muster-*.tgz`);
      await expectFirstTaskToComplete(account, 'exec local/node_modules/.bin/muster dev');
    });
  });
}
