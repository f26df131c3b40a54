import { messageOf } from '../../../shared/src/problem.js';
import type { AttemptReport } from '../../../shared/src/result.js';
import { DEFAULT_RUNNER } from '../../../shared/src/statuses.js';
import { needsCommands } from '../../../shared/src/task-rules.js';
import { AttemptFailure, failedReport } from '../attempt/attempt-failure.js';
import { undelivered } from '../attempt/report-warnings.js';
import type { AttemptScope, CreateWork, Work } from '../attempt/work.js';
import { Job, type JobHost } from '../execution/job.js';
import { reportOf } from '../runners/run-report.js';
import type { ConfiguredRunner } from '../runners/runner.js';
import type { Service } from '../services/service.js';

export interface Offering {
  runners: ReadonlyMap<string, ConfiguredRunner>;
  services: ReadonlyMap<string, Service>;
  allowCommands: boolean;
}

/** Whether there is more to the job than one run of its runner. */
function hasSteps({ task, settings, scope }: Job): boolean {
  return Boolean(
    settings.preset ||
      settings.setup.length + settings.verify.length > 0 ||
      scope.assignment.has_context ||
      task.workspace ||
      task.setup?.length ||
      task.verify?.length ||
      task.artifacts?.length ||
      task.output_schema ||
      task.max_cost_usd,
  );
}

/** Services, then the job's steps, and last the removal of its files. */
class JobWork implements Work {
  deliver?: Work['deliver'];
  private acquired?: Service[];

  constructor(
    private readonly job: Job,
    private readonly services: Offering['services'],
  ) {}

  async run(): Promise<AttemptReport> {
    const { job } = this;
    this.note('attempt started');
    let report: AttemptReport;
    try {
      if (job.settings.services.length > 0) await job.phase('services', () => this.acquireServices());
      report = hasSteps(job) ? await this.runSteps() : await this.runOnce();
    } catch (error) {
      report = failedReport(error);
    }
    if (this.acquired) for (const service of this.acquired) service.release();
    report = job.seal(report);
    if (!this.deliver) await job.removeFiles();
    this.note('attempt ended', job.scope.stopping ? 'stopped' : report.outcome, report.failure?.code);
    return report;
  }

  private note(message: string, outcome?: string, failure?: string): void {
    const { task_id, generation, settings, host } = this.job;
    // Functions may run thousands of times a second.
    host.logger[settings.run ? 'debug' : 'info'](
      { task_id, generation, runner: settings.name, outcome, failure },
      message,
    );
  }

  private async acquireServices(): Promise<void> {
    this.acquired = [];
    for (const service of this.job.settings.services.flatMap((name) => this.services.get(name) ?? [])) {
      await service.acquire(this.job.signal);
      this.acquired.push(service);
    }
  }

  private async runOnce(): Promise<AttemptReport> {
    const { job } = this;
    const request = { prompt: job.task.prompt ?? '', folder: job.chooseFolder(), iteration: 1 };
    if (job.settings.run) return reportOf(await job.runner.run(job, request));
    return reportOf(await job.phase('run', () => job.runner.run(job, request), 1));
  }

  private async runSteps(): Promise<AttemptReport> {
    const { job } = this;
    // Loaded on demand: the smaller this process is, the faster it starts others.
    const steps = (await import('./pipeline.js')).stepsOf(job);
    this.deliver = async (report, signal) => {
      const delivered = await job
        .phase('deliver', () => steps.deliver(report, signal))
        .catch((error) => undelivered(report, messageOf(error)));
      await job.removeFiles();
      return job.seal(delivered);
    };
    return steps.run();
  }
}

function missingRunner(name: string, agent: string): AttemptFailure {
  if (name !== DEFAULT_RUNNER) {
    return new AttemptFailure('wake_failed', `${agent} has no runner "${name}". Add it under "runners" there.`);
  }
  return new AttemptFailure(
    'no_wake_command',
    `The task names no runner, and ${agent} has no wake_command. Set "wake_command" there, or give the task a "runner" or a "command".`,
  );
}

export function workFactory(host: JobHost, { runners, services, allowCommands }: Offering): CreateWork {
  return (scope: AttemptScope): Work => {
    const { runner: name, task } = scope.assignment;
    if (!allowCommands && needsCommands(task)) {
      throw new AttemptFailure(
        'invalid_task',
        `The task could run any command, and ${host.agent} does not allow that. Set "allow_commands: true" there.`,
      );
    }
    const runner = runners.get(name);
    if (!runner) throw missingRunner(name, host.agent);
    return new JobWork(new Job(host, scope, runner), services);
  };
}
