import { expect, it } from 'vitest';
import { describeStores } from '../support/index.js';
import type { History } from './audit.js';
import type { MainCommit } from './origin.js';
import { auditWork } from './work-audit.js';
import { type Receipt, sourcesOf, type WorkEvidence, type WorkHistory } from './work-evidence.js';
import { PHASES } from './work-plan.js';
import { runWorkRound } from './work-round.js';

const ROUND = { seed: 1, faults: PHASES.length, stalls: false, longestFaultMs: 2_000, timeLimitMs: 180_000 };
const UNSAVED = 'task.1 9.9';

/** Each spoils the evidence in one way, given the part of it that its table is about; the audit must then say so. */
type Forgeries<Part> = Record<string, (part: Part, evidence: WorkEvidence) => unknown>;

const OF_A_CHAINED_TASK: Forgeries<WorkHistory> = {
  'another lost': (_, { receipts }) => receipts.push({ ...receipts[0], id: 'another' }),
  'wrong end: partial_pass': ({ task }) => Object.assign(task, { status: 'partial_pass' }),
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

const OF_AN_ANSWERED_TASK: Forgeries<WorkHistory & Receipt> = {
  'hangs on question': ({ task, answers }) =>
    Object.assign(task, { status: 'queued', question_id: answers[0].questionId }),
  'questions, and needed': ({ messages }) => messages.push(messages[0]),
  'a question that nobody asked': (_, { askers }) => askers.splice(0),
  'is not stored once': ({ messages }) => messages.push(messages[1]),
  'does not count as delivered': ({ messages }) => Object.assign(messages[1], { delivery: 'too_late' }),
  'never reached the agent': (_, { heardAnswers }) => heardAnswers.splice(0),
  ' 0 times': ({ result }) => result.splice(0),
  ' 2 times': ({ result, answers }) => result.push(`task.9 ${answers[0].text}`),
};

interface Landed {
  landing: History;
  commit: MainCommit;
  work: WorkHistory;
  receipt: Receipt;
}

const OF_A_LANDING: Forgeries<Landed> = {
  'did not move forward': (_, { main }) => main.tips.push(main.tips[0]),
  "lost a person's commit": (_, { main }) => main.commits.shift(),
  'a commit of no landing': ({ commit }) => Object.assign(commit, { landingId: undefined }),
  'has a merge': ({ commit }) => commit.parents.push('another'),
  'lost lines': ({ commit }) => commit.removed.push(UNSAVED),
  'got a line twice': ({ commit }) => commit.added.push(commit.added[0]),
  'work that nobody submitted': ({ landing }) => Object.assign(landing.task.spec.land, { task_id: 'another' }),
  'wrong end of a landing': ({ landing }) => Object.assign(landing.task, { status: 'dead_letter' }),
  'says that it did not land': ({ landing }) => Object.assign(landing.task, { status: 'cancelled' }),
  'is on main 2 times': ({ commit }, { main }) => main.commits.push({ ...commit, id: 'another' }),
  'and landed as': ({ landing }, { main }) =>
    Object.assign(landing.task.result.landing, { commit: main.commits[0].id }),
  'says that it landed, and main lacks its work': ({ commit }) => commit.added.pop(),
  'landed what is not in its work': ({ commit }) => commit.added.push(UNSAVED),
  'its task does not say so': ({ work }) => Object.assign(work.task, { landed: null }),
  'its landing is lost': ({ landing }, { landings }) => landings.splice(landings.indexOf(landing), 1),
  'after an acknowledged cancel': ({ receipt }) => Object.assign(receipt.landing, { isCancelled: true }),
  'counts as landed, and main lacks its work': ({ work }) => Object.assign(work.task.landed, { commit: 'another' }),
};

const chainedTask = ({ histories }: WorkEvidence) => histories.find((history) => sourcesOf(history).length > 0);

function answeredTask({ receipts, histories }: WorkEvidence) {
  const receipt = receipts.find(({ answers }) => answers.length > 0);
  return { ...receipt, ...histories.find(({ task }) => task.id === receipt.id) };
}

function firstLanded({ main, landings, histories, receipts }: WorkEvidence): Landed {
  const commit = main.commits.find(({ landingId }) => landingId);
  const landing = landings.find(({ task }) => task.id === commit.landingId);
  const work = histories.find(({ task }) => task.id === landing.task.spec.land.task_id);
  return { commit, landing, work, receipt: receipts.find(({ id }) => id === work.task.id) };
}

function expectNoticed<Part>(evidence: WorkEvidence, find: (forged: WorkEvidence) => Part, forgeries: Forgeries<Part>) {
  for (const [finding, forge] of Object.entries(forgeries)) {
    const forged = structuredClone(evidence);
    forge(find(forged), forged);
    expect(auditWork(forged)).toContainEqual(expect.stringContaining(finding));
  }
}

describeStores('a short round of chaos with workspaces, questions and landings', (store) => {
  it('has a fault in each phase, and an audit that notices each broken promise', {
    tags: ['slow'],
    timeout: 2 * ROUND.timeLimitMs,
  }, async () => {
    const evidence = await runWorkRound({ ...ROUND, store: store.name });
    expect(auditWork(evidence)).toEqual([]);
    expect(evidence.faults.map(({ phase }) => phase).sort()).toEqual(PHASES.toSorted());

    expectNoticed(evidence, chainedTask, OF_A_CHAINED_TASK);
    expectNoticed(evidence, answeredTask, OF_AN_ANSWERED_TASK);
    expectNoticed(evidence, firstLanded, OF_A_LANDING);
  });
});
