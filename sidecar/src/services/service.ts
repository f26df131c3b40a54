import { once } from 'node:events';
import { join } from 'node:path';
import { sleep } from '../../../shared/src/clock.js';
import { formatDuration } from '../../../shared/src/duration.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import { startFault } from '../execution/exit-failure.js';
import type { Host } from '../execution/host.js';
import { textStream } from '../output/text-stream.js';
import type { ProcessEnd, RunningProcess } from '../process/types.js';
import type { ServiceSettings } from '../settings/runner-settings.js';
import { isReady } from './readiness.js';
import { ServiceLog } from './service-log.js';

export type ServiceHost = Pick<Host, 'processes' | 'clock' | 'secrets' | 'logger' | 'dataDir' | 'startFolder'>;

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

function stop({ process, end, closed }: Instance): Promise<void> {
  if (!end) process.stop();
  return closed;
}

/** A server that runners need. It is started on demand, and lives until the supervisor closes. */
export class Service {
  private instance?: Instance;
  private start?: Start;
  /** The attempts that found it ready, and are still running. */
  private users = 0;

  constructor(
    private readonly settings: ServiceSettings,
    private readonly env: Record<string, string>,
    private readonly host: ServiceHost,
  ) {}

  /** Resolves once it answers, and rejects if `signal` aborts. The attempt then uses it until it calls `release`. */
  async acquire(signal: AbortSignal): Promise<void> {
    await this.ensure(signal);
    signal.throwIfAborted();
    this.users++;
  }

  release(): void {
    this.users--;
  }

  /** Attempts share a start, which ends when the last one gives up. */
  private async ensure(signal: AbortSignal): Promise<void> {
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
    if ((await isReady(this.settings.ready)) || cancelled.aborted) return;
    const old = this.instance;
    if (old) {
      // It may only be busy, so it gets the same time to answer as a new one.
      if ((await this.answers(old, cancelled)) || cancelled.aborted) return;
      if (!old.end && this.users > 0) {
        throw this.failure(old, `${this.faultOf(old)}, and is not restarted while other attempts use it`);
      }
      await stop(old);
      if (cancelled.aborted) return;
    }
    const fresh = this.launch();
    if (await this.answers(fresh, cancelled)) return;
    const fault = this.faultOf(fresh);
    await stop(fresh);
    if (!cancelled.aborted) throw this.failure(fresh, fault);
  }

  private async answers(instance: Instance, cancelled: AbortSignal): Promise<boolean> {
    const { name, ready, ready_timeout } = this.settings;
    const { clock, logger } = this.host;
    const deadline = clock.monotonic() + ready_timeout;
    while (!instance.end && !cancelled.aborted && clock.monotonic() < deadline) {
      await sleep(clock, READY_POLL_MS, cancelled);
      if (!(await isReady(ready))) continue;
      logger.info({ service: name }, 'service ready');
      return true;
    }
    return false;
  }

  private faultOf({ end }: Instance): string {
    const { ready, ready_timeout } = this.settings;
    return end ? endOf(end) : `did not answer at ${ready} within ${formatDuration(ready_timeout)}`;
  }

  private failure({ log }: Instance, fault: string): AttemptFailure {
    const { name } = this.settings;
    const said = log.lastWords();
    const message = `The service "${name}" ${fault}. Its log is ${log.path}${said ? `, and ends:\n${said}` : '.'}`;
    return new AttemptFailure('setup_failed', message, { service: name });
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
