// What stands in for a runner: it logs, spends, takes its time and ends as the scenario says.
import { sleep } from '../../../shared/src/clock.js';
import type { AttemptReport } from '../../../shared/src/result.js';
import type { Attempt, Pipeline } from '../../../sidecar/src/attempt/attempt.js';
import { type Execution, outputOf, USAGE_LIMIT } from '../oracle/facts.js';
import type { Conduct, Step } from '../scenario.js';
import type { Talk } from './talk.js';
import type { Life } from './timeline.js';

export interface Breakage {
  fault: Extract<Step, { kind: 'break runner' }>['fault'];
  until: number;
}

const FAILS_AFTER_MS = 30;
const LOOK_AGAIN_MS = 200;

function brokenReport({ fault, until }: Breakage, now: number): AttemptReport {
  if (fault === 'provider_error' || fault === 'auth_failed') {
    return { outcome: 'failed', failure: { code: fault, message: 'the runner is broken' } };
  }
  const retry_after_ms = fault === 'usage_limit_with_reset' ? Math.max(0, until - now) : undefined;
  return {
    outcome: 'failed',
    failure: { code: 'rate_limited', message: USAGE_LIMIT, from_preset: true, retry_after_ms },
  };
}

function plannedReport({ ending, hasSecondIteration }: Conduct, output: string): AttemptReport {
  const iterations = hasSecondIteration ? 2 : 1;
  const usage = { output_tokens: 20 };
  if (ending === 'completed' || ending === 'partial_pass') return { outcome: ending, result: { output }, usage };
  const exit_code = ending === 'exit_75' ? 75 : 1;
  const code = ending.startsWith('exit_') ? 'exit_code' : ending;
  return { outcome: 'failed', failure: { code, message: ending }, result: { output, exit_code, iterations }, usage };
}

export function createPipeline(
  attempt: Attempt,
  life: Life,
  execution: Execution,
  { conduct, talk, breakage, onFinish }: { conduct: Conduct; talk: Talk; breakage?: Breakage; onFinish(): void },
): Pipeline {
  const { ending, runMs, stopMs, deliverMs } = conduct;
  const log = (text: string): void => {
    execution.log += text;
    attempt.log('stdout', text);
  };
  const run = (): Promise<AttemptReport> =>
    new Promise((resolve) => {
      const finish = (report: AttemptReport): void => {
        if (execution.state === 'finished') return;
        execution.state = 'finished';
        execution.report = report;
        onFinish();
        resolve(report);
      };
      const finishAsPlanned = (): void => {
        if (execution.state === 'running' && talk.isBehind) return void life.after(LOOK_AGAIN_MS, finishAsPlanned);
        if (execution.state === 'running') log('done\n');
        const output = outputOf(execution.task, execution.generation);
        const asking: AttemptReport = { outcome: 'released', question: `about ${output}`, result: { output } };
        finish({ ...(conduct.asks && talk.mayAsk ? asking : plannedReport(conduct, output)), heard: talk.heard });
      };
      attempt.onStop(() => {
        if (execution.state === 'running') execution.state = 'stopping';
        life.after(stopMs, () => finish({ outcome: 'failed' }));
      });
      if (breakage) {
        life.after(FAILS_AFTER_MS, () => finish(brokenReport(breakage, life.now())));
        return;
      }
      log('working\n');
      attempt.progress({ phase: 'run', usage: { output_tokens: 5 } });
      if (ending !== 'hang') life.after(runMs, finishAsPlanned);
    });
  return {
    logLevel: 'debug',
    run,
    hasDelivery: deliverMs !== undefined,
    deliver: (report, signal) => sleep(life, deliverMs ?? 0, signal).then(() => report),
  };
}
