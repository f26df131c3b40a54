import type { AttemptReport } from '../../../shared/src/result.js';
import type { Attempt, Pipeline } from '../attempt/attempt.js';
import { Executor } from '../execution/executor.js';
import { Delivery } from './delivery.js';
import type { Resources } from './resources.js';
import type { SavedAttempt } from './saved-attempt.js';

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
    this.delivery = new Delivery(attempt, resources, new Executor(resources.host, attempt, {}), saved);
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
