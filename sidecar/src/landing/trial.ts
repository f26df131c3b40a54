// Runs the checks on the commit that would land, in a checkout of its own and with no cache.
import type { Verification } from '../../../shared/src/result.js';
import { commandText } from '../../../shared/src/shell.js';
import type { Attempt } from '../attempt/attempt.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { Executor } from '../execution/executor.js';
import { isSecretName } from '../output/secrets.js';
import { lastBytes } from '../output/text-tail.js';
import type { ConfiguredRunner } from '../runners/runner.js';
import type { Provider, ProviderRequest } from '../sandbox/network/provider.js';
import type { Service } from '../services/service.js';
import { type Place, runCheck, runSetupCommand } from '../steps/commands.js';
import type { Resources } from '../steps/resources.js';
import { type Check, Verifier } from '../steps/verifier.js';
import { Clone, lendIdentity } from '../workspace/checkout.js';
import { gitIn } from '../workspace/checkout-state.js';
import { separateHistory } from '../workspace/confinement.js';
import { enableLfs, tracksLfs, unpackLfs } from '../workspace/lfs.js';
import { pullAllowedLfs } from '../workspace/lfs-servers.js';
import { addSubmodules } from '../workspace/submodules.js';
import type { Suite } from './branch-rules.js';
import type { Staged } from './staging.js';

const TRIED_REF = 'refs/muster/landing';
const QUOTED = { lines: 25, bytes: 3_500 };

async function copyCommit(commit: string, from: Clone, to: Clone): Promise<void> {
  await from.git.run('update-ref', TRIED_REF, commit);
  await to.git.run('fetch', '--quiet', '--no-tags', '--no-recurse-submodules', '--', from.folder, TRIED_REF);
}

export class Trial {
  private verifier?: Verifier;

  constructor(
    private readonly attempt: Attempt,
    private readonly resources: Resources,
    private readonly configured: ConfiguredRunner,
    private readonly executor: Executor,
  ) {}

  get verification(): Verification | undefined {
    return this.verifier?.result();
  }

  /** Throws `checks_failed`. */
  async run(staged: Staged, commit: string, suites: readonly Suite[]): Promise<void> {
    const { attempt, executor, configured, resources } = this;
    const { assignment, logbook, signal } = attempt;
    const services: Service[] = [];
    try {
      for (const service of configured.settings.services.flatMap((name) => resources.services.get(name) ?? [])) {
        await service.acquire(signal);
        services.push(service);
      }
      await executor.sandbox?.open({
        provider: (request) => this.withoutModel(request),
        say: (line) => logbook.say(line),
        warn: (code, message) => logbook.warn(code, message),
      });
      await logbook.phase('checkout', () => this.checkOut(staged, commit));
      executor.baseCommit = () => staged.tip;
      const { task_id: id, generation, task } = assignment;
      const place = {
        folder: executor.folder.checkout,
        task: { ...task, id, generation, iteration: 1, prompt: '' },
      };
      await this.check(staged.branch, suites, place);
    } finally {
      executor.sandbox?.close();
      for (const service of services) service.release();
    }
  }

  private async check(branch: string, suites: readonly Suite[], place: Place): Promise<void> {
    const { attempt, executor } = this;
    const { logbook } = attempt;
    let ready = 0;
    const setUpTo = async (index: number): Promise<void> => {
      for (const { setup, env } of suites.slice(ready, index + 1)) {
        for (const command of setup) await runSetupCommand(attempt, executor, command, { ...place, env });
      }
      ready = index + 1;
    };
    const commands = suites.flatMap(({ verify, env }, index) =>
      verify.map(
        (command): Check => ({
          command: logbook.masker.mask(commandText(command)),
          run: () => setUpTo(index).then(() => runCheck(attempt, executor, command, { ...place, env })),
        }),
      ),
    );
    await logbook.phase('setup', () => setUpTo(suites.findIndex(({ verify }) => verify.length > 0)));
    const verifier = new Verifier(attempt, { guards: [], commands, aroundCommands: (step) => step() });
    this.verifier = verifier;
    const failed = await logbook.phase('verify', () => verifier.runRound(1));
    if (failed.length === 0) return;
    const output = lastBytes(
      (failed[0]?.output ?? '').trimEnd().split('\n').slice(-QUOTED.lines).join('\n'),
      QUOTED.bytes,
    );
    const message = `Nothing landed: merged onto ${branch}, the work fails ${verifier.describe(failed)}.\n${output}`;
    throw new AttemptFailure('checks_failed', message.trim());
  }

  /** The checks get the environment that they had in the task, with no key, and no way to the model. */
  private async withoutModel(request: ProviderRequest): Promise<Provider> {
    const { runner } = this.configured;
    if (!runner.provider) return { env: request.env };
    // A landing must not depend on a login.
    const keyless = Object.entries(request.env).filter(([name]) => !isSecretName(name) || name in request.taskEnv);
    return runner.provider(request).then(
      ({ env }) => ({ env }),
      () => ({ env: Object.fromEntries(keyless) }),
    );
  }

  private async checkOut(staged: Staged, commit: string): Promise<void> {
    const { executor, resources, attempt } = this;
    const { access, remote, branch } = staged;
    const clone = new Clone(access, resources.host.clock, executor.folder.checkout, remote.repo);
    await remote.mirror.hold(() => clone.makeFrom(remote.mirror));
    await copyCommit(commit, staged.clone, clone);
    await clone.switchTo(commit, branch);
    if (await tracksLfs(clone.git, commit)) await this.fetchLfs(staged, clone);
    if (attempt.assignment.task.workspace?.submodules) await addSubmodules(access, clone.folder, remote.repo);
    const { sandbox } = executor;
    await (sandbox
      ? separateHistory(clone.folder, sandbox.part('objects'))
      : lendIdentity(access, clone.folder, executor.env));
  }

  private async fetchLfs({ access, clone: stage, remote, folder, lfs }: Staged, clone: Clone): Promise<void> {
    if (!(await enableLfs(clone.git))) {
      this.attempt.logbook.warn(
        'lfs_missing',
        `${access.sidecar} lacks Git LFS, so the checks saw pointers in place of those files.`,
      );
      return;
    }
    if (lfs) {
      await copyCommit(lfs, stage, clone);
      await unpackLfs(clone.git, lfs, folder.file('lfs.index'));
    }
    if (!access.env.GIT_LFS_SKIP_SMUDGE)
      await pullAllowedLfs(gitIn(access, clone.folder), clone.folder, remote.repo, access.gate);
  }
}
