import { once } from 'node:events';
import { join } from 'node:path';
import { sleep } from '../../../shared/src/clock.js';
import { formatDuration } from '../../../shared/src/duration.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import { startFault } from '../job/exit-failure.js';
import type { JobHost } from '../job/job.js';
import { textStream } from '../output/text-stream.js';
import type { ProcessEnd, RunningProcess } from '../process/types.js';
import type { ServiceSettings } from '../settings/runner-settings.js';
import { isReady } from './readiness.js';
import { ServiceLog } from './service-log.js';

export type ServiceHost = Pick<JobHost, 'processes' | 'clock' | 'secrets' | 'logger' | 'dataDir' | 'startFolder'>;

interface Instance {
  process: RunningProcess;
  log: ServiceLog;
  end?: ProcessEnd;
  closed: Promise<void>;
}

interface Start {
  done: Promise<void>;
  waiters: number;
  cancel: AbortController;
}

const READY_POLL_MS = 100;

function endOf({ startError, signal, code }: ProcessEnd): string {
  if (startError) return startFault(startError);
  return `${signal ? `was killed by ${signal}` : `exited with code ${code}`} before it was ready`;
}

/** A server that runners need. It is started on demand, and lives until the supervisor closes. */
export class Service {
  private instance?: Instance;
  private start?: Start;

  constructor(
    private readonly settings: ServiceSettings,
    private readonly env: Record<string, string>,
    private readonly host: ServiceHost,
  ) {}

  /** Resolves once it answers, or `signal` aborts. Attempts share a start, which ends when the last one gives up. */
  async ensure(signal: AbortSignal): Promise<void> {
    while (this.start?.cancel.signal.aborted) await this.start.done.catch(() => {});
    if (signal.aborted) return;
    this.start ??= this.begin();
    const { start } = this;
    const left = new AbortController();
    start.waiters++;
    try {
      await Promise.race([start.done, once(signal, 'abort', { signal: left.signal })]);
    } finally {
      left.abort();
      if (--start.waiters === 0 && signal.aborted) {
        start.cancel.abort();
        await start.done.catch(() => {});
      }
    }
  }

  private begin(): Start {
    const cancel = new AbortController();
    const done = this.bringUp(cancel.signal).finally(() => {
      this.start = undefined;
    });
    return { done, waiters: 0, cancel };
  }

  private async bringUp(cancelled: AbortSignal): Promise<void> {
    const { name, ready, ready_timeout } = this.settings;
    const { clock, logger } = this.host;
    if ((await isReady(ready)) || cancelled.aborted) return;
    // One of ours that is alive may only be busy, so it gets the same time to answer as a new one.
    const isNew = !this.instance || this.instance.end !== undefined;
    const instance = isNew || !this.instance ? this.launch() : this.instance;
    const deadline = clock.monotonic() + ready_timeout;
    while (!instance.end && !cancelled.aborted && clock.monotonic() < deadline) {
      await sleep(clock, READY_POLL_MS, cancelled);
      if (await isReady(ready)) return logger.info({ service: name }, 'service ready');
    }
    if (cancelled.aborted && !isNew) return;
    const fault = instance.end
      ? endOf(instance.end)
      : `did not answer at ${ready} within ${formatDuration(ready_timeout)}`;
    instance.process.stop();
    await instance.closed;
    if (cancelled.aborted) return;
    const said = instance.log.lastWords();
    const message = `The service "${name}" ${fault}. Its log is ${instance.log.path}${said ? `, and ends:\n${said}` : '.'}`;
    throw new AttemptFailure('setup_failed', message, { service: name });
  }

  private launch(): Instance {
    const { name, command, cwd = this.host.startFolder } = this.settings;
    const { processes, secrets, dataDir, logger } = this.host;
    const log = new ServiceLog(join(dataDir, 'services', `${name}.log`));
    const stdout = textStream(secrets.masker(), { masked: (text) => log.write(text) });
    const stderr = textStream(secrets.masker(), { masked: (text) => log.write(text) });
    const process = processes.start({ command, cwd, env: this.env, onStdout: stdout.write, onStderr: stderr.write });
    logger.info({ service: name, log: log.path }, 'service starting');
    const closed = process.ended.then((end) => {
      instance.end = end;
      stdout.end();
      stderr.end();
      log.close();
      logger[end.stopped ? 'info' : 'warn']({ service: name, exit_code: end.code }, 'service ended');
    });
    const instance: Instance = { process, log, closed };
    this.instance = instance;
    return instance;
  }
}
