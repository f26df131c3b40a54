import type { Health } from '../../../shared/src/agent.js';
import type { AgentRecord, HealthRecord, RunnerRecord } from './model.js';

/** A sidecar names its own codes, so their number needs a bound. */
const MAX_CODES = 64;

export function runnerRecord(agent: AgentRecord, name: string): RunnerRecord {
  let record = agent.runners.find((each) => each.name === name);
  if (!record) {
    record = {
      name,
      circuit: { state: 'closed', failures: 0, limits: 0 },
      health: { successes: 0, failuresByCode: [], earlyTerminations: 0, detectMs: 0, recoveries: 0, recoverMs: 0 },
    };
    agent.runners.push(record);
  }
  return record;
}

export function noteSuccess(health: HealthRecord, now: number): void {
  health.successes++;
  if (health.failingSince === undefined) return;
  health.recoveries++;
  health.recoverMs += now - health.failingSince;
  health.failingSince = undefined;
}

export function noteFailure(health: HealthRecord, now: number, code: string, afterMs: number, early: boolean): void {
  const entry = health.failuresByCode.find(([each]) => each === code);
  if (entry) entry[1]++;
  else if (health.failuresByCode.length < MAX_CODES) health.failuresByCode.push([code, 1]);
  if (early) health.earlyTerminations++;
  health.detectMs += afterMs;
  health.failingSince ??= now;
}

export function healthView(records: readonly HealthRecord[]): Health {
  const sum = (pick: (record: HealthRecord) => number): number => records.reduce((all, each) => all + pick(each), 0);
  const mean = (total: number, samples: number): number | null => (samples > 0 ? Math.round(total / samples) : null);
  const byCode = new Map<string, number>();
  let failures = 0;
  for (const [code, times] of records.flatMap((record) => record.failuresByCode)) {
    byCode.set(code, (byCode.get(code) ?? 0) + times);
    failures += times;
  }
  const detectMs = sum((record) => record.detectMs);
  const recoverMs = sum((record) => record.recoverMs);
  const recoveries = sum((record) => record.recoveries);
  return {
    successes: sum((record) => record.successes),
    failures,
    failures_by_code: Object.fromEntries(byCode),
    early_terminations: sum((record) => record.earlyTerminations),
    mean_time_to_detect_ms: mean(detectMs, failures),
    mean_time_to_recover_ms: mean(recoverMs, recoveries),
  };
}
