// Every attempt takes these steps, in this order, whatever its runner. A step that a task does not ask for does nothing.
import type { AttemptContext } from '../../../shared/src/messages.js';
import type { AttemptReport } from '../../../shared/src/result.js';
import { PATCH_ARTIFACT } from '../../../shared/src/statuses.js';
import type { TaskSpec } from '../../../shared/src/task-spec.js';
import type { Attempt, Pipeline } from '../attempt/attempt.js';
import { failedReport } from '../attempt/attempt-failure.js';
import { removeOldCheckouts } from '../execution/attempt-folder.js';
import { Executor } from '../execution/executor.js';
import type { Host } from '../execution/host.js';
import type { HubApi } from '../link/hub-api.js';
import type { ConfiguredRunner, RunResult } from '../runners/runner.js';
import type { Service } from '../services/service.js';
import { Artifacts } from '../workspace/artifacts.js';
import { applyPatch, type Checkout, checkOut } from '../workspace/checkout.js';
import { type GitAccess, gitEnvironment } from '../workspace/git.js';
import { Snapshot } from '../workspace/snapshot.js';
import { admit, type Offering } from './admission.js';
import { runChecks, runSetup } from './commands.js';
import { Conversation, type Turn } from './conversation.js';
import { failedForLinks, hasSucceeded, push, savePatch, saveRecords } from './delivery.js';
import { applyEarlierChanges } from './earlier-changes.js';
import { type IterationSteps, Iterations } from './iterations.js';
import { openingPrompts, type Prompts } from './prompts.js';
import { StructuredOutput } from './structured-output.js';
import { requireFolder, sharedFolder, type WorkingFolder } from './working-folder.js';

/** What the steps of all attempts draw on. */
export interface Resources extends Offering {
  host: Host;
  hub: HubApi;
  services: ReadonlyMap<string, Service>;
}

const DEFAULT_ITERATIONS = 3;

export class AttemptPipeline implements Pipeline {
  private readonly task: TaskSpec;
  private readonly configured: ConfiguredRunner;
  private readonly executor: Executor;
  private readonly structured?: StructuredOutput;
  private readonly acquired: Service[] = [];
  private checkout?: Checkout;
  private conversation?: Conversation;

  /** Throws if this sidecar does not take the task. */
  constructor(
    private readonly attempt: Attempt,
    private readonly resources: Resources,
  ) {
    const { task } = attempt.assignment;
    this.task = task;
    this.configured = admit(attempt.assignment, resources, resources.host);
    this.executor = new Executor(resources.host, attempt, this.configured.env);
    const { takesPrompts } = this.configured.runner.abilities;
    this.structured = task.output_schema && new StructuredOutput(attempt, task.output_schema, takesPrompts);
  }

  get logLevel(): Pipeline['logLevel'] {
    return this.configured.runner.abilities.isInProcess ? 'debug' : 'info';
  }

  get hasDelivery(): boolean {
    const { conversation, checkout, task, structured } = this;
    const records = conversation?.invocations.length || structured?.unknown;
    return Boolean(conversation && (checkout || task.artifacts?.length || records));
  }

  async run(): Promise<AttemptReport> {
    const { attempt, executor, configured, task } = this;
    const { host, hub } = this.resources;
    const { logbook, assignment } = attempt;
    const setup = [...configured.settings.setup, ...(task.setup ?? [])];
    try {
      if (configured.settings.services.length > 0) await logbook.phase('services', () => this.acquireServices());
      if (this.structured) await this.structured.checkSchema();
      const context = assignment.has_context ? await hub.context(assignment, attempt.signal) : undefined;
      const { workspace } = task;
      const folder = workspace
        ? await logbook.phase('checkout', () => this.checkOut(workspace, context?.previous))
        : this.chooseFolder();
      const conversation = new Conversation(attempt, executor, configured, host.clock, folder.path, context);
      this.conversation = conversation;
      if (setup.length > 0) {
        const place = { folder: folder.path, task: conversation.taskFor(1) };
        await logbook.phase('setup', () => runSetup(attempt, executor, setup, place));
      }
      return await this.iterate(conversation, openingPrompts(task, configured.runner.abilities, context, folder));
    } finally {
      for (const service of this.acquired) service.release();
      if (!this.hasDelivery) await executor.removeFolder();
    }
  }

  /** The patch goes first, since that is the paid work. Only naming an artifact outside changes the outcome. */
  deliver(made: AttemptReport, signal: AbortSignal): Promise<AttemptReport> {
    const { attempt, executor, conversation, checkout, task } = this;
    const { host, hub } = this.resources;
    const { logbook, assignment } = attempt;
    return logbook.phase('deliver', async () => {
      const artifacts = new Artifacts(
        (name, source) => hub.uploadArtifact(assignment, name, source, signal),
        logbook,
        signal,
      );
      const snap = (of: Checkout) => () => Snapshot.take(this.gitAccess(signal), host, executor.folder, of);
      const patch =
        checkout && (await savePatch(logbook, artifacts, snap(checkout), executor.folder.file(PATCH_ARTIFACT)));
      await saveRecords(artifacts, conversation?.invocations ?? [], this.structured);
      const outside =
        conversation && task.artifacts?.length
          ? await artifacts.collect(conversation.folder, task.artifacts, checkout && PATCH_ARTIFACT)
          : [];
      const report = outside.length > 0 && hasSucceeded(made) ? failedForLinks(made, outside) : made;
      const pushes = task.workspace?.push && hasSucceeded(report);
      const branch = pushes && patch?.snapshot ? await push(attempt, patch.snapshot) : undefined;
      await this.leaveFolder(patch?.isSafe ? undefined : checkout);
      return checkout ? { ...report, result: { ...report.result, base_commit: checkout.baseCommit, branch } } : report;
    });
  }

  private async acquireServices(): Promise<void> {
    for (const service of this.configured.settings.services.flatMap(
      (name) => this.resources.services.get(name) ?? [],
    )) {
      await service.acquire(this.attempt.signal);
      this.acquired.push(service);
    }
  }

  private async checkOut(
    workspace: NonNullable<TaskSpec['workspace']>,
    previous: AttemptContext['previous'] | undefined,
  ): Promise<WorkingFolder> {
    const { attempt } = this;
    const { host, hub } = this.resources;
    const { folder } = this.executor;
    const git = this.gitAccess(attempt.signal);
    await removeOldCheckouts(host.dataDir, host.clock.now());
    const branch = `muster/${attempt.assignment.task_id}`;
    const request = { workspace, folder: folder.checkout, branch, earlierBase: previous?.base_commit };
    const checkout = await checkOut(git, host, attempt.logbook, request);
    const patching = { hub, file: folder.file('previous.patch'), apply: applyPatch.bind(null, git, checkout) };
    const hasEarlierChanges = previous ? await applyEarlierChanges(attempt, previous, patching) : false;
    // Set last: the patch of a checkout that lacks the earlier changes would take their place.
    this.checkout = checkout;
    return { path: checkout.folder, kind: 'checkout', hasEarlierChanges };
  }

  private chooseFolder(): WorkingFolder {
    const { host } = this.resources;
    const path = sharedFolder(this.task, this.configured, host.startFolder);
    if (path !== undefined) {
      requireFolder(path, host);
      return { path, kind: 'shared' };
    }
    const message = 'The agent ran in an empty folder, which is not kept. Give the task a workspace.';
    this.attempt.logbook.warn('empty_folder', message);
    return { path: this.executor.folder.folder('empty'), kind: 'empty' };
  }

  private async iterate(conversation: Conversation, opening: Prompts): Promise<AttemptReport> {
    const { attempt, executor, structured, task } = this;
    const { logbook } = attempt;
    const { settings, runner } = this.configured;
    const checks = [...settings.verify, ...(task.verify ?? [])];
    const ask = (turn: Turn): Promise<RunResult> => structured?.ask(conversation, turn) ?? conversation.ask(turn);
    const steps: IterationSteps = { ask };
    // A phase costs a message, so a function's run is one only where there are others to tell it from.
    if (!runner.abilities.isInProcess || logbook.hasPhases || checks.length > 0 || this.hasDelivery) {
      steps.ask = (turn) => logbook.phase('run', () => ask(turn), turn.iteration);
    }
    if (checks.length > 0) {
      steps.verify = (iteration) => {
        const place = { folder: conversation.folder, task: conversation.taskFor(iteration) };
        return logbook.phase('verify', () => runChecks(attempt, executor, checks, place), iteration);
      };
    }
    const iterations = new Iterations(attempt, conversation, steps);
    const most = runner.abilities.takesPrompts ? (task.max_iterations ?? DEFAULT_ITERATIONS) : 1;
    const { outcome, failure } = await iterations.run(opening, most).catch(failedReport);
    return { outcome, failure, result: iterations.result(), usage: conversation.budget.usage };
  }

  /** A checkout whose patch the hub lacks is the only copy of the work. */
  private async leaveFolder(unsaved: Checkout | undefined): Promise<void> {
    if (!unsaved || !(await this.executor.folder.keep())) return this.executor.removeFolder();
    const where = `${unsaved.folder} on ${this.resources.host.name}`;
    const message = `The patch did not reach the hub, so the checkout stays for 7 days in ${where}.`;
    this.attempt.logbook.warn('checkout_kept', message);
  }

  private gitAccess(signal: AbortSignal): GitAccess {
    const { executor: processes, attempt, configured, resources } = this;
    const env = gitEnvironment(configured.settings);
    return { processes, env, masker: attempt.logbook.masker, sidecar: resources.host.name, signal };
  }
}
