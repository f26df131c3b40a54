import { setMaxListeners } from 'node:events';
import { sleep } from '../../../shared/src/clock.js';
import type { RunnerOffer } from '../../../shared/src/messages.js';
import type { Logger } from '../../../shared/src/node/logger.js';
import { type Probe, type ProbeHost, readinessOf, runProbe } from './probe.js';
import type { ConfiguredRunner } from './runner.js';

const PROBE_AGAIN_MS = 60_000;

/** What the sidecar offers. A runner with a probe is unavailable until that passes, which is tried every minute. */
export class Availability {
  private readonly reasons = new Map<string, string>();
  private readonly stopping = new AbortController();

  constructor(
    private readonly runners: readonly ConfiguredRunner[],
    private readonly host: ProbeHost & { logger: Logger },
    private readonly onChange: () => void,
  ) {
    setMaxListeners(0, this.stopping.signal);
  }

  offers(): RunnerOffer[] {
    return this.runners.map(({ settings: { name, slots, circuit }, runner: { abilities }, sandbox }) => ({
      name,
      slots: slots ?? abilities.slots,
      available: !this.reasons.has(name),
      reason: this.reasons.get(name),
      circuit: abilities.hasCircuit && circuit !== false,
      ...(sandbox && { sandbox: true }),
    }));
  }

  /** Resolves once each probe has run for the first time. */
  async start(): Promise<void> {
    const firstRuns = this.runners.map(async (runner) => {
      const probe = readinessOf(runner, this.host);
      if (!probe) return;
      this.reasons.set(runner.settings.name, 'its probe has not finished yet');
      if (!(await this.check(runner, probe))) void this.keepChecking(runner, probe);
    });
    await Promise.all(firstRuns);
  }

  stop(): void {
    this.stopping.abort();
  }

  private async keepChecking(runner: ConfiguredRunner, probe: Probe): Promise<void> {
    const { signal } = this.stopping;
    do await sleep(this.host.clock, PROBE_AGAIN_MS, signal);
    while (!signal.aborted && !(await this.check(runner, probe)));
  }

  private async check({ settings: { name, probe_timeout }, env }: ConfiguredRunner, probe: Probe): Promise<boolean> {
    const { ok, message, fix, caveat } = await runProbe(probe, env, this.host, probe_timeout, this.stopping.signal);
    if (this.stopping.signal.aborted || (!ok && this.reasons.get(name) === message)) return ok;
    if (ok) {
      this.reasons.delete(name);
      this.host.logger.info({ runner: name }, 'runner available');
      const level = caveat?.needsAction ? 'warn' : 'info';
      if (caveat)
        this.host.logger[level]({ runner: name, reason: caveat.text }, 'a limit of the sandbox holds only in part');
    } else {
      this.reasons.set(name, message);
      this.host.logger.warn({ runner: name, reason: message, fix }, 'runner unavailable');
    }
    this.onChange();
    return ok;
  }
}
