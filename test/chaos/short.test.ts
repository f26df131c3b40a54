import { expect, it } from 'vitest';
import { describeStores } from '../support/index.js';
import { audit, type Evidence, type History } from './audit.js';
import { FAULT_KINDS } from './plan.js';
import { runRound } from './round.js';

/** A hub takes half a minute to give up on a silent database. */
const kinds = FAULT_KINDS.filter((kind) => kind !== 'stall_database_link');
const ROUND = { seed: 1, tasks: 140, faults: 7, kinds, longestFaultMs: 2_500, timeLimitMs: 120_000 };

/** Each spoils the evidence in one way, given a task that completed; the audit must then say so. */
const FORGERIES: Record<string, (history: History, evidence: Evidence) => unknown> = {
  lost: (history, { histories }) => histories.splice(histories.indexOf(history), 1),
  stuck: ({ task }) => Object.assign(task, { status: 'running' }),
  'accepted results: 2': ({ attempts }) => attempts.push(attempts[attempts.length - 1]),
  'wrong result': ({ task }) => Object.assign(task.result ?? {}, { output: 'of another task' }),
  'changed after its end': ({ events }) => events.push({ ...events[0], type: 'requeued' }),
  'generations do not count up': ({ attempts }) => attempts[0].generation++,
  retries: ({ task }) => task.retry_count++,
  unwitnessed: (_, { executions }) => executions.splice(0),
  'one generation ran twice': (_, { executions }) => executions.push(executions[0]),
  rerun: (_, evidence) => Object.assign(evidence, { onlyHubsKilled: true }).executions.push(evidence.executions[0]),
  'has no receipt': (_, { receipts }) => receipts.pop(),
  'process left': (_, { processes }) => processes.push('1234 sh task.sh'),
};

describeStores('a short round of chaos', (store) => {
  it('passes an audit that notices each broken promise', { timeout: 2 * ROUND.timeLimitMs }, async () => {
    const evidence = await runRound({ ...ROUND, store: store.name });
    expect(audit(evidence)).toEqual([]);
    expect(evidence.receipts).toHaveLength(ROUND.tasks);

    for (const [finding, forge] of Object.entries(FORGERIES)) {
      const forged = structuredClone(evidence);
      forge(forged.histories.find(({ task }) => task.status === 'completed') as History, forged);
      expect(audit(forged)).toContainEqual(expect.stringContaining(finding));
    }
  });
});
