// Every attempt takes the steps of `run` and then those of `deliver`, whatever its runner.
// A step that a task does not ask for does nothing.

import { basename } from 'node:path';
import type { AttemptContext } from '../../../shared/src/messages.js';
import type { AttemptReport } from '../../../shared/src/result.js';
import type { TaskSpec } from '../../../shared/src/task-spec.js';
import type { Attempt, Pipeline } from '../attempt/attempt.js';
import { failedReport } from '../attempt/attempt-failure.js';
import { dataWarning } from '../attempt/data-limits.js';
import { Executor } from '../execution/executor.js';
import type { ConfiguredRunner, RunResult } from '../runners/runner.js';
import type { AttemptSandbox } from '../sandbox/attempt-sandbox.js';
import type { Service } from '../services/service.js';
import { admit } from './admission.js';
import { recordsOf } from './artifact-steps.js';
import { checkOut } from './check-out.js';
import { verifierFor, verifyFirst } from './checking.js';
import { Conversation, type Turn } from './conversation.js';
import { Delivery } from './delivery.js';
import { type Ending, type IterationSteps, Iterations } from './iterations.js';
import { openingPrompts, type Prompts } from './prompts.js';
import { admitPush } from './push-steps.js';
import type { Resources } from './resources.js';
import { runSetup, setupSteps } from './setup.js';
import { StructuredOutput } from './structured-output.js';
import type { Verifier } from './verifier.js';
import { requireFolder, requireShared, sharedFolder, type WorkingFolder } from './working-folder.js';

const DEFAULT_ITERATIONS = 3;

/** Whether the attempt that it carries on from was paused for a cap, or escalated, after a round of checks. */
function stoppedOnChecks(context: AttemptContext | undefined): boolean {
  const reason = context?.previous?.reason;
  return reason === 'budget' || reason === 'escalated';
}

export class AttemptPipeline implements Pipeline {
  private readonly task: TaskSpec;
  private readonly configured: ConfiguredRunner;
  private readonly executor: Executor;
  /** Absent for a task that can leave nothing but its result. */
  private readonly delivery?: Delivery;
  private readonly structured?: StructuredOutput;
  private readonly services: Service[] = [];
  private opened?: AttemptSandbox;
  /** There once the attempt has a working folder. */
  private conversation?: Conversation;

  /** Throws if this sidecar does not take the task. */
  constructor(
    private readonly attempt: Attempt,
    private readonly resources: Resources,
  ) {
    this.task = attempt.assignment.task;
    this.configured = admit(attempt.assignment, resources, resources.host);
    admitPush(attempt.assignment, resources);
    const { workspace, artifacts, output_schema } = this.task;
    const { runner, env, sandbox } = this.configured;
    this.executor = new Executor(resources.host, attempt, env, sandbox);
    if (workspace || artifacts?.length || output_schema || runner.abilities.editsFolder) {
      this.delivery = new Delivery(attempt, resources, this.executor);
    }
    this.structured = output_schema && new StructuredOutput(attempt, output_schema, runner.abilities.takesPrompts);
  }

  async run(): Promise<AttemptReport> {
    try {
      await this.startServices();
      await this.structured?.checkSchema();
      const context = await this.fetchContext();
      await this.openSandbox();
      const folder = await this.prepareFolder(context);
      const conversation = this.openConversation(folder, context);
      await conversation.mailbox.fetch();
      await this.restoreSession(conversation, context);
      await this.setUp(conversation, folder);
      const prompts = this.openingPrompts(conversation, context, folder);
      return await this.runAndCheck(conversation, prompts, context, folder);
    } finally {
      this.opened?.close();
      for (const service of this.services) service.release();
      if (this.delivery) await this.delivery.checkpoints?.stop();
      if (!this.hasDelivery) await this.executor.removeFolder();
    }
  }

  async deliver(made: AttemptReport, signal: AbortSignal): Promise<AttemptReport> {
    const { conversation, delivery } = this;
    if (!conversation || !delivery) return made;
    return delivery.finish(made, conversation.folder, recordsOf(conversation.invocations, this.structured), signal);
  }

  async cleanUp(): Promise<void> {
    await this.delivery?.cleanUp();
  }

  get hasDelivery(): boolean {
    const { conversation, task, structured } = this;
    if (!conversation) return false;
    return Boolean(this.savesAsItGoes || task.artifacts?.length || structured?.unknown);
  }

  get logLevel(): Pipeline['logLevel'] {
    return this.configured.runner.abilities.isInProcess ? 'debug' : 'info';
  }

  /** It has a checkout, or a coding agent's session. */
  private get savesAsItGoes(): boolean {
    return this.task.workspace !== undefined || this.configured.runner.abilities.editsFolder;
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

  private openSandbox(): Promise<void> | undefined {
    const { logbook } = this.attempt;
    const { runner } = this.configured;
    this.opened = this.executor.sandbox;
    return this.opened?.open({
      provider: runner.provider?.bind(runner),
      say: (line) => logbook.say(line),
      warn: (code, message) => logbook.warn(code, message),
    });
  }

  private prepareFolder(context: AttemptContext | undefined): Promise<WorkingFolder> | WorkingFolder {
    const { attempt, delivery, resources } = this;
    const { logbook } = attempt;
    const { workspace } = this.task;
    if (workspace && delivery) {
      const { takesPrompts } = this.configured.runner.abilities;
      const request = {
        workspace,
        context,
        takesPrompts,
        hasCachedSetup: setupSteps(this.configured, this.task).some(({ cache }) => cache),
        folder: this.executor.folder,
        access: delivery.gitAccess(attempt.signal),
      };
      return logbook.phase('checkout', async () => {
        const [checkout, folder] = await checkOut(attempt, resources, request);
        delivery.adopt(checkout, context?.story);
        await delivery.lendIdentity();
        return folder;
      });
    }
    const { host } = resources;
    const path = sharedFolder(this.task, this.configured, host.startFolder);
    const { sandbox } = this.executor;
    if (path !== undefined && sandbox) return { path: requireShared(path, sandbox, host.name), kind: 'shared' };
    if (path !== undefined) {
      requireFolder(path, host);
      return { path, kind: 'shared' };
    }
    if (this.configured.runner.abilities.editsFolder)
      logbook.warn('empty_folder', 'The agent ran in an empty folder, which is not kept. Give the task a workspace.');
    const { folder } = this.executor;
    return { path: folder.folder(sandbox ? basename(folder.checkout) : 'empty'), kind: 'empty' };
  }

  private openConversation({ path }: WorkingFolder, context: AttemptContext | undefined): Conversation {
    const { attempt, executor, configured, resources } = this;
    this.conversation = new Conversation(attempt, executor, configured, resources, path, context, this.delivery);
    return this.conversation;
  }

  private restoreSession(conversation: Conversation, context: AttemptContext | undefined): Promise<void> | undefined {
    const session = context?.previous && context.sources?.[0]?.checkpoint?.session;
    if (!session) return undefined;
    // Only now, since a signal is made on first use, and is dear.
    const { assignment, signal } = this.attempt;
    return conversation.restoreSession(session, (file) =>
      this.resources.hub.downloadPart(assignment, 0, 'session', file, signal),
    );
  }

  private setUp(conversation: Conversation, { origin }: WorkingFolder): Promise<void> | undefined {
    const { attempt, executor, configured, resources } = this;
    if (setupSteps(configured, this.task).length === 0) return undefined;
    const place = { folder: conversation.folder, task: conversation.taskFor(1) };
    return attempt.logbook.phase('setup', async () => {
      const step = (): Promise<void> => runSetup({ attempt, executor, configured, resources }, place, origin);
      await (this.delivery?.aroundTools('setup', step) ?? step());
      // Setup may have given the machine's user an identity.
      await this.delivery?.lendIdentity();
    });
  }

  private openingPrompts(
    { mailbox }: Conversation,
    context: AttemptContext | undefined,
    folder: WorkingFolder,
  ): Prompts {
    const { task, configured, executor } = this;
    const resultFile = (): string => executor.inside(executor.resultFile);
    const awaitsAnswer = mailbox.unheard.some(({ kind }) => kind !== 'steer');
    const dialogue = { mayAsk: mailbox.mayAsk, awaitsAnswer, hasHeard: mailbox.heard !== undefined, resultFile };
    const inside = { ...folder, path: executor.inside(folder.path) };
    return openingPrompts(task, configured.runner.abilities, context, inside, dialogue);
  }

  private async runAndCheck(
    conversation: Conversation,
    opening: Prompts,
    context: AttemptContext | undefined,
    { hasConflicts }: WorkingFolder,
  ): Promise<AttemptReport> {
    const { attempt, executor, delivery, task } = this;
    const { settings, runner } = this.configured;
    const around = { attempt, executor, conversation, delivery };
    const verifier = verifierFor(around, [...settings.verify, ...(task.verify ?? [])]);
    const iterations = new Iterations(attempt, conversation, this.stepsOf(conversation, verifier), verifier);
    const { takesPrompts } = runner.abilities;
    const { mailbox } = conversation;
    // A command that ran again would make its change a second time.
    const runsOfCommand = task.catch_up ? 0 : 1;
    const most = takesPrompts ? (task.max_iterations ?? DEFAULT_ITERATIONS) : runsOfCommand;
    const checksFirst = task.catch_up && !((hasConflicts || mailbox.hasNews) && takesPrompts);
    let ending: Ending;
    try {
      if (task.verify_first) await verifyFirst(around, verifier, context);
      await delivery?.workspace?.guards.beforeRunner();
      if (this.savesAsItGoes) delivery?.begin(conversation.folder);
      if (checksFirst) ending = await iterations.catchUp(opening, most);
      else if (stoppedOnChecks(context)) ending = await iterations.carryOn(opening, most);
      else ending = await iterations.run(opening, most);
    } catch (error) {
      ending = failedReport(error);
    }
    await delivery?.workspace?.doubts.onEditedFiles(
      [...conversation.editedFiles].map((file) => executor.outside(file)),
    );
    if (conversation.last?.dataPast) {
      const { code, message } = dataWarning(conversation.last.dataPast);
      attempt.logbook.warn(code, message);
    }
    mailbox.warnOfUnanswered();
    const { outcome, failure, question, paused } = ending;
    return {
      outcome,
      failure,
      question,
      paused,
      heard: mailbox.heard,
      result: iterations.result(),
      usage: conversation.budget.usage,
    };
  }

  private stepsOf(conversation: Conversation, verifier: Verifier | undefined): IterationSteps {
    const { attempt, structured } = this;
    const { logbook } = attempt;
    const ask = (turn: Turn): Promise<RunResult> => structured?.ask(conversation, turn) ?? conversation.ask(turn);
    // A phase costs a message, so a function's run is one only where there are others to tell it from.
    const isPhase = !this.configured.runner.abilities.isInProcess || logbook.hasPhases || verifier || this.hasDelivery;
    return {
      ask: isPhase ? (turn) => logbook.phase('run', () => ask(turn), turn.iteration) : ask,
      verify: async (iteration) => {
        if (!verifier) return [];
        if (this.savesAsItGoes) await this.delivery?.checkpoints?.afterIteration();
        return logbook.phase('verify', () => verifier.runRound(iteration), iteration);
      },
    };
  }
}
