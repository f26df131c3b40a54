// Runs one suite of checks on a commit, in a checkout of its own and with no cache.
import type { CheckResult } from '../../../shared/src/result.js';
import type { Attempt } from '../attempt/attempt.js';
import { Executor } from '../execution/executor.js';
import { isSecretName } from '../output/secrets.js';
import type { ConfiguredRunner } from '../runners/runner.js';
import type { AttemptSandbox } from '../sandbox/attempt-sandbox.js';
import type { Provider, ProviderRequest } from '../sandbox/network/provider.js';
import type { Service } from '../services/service.js';
import { commandCheck } from '../steps/checking.js';
import { runSetupCommand } from '../steps/commands.js';
import type { Resources } from '../steps/resources.js';
import { setupSteps } from '../steps/setup.js';
import { Verifier } from '../steps/verifier.js';
import { Clone, lendIdentity } from '../workspace/checkout.js';
import { gitIn } from '../workspace/checkout-state.js';
import { separateHistory } from '../workspace/confinement.js';
import { enableLfs, tracksLfs, unpackLfs } from '../workspace/lfs.js';
import { pullAllowedLfs } from '../workspace/lfs-servers.js';
import { addSubmodules } from '../workspace/submodules.js';
import type { Suite } from './branch-rules.js';
import type { Staged } from './staging.js';

const TRIED_REF = 'refs/muster/landing';

async function copyCommit(commit: string, from: Clone, to: Clone): Promise<void> {
  await from.git.run('update-ref', TRIED_REF, commit);
  await to.git.run('fetch', '--quiet', '--no-tags', '--no-recurse-submodules', '--', from.folder, TRIED_REF);
}

export class Trial {
  private readonly executor: Executor;
  private verifier?: Verifier;

  constructor(
    private readonly attempt: Attempt,
    private readonly resources: Resources,
    private readonly configured: ConfiguredRunner,
    private readonly staged: Staged,
    private readonly suite: Suite,
  ) {
    this.executor = new Executor(resources.host, attempt, configured.env, configured.sandbox, suite.env);
    this.executor.baseCommit = () => staged.tip;
  }

  /** The verdicts so far, however `run` has ended. */
  get checks(): CheckResult[] {
    return this.verifier?.result()?.checks ?? [];
  }

  /** Resolves to the checks that failed. */
  async run(commit: string): Promise<CheckResult[]> {
    const { attempt, executor, configured, resources } = this;
    const { logbook, signal } = attempt;
    const services: Service[] = [];
    let sandbox: AttemptSandbox | undefined;
    try {
      for (const service of configured.settings.services.flatMap((name) => resources.services.get(name) ?? [])) {
        await service.acquire(signal);
        services.push(service);
      }
      sandbox = executor.sandbox;
      await sandbox?.open({
        provider: (request) => this.withoutModel(request),
        say: (line) => logbook.say(line),
        warn: (code, message) => logbook.warn(code, message),
      });
      await logbook.phase('checkout', () => this.checkOut(commit));
      return await this.setUpAndCheck();
    } finally {
      sandbox?.close();
      for (const service of services) service.release();
      await executor.removeFolder();
    }
  }

  private async setUpAndCheck(): Promise<CheckResult[]> {
    const { attempt, executor, configured, suite } = this;
    const { logbook, assignment } = attempt;
    const { task_id: id, generation } = assignment;
    const task = { ...assignment.task, ...suite, id, generation, iteration: 1, prompt: '' };
    const place = { folder: executor.folder.checkout, task };
    await logbook.phase('setup', async () => {
      for (const { run } of setupSteps(configured, task)) await runSetupCommand(attempt, executor, run, place);
    });
    const commands = suite.verify.map((command) => commandCheck(attempt, executor, command, () => place));
    const verifier = new Verifier(attempt, { guards: [], commands, aroundCommands: (step) => step() });
    this.verifier = verifier;
    return logbook.phase('verify', () => verifier.runRound(1));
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

  private async checkOut(commit: string): Promise<void> {
    const { executor, resources, attempt, staged } = this;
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
