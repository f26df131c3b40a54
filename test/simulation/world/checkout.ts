// What stands in for an attempt's folder and its git: the start is fetched, and the work changes and is saved.
import { stagingKey } from '../../../hub/src/store/outputs/checkpoints.js';
import type { CheckpointPart } from '../../../shared/src/checkpoint.js';
import { sleep } from '../../../shared/src/clock.js';
import type { AttemptContext } from '../../../shared/src/messages.js';
import type { AttemptReport } from '../../../shared/src/result.js';
import { fillUsage } from '../../../shared/src/usage.js';
import type { Assignment, Attempt, Pipeline } from '../../../sidecar/src/attempt/attempt.js';
import { BASE, hashOf, manifestOf, type Parts } from '../../store/manifest.js';
import { attemptName, type Execution } from '../oracle/facts.js';
import type { Oracle } from '../oracle/oracle.js';
import type { Fetched } from '../oracle/starts.js';
import type { Conduct } from '../scenario.js';
import type { Served } from './hub-host.js';
import type { Requests } from './requests.js';
import type { Talk } from './talk.js';
import type { Life } from './timeline.js';

const CHECKPOINT_EVERY_MS = 3_000;
/** A part that arrives after it was given up takes the place of a newer one, whose manifest is then refused. */
const SAVE_TRIES = 3;
const RESTARTED: AttemptReport = { outcome: 'failed', failure: { code: 'agent_lost', message: 'it restarted' } };

async function* bytesOf(content: string): AsyncGenerator<Buffer> {
  yield Buffer.from(content);
}

export class Checkout {
  private edits = 0;
  private sequence = 0;
  private held: Parts = {};
  private ending?: AttemptReport;

  /** It is in `onDisk` while a restarted sidecar would deliver it. */
  constructor(
    private readonly oracle: Oracle,
    readonly assignment: Assignment,
    private readonly execution: Execution,
    private readonly conduct: Conduct,
    private readonly talk: Talk,
    private readonly onDisk: Set<Checkout>,
  ) {}

  around(inner: Pipeline, attempt: Attempt, life: Life, requests: Requests): Pipeline {
    const ended = new AbortController();
    const working = AbortSignal.any([attempt.signal, ended.signal]);
    const work = async (): Promise<void> => {
      // The run does not wait for this, so that its times stay those of the scenario.
      const fetched: (Fetched & { context?: AttemptContext }) | undefined = this.assignment.has_context
        ? await requests.ask(working, (hub) => this.fetchStart(hub))
        : {};
      if (!fetched) return;
      this.oracle.startFetched(this.execution, fetched);
      await this.talk.begin(fetched.context, this.remembered(fetched.context));
      for (await sleep(life, CHECKPOINT_EVERY_MS, working); !working.aborted; ) {
        this.edit();
        if (this.assignment.checkpoints) await this.save(requests, working);
        await sleep(life, CHECKPOINT_EVERY_MS, working);
      }
    };
    return {
      logLevel: 'debug',
      hasDelivery: true,
      run: () => {
        if (!this.execution.isOld) this.onDisk.add(this);
        this.edit();
        void work();
        return inner.run();
      },
      deliver: async (report, signal) => {
        ended.abort();
        this.edit();
        this.ending = report;
        if (this.execution.isOld) this.execution.isUndelivered = true;
        return this.deliver(await inner.deliver(report, signal), requests, signal);
      },
      cleanUp: this.execution.isOld ? undefined : () => this.cleanUp(),
    };
  }

  resumed(requests: Requests): Pipeline {
    this.held = {};
    return {
      logLevel: 'debug',
      hasDelivery: true,
      run: async () => structuredClone(this.ending ?? RESTARTED),
      deliver: (report, signal) => this.deliver(report, requests, signal),
      cleanUp: () => this.cleanUp(),
    };
  }

  private get parts(): Parts {
    const { task, generation, runner } = this.execution;
    const name = attemptName(task, generation);
    return {
      patch: `patch ${this.edits} of ${name}`,
      ...(this.conduct.commits && { bundle: `commits of ${name}` }),
      ...(runner !== 'shell' && { session: `session ${this.edits >> 1} of ${name}` }),
    };
  }

  /** What the attempt that it carries on had taken in when it made that very checkpoint. */
  private remembered(context: AttemptContext | undefined): number[] | undefined {
    const [source] = context?.previous?.kind === 'interrupted' ? (context.sources ?? []) : [];
    if (!source?.checkpoint) return undefined;
    const earlier = this.oracle.executions.get(attemptName(this.execution.task, source.generation));
    return earlier?.savedConversations?.[source.checkpoint.sequence];
  }

  private edit(): void {
    this.edits++;
    this.execution.patch = hashOf(this.parts.patch as string);
  }

  private async cleanUp(): Promise<void> {
    this.onDisk.delete(this);
    this.execution.isCleanedUp = true;
  }

  private async fetchStart({ store, records }: Served): Promise<Fetched & { context: AttemptContext }> {
    const attempt = await store.tasks.attempt(this.assignment);
    const task = this.oracle.rows.tasks.get(this.execution.task);
    const isRevivable = task?.revivable && task.generation === attempt.generation;
    const standing = attempt.outcome === undefined ? 'open' : isRevivable ? 'revivable' : 'over';
    const context = await records.contexts.get(attempt);
    const { sources = [], onto_ref } = context;
    const hashAt = async (index: number, part: CheckpointPart) =>
      (await records.contexts.part(attempt, index, part))?.sha256;
    const patches = await Promise.all(sources.map((_, index) => hashAt(index, 'patch')));
    const sessions = await Promise.all(sources.map((_, index) => hashAt(index, 'session')));
    return { context, patches, sessions, ontoRef: onto_ref, standing };
  }

  private async deliver(made: AttemptReport, requests: Requests, signal: AbortSignal): Promise<AttemptReport> {
    const report = made.result ? { ...made, result: { ...made.result, base_commit: BASE } } : made;
    if (!this.assignment.checkpoints) {
      await this.upload(requests, signal, 'patch', this.parts.patch as string);
      return report;
    }
    for (let tries = 0; tries < SAVE_TRIES; tries++) if (await this.save(requests, signal)) return report;
    if (report.outcome !== 'completed') return report;
    this.execution.isUndelivered = true;
    return { ...report, outcome: 'partial_pass' };
  }

  private upload(requests: Requests, signal: AbortSignal, part: CheckpointPart, content: string): Promise<unknown> {
    const { generation, checkpoints } = this.assignment;
    const attempt = { taskSeq: this.oracle.rows.tasks.get(this.execution.task)?.seq as number, generation };
    const key = checkpoints ? stagingKey(attempt, part) : { ...attempt, name: 'changes.patch' };
    return requests.ask(signal, ({ records }) => records.artifacts.save(key, 0, bytesOf(content)));
  }

  /** Uploads the parts that have changed, and then their manifest. */
  private async save(requests: Requests, signal: AbortSignal): Promise<boolean> {
    const { parts, held } = this;
    const manifest = {
      ...manifestOf(++this.sequence, parts),
      usage: fillUsage({ output_tokens: 10 }),
      heard: this.talk.heard,
    };
    this.execution.savedConversations = {
      ...this.execution.savedConversations,
      [this.sequence]: this.talk.heard ? this.execution.conversation?.slice() : [],
    };
    this.held = {};
    for (const [part, content] of Object.entries(parts) as [CheckpointPart, string][]) {
      if (held[part] !== content) await this.upload(requests, signal, part, content);
    }
    const saved = await requests.ask(signal, ({ store }) => store.tasks.saveCheckpoint(this.assignment, manifest));
    if (!saved) return false;
    this.oracle.checkpointAcknowledged(this.execution, manifest.sequence, saved.late);
    if (this.sequence === manifest.sequence) this.held = parts;
    return true;
  }
}
