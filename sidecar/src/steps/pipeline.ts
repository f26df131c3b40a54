// Every attempt takes the steps of `run` and then those of `deliver`, whatever its runner.
// A step that a task does not ask for does nothing.
import type { AttemptContext } from '../../../shared/src/messages.js';
import type { AttemptReport } from '../../../shared/src/result.js';
import type { TaskSpec } from '../../../shared/src/task-spec.js';
import type { Attempt, Pipeline } from '../attempt/attempt.js';
import { failedReport } from '../attempt/attempt-failure.js';
import { Executor } from '../execution/executor.js';
import type { Host } from '../execution/host.js';
import type { HubApi } from '../link/hub-api.js';
import type { ConfiguredRunner, RunResult } from '../runners/runner.js';
import type { Service } from '../services/service.js';
import { Artifacts } from '../workspace/artifacts.js';
import { gitEnvironment } from '../workspace/git.js';
import { admit, type Offering } from './admission.js';
import { saveRecords, saveTaskArtifacts } from './artifact-steps.js';
import { runChecks, runSetup } from './commands.js';
import { Conversation, type Turn } from './conversation.js';
import { type IterationSteps, Iterations } from './iterations.js';
import { openingPrompts, type Prompts } from './prompts.js';
import { StructuredOutput } from './structured-output.js';
import { requireFolder, sharedFolder, type WorkingFolder } from './working-folder.js';
import { WorkspaceSteps } from './workspace-steps.js';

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
  private readonly workspace?: WorkspaceSteps;
  private readonly structured?: StructuredOutput;
  private readonly services: Service[] = [];
  /** There once the attempt has a working folder. */
  private conversation?: Conversation;

  /** Throws if this sidecar does not take the task. */
  constructor(
    private readonly attempt: Attempt,
    private readonly resources: Resources,
  ) {
    this.task = attempt.assignment.task;
    this.configured = admit(attempt.assignment, resources, resources.host);
    const { workspace, output_schema } = this.task;
    const { settings, runner, env } = this.configured;
    this.executor = new Executor(resources.host, attempt, env);
    this.workspace =
      workspace && new WorkspaceSteps(workspace, attempt, this.executor, resources, gitEnvironment(settings));
    this.structured = output_schema && new StructuredOutput(attempt, output_schema, runner.abilities.takesPrompts);
  }

  async run(): Promise<AttemptReport> {
    try {
      await this.startServices();
      await this.structured?.checkSchema();
      const context = await this.fetchContext();
      const folder = await this.prepareFolder(context);
      const conversation = this.openConversation(folder, context);
      await this.setUp(conversation);
      const prompts = openingPrompts(this.task, this.configured.runner.abilities, context, folder);
      return await this.runAndCheck(conversation, prompts);
    } finally {
      for (const service of this.services) service.release();
      if (!this.hasDelivery) await this.executor.removeFolder();
    }
  }

  /** The patch goes first, since that is the paid work. */
  async deliver(made: AttemptReport, signal: AbortSignal): Promise<AttemptReport> {
    const { conversation, workspace } = this;
    if (!conversation) return made;
    return this.attempt.logbook.phase('deliver', async () => {
      const artifacts = this.openArtifacts(signal);
      await workspace?.savePatch(artifacts, signal);
      await saveRecords(artifacts, conversation.invocations, this.structured);
      const judged = await saveTaskArtifacts(artifacts, this.task, conversation.folder, made);
      const report = (await workspace?.publish(judged)) ?? judged;
      if (!(await workspace?.keepIfUnsaved())) await this.executor.removeFolder();
      return report;
    });
  }

  get hasDelivery(): boolean {
    const { conversation, workspace, task, structured } = this;
    if (!conversation) return false;
    return Boolean(workspace || task.artifacts?.length || conversation.invocations.length || structured?.unknown);
  }

  get logLevel(): Pipeline['logLevel'] {
    return this.configured.runner.abilities.isInProcess ? 'debug' : 'info';
  }

  private startServices(): Promise<void> | undefined {
    const { services: names } = this.configured.settings;
    if (names.length === 0) return undefined;
    return this.attempt.logbook.phase('services', async () => {
      for (const service of names.flatMap((name) => this.resources.services.get(name) ?? [])) {
        await service.acquire(this.attempt.signal);
        this.services.push(service);
      }
    });
  }

  private fetchContext(): Promise<AttemptContext> | undefined {
    const { assignment } = this.attempt;
    return assignment.has_context ? this.resources.hub.context(assignment, this.attempt.signal) : undefined;
  }

  private prepareFolder(context: AttemptContext | undefined): Promise<WorkingFolder> | WorkingFolder {
    const { workspace } = this;
    const { logbook } = this.attempt;
    if (workspace) return logbook.phase('checkout', () => workspace.checkOut(context?.previous));
    const { host } = this.resources;
    const path = sharedFolder(this.task, this.configured, host.startFolder);
    if (path !== undefined) {
      requireFolder(path, host);
      return { path, kind: 'shared' };
    }
    logbook.warn('empty_folder', 'The agent ran in an empty folder, which is not kept. Give the task a workspace.');
    return { path: this.executor.folder.folder('empty'), kind: 'empty' };
  }

  private openConversation({ path }: WorkingFolder, context: AttemptContext | undefined): Conversation {
    const { attempt, executor, configured, resources } = this;
    this.conversation = new Conversation(attempt, executor, configured, resources.host.clock, path, context);
    return this.conversation;
  }

  /** The runner's `setup`, then the task's. */
  private setUp(conversation: Conversation): Promise<void> | undefined {
    const { attempt, executor } = this;
    const commands = [...this.configured.settings.setup, ...(this.task.setup ?? [])];
    if (commands.length === 0) return undefined;
    const place = { folder: conversation.folder, task: conversation.taskFor(1) };
    return attempt.logbook.phase('setup', () => runSetup(attempt, executor, commands, place));
  }

  private async runAndCheck(conversation: Conversation, opening: Prompts): Promise<AttemptReport> {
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

  private openArtifacts(signal: AbortSignal): Artifacts {
    const { assignment, logbook } = this.attempt;
    const { hub } = this.resources;
    return new Artifacts((name, source) => hub.uploadArtifact(assignment, name, source, signal), logbook, signal);
  }
}
