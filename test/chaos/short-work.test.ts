import { expect, it } from 'vitest';
import { describeStores } from '../support/index.js';
import { auditWork, type WorkEvidence, type WorkHistory } from './work-audit.js';
import { PHASES } from './work-plan.js';
import { runWorkRound } from './work-round.js';

const ROUND = { seed: 1, kills: PHASES.length, longestFaultMs: 2_000, timeLimitMs: 120_000 };
const UNSAVED = 'task.1 9.9';

/** Each spoils the evidence in one way, given a task that starts from another; the audit must then say so. */
const FORGERIES: Record<string, (history: WorkHistory, evidence: WorkEvidence) => unknown> = {
  lost: (_, { receipts }) => receipts.push('another'),
  'wrong end': ({ task }) => Object.assign(task, { status: 'partial_pass' }),
  'does not apply': (history) => Object.assign(history, { result: undefined }),
  'holds a line twice': ({ result }) => result.push(result[0]),
  'an acknowledged checkpoint is lost': (history) => Object.assign(history, { patches: {} }),
  'never arrived': (history) => Object.assign(history, { patches: {} }),
  'was not carried on': ({ task }, { acknowledged }) =>
    acknowledged.push({ attempt: `${task.id}.1`, patch: `+${UNSAVED}`, late: false }),
  'lacks its own work': ({ task }, { writtenLines }) =>
    writtenLines.push(`${task.id}.${task.assignment_generation} 9.9`),
  'lacks the work that it starts from': ({ task }, { histories }) => {
    for (const other of histories) if (other.task.id !== task.id) other.result.push(UNSAVED);
  },
};

describeStores('a short round of chaos with workspaces', (store) => {
  it('has a kill in each phase, and an audit that notices lost work', {
    tags: ['slow'],
    timeout: 2 * ROUND.timeLimitMs,
  }, async () => {
    const evidence = await runWorkRound({ ...ROUND, store: store.name });
    expect(auditWork(evidence)).toEqual([]);
    expect(evidence.kills.map((kill) => kill.split(' ').at(-1))).toEqual(PHASES);

    for (const [finding, forge] of Object.entries(FORGERIES)) {
      const forged = structuredClone(evidence);
      const chained = forged.histories.find(({ task: { spec } }) => spec.follow_up_of || spec.starts_from);
      forge(chained, forged);
      expect(auditWork(forged)).toContainEqual(expect.stringContaining(finding));
    }
  });
});
