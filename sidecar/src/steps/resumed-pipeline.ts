import type { AttemptReport } from '../../../shared/src/result.js';
import type { Attempt, Pipeline } from '../attempt/attempt.js';
import { cleanEnvironment } from '../execution/environment.js';
import { Executor } from '../execution/executor.js';
import { Sandbox } from '../sandbox/sandbox.js';
import { Delivery } from './delivery.js';
import type { Resources } from './resources.js';
import type { SavedAttempt } from './saved-attempt.js';

/** The runner, or its sandbox, may have left the settings. */
function sandboxOf({ assignment }: Attempt, { runners, host }: Resources): Sandbox {
  const plain = { settings: { networkSetting: '' }, env: cleanEnvironment(), ownEnv: {}, programs: [], services: [] };
  return runners.get(assignment.runner)?.sandbox ?? new Sandbox(host, plain);
}

/** An attempt that the sidecar held when it last stopped. Nothing runs again; what it left is delivered. */
export class ResumedPipeline implements Pipeline {
  readonly logLevel = 'info';
  readonly hasDelivery = true;
  readonly earlierMs: number;
  private readonly delivery: Delivery;

  constructor(
    attempt: Attempt,
    private readonly resources: Resources,
    private readonly saved: SavedAttempt,
  ) {
    this.earlierMs = saved.ranMs;
    const sandbox = saved.isSandboxed ? sandboxOf(attempt, resources) : undefined;
    this.delivery = new Delivery(attempt, resources, new Executor(resources.host, attempt, {}, sandbox), saved);
  }

  async run(): Promise<AttemptReport> {
    const message = `The sidecar ${this.resources.host.name} restarted during this attempt. Its own log says why it stopped`;
    return this.saved.ending?.report ?? { outcome: 'failed', failure: { code: 'agent_lost', message } };
  }

  deliver(report: AttemptReport, signal: AbortSignal): Promise<AttemptReport> {
    const { folder = '', ending } = this.saved;
    return this.delivery.finish(report, folder, ending?.records, signal);
  }

  cleanUp(): Promise<void> {
    return this.delivery.cleanUp();
  }
}
