// The promises about landings, checked against the origin's own history.
import type { History } from './audit.js';
import type { MainCommit, MainHistory } from './origin.js';
import { lacks, type Receipt, type WorkEvidence } from './work-evidence.js';

const ENDS = { plain: ['completed'], unfit: ['checks_failed'], cancelled: ['completed', 'cancelled'] };

/** The lines that the main branch had at a commit. No landing may remove one. */
function linesAt(commits: readonly MainCommit[], id: string | null | undefined) {
  const place = commits.findIndex((commit) => commit.id === id);
  return commits.slice(0, place + 1).flatMap(({ added }) => added);
}

function* auditMain({ commits, tips, peoplesCommits }: MainHistory, landings: readonly History[]) {
  const places = new Map(commits.map(({ id }, place) => [id, place]));
  for (const [turn, tip] of tips.entries()) {
    if (!(places.get(tip) > (turn === 0 ? 0 : places.get(tips[turn - 1])))) yield `did not move forward, at ${tip}`;
  }
  for (const id of peoplesCommits) if (!places.has(id)) yield `lost a person's commit, ${id}`;
  const ofMuster = commits.filter(({ id }) => !peoplesCommits.includes(id));
  for (const { id, landingId, parents, removed } of ofMuster) {
    if (!landings.some(({ task }) => task.id === landingId)) yield `has a commit of no landing, ${id}`;
    if (parents.length !== 1) yield `has a merge, ${id}`;
    if (removed.length > 0) yield `lost lines in ${id}, such as ${removed[0]}`;
  }
  const lines = ofMuster.flatMap(({ added }) => added);
  if (new Set(lines).size < lines.length) yield 'got a line twice';
}

/**
 * Work also lands with a task that builds on it. Its own landing then has no commit and names another, and if it has
 * failed, the lines on the branch are that other landing's to answer for.
 */
function* auditLanding({ task }: History, { main, histories, receipts }: WorkEvidence) {
  const work = histories.find((each) => each.task.id === task.spec.land?.task_id);
  const receipt = receipts.find(({ id }) => id === work?.task.id);
  if (!receipt) return yield 'lands work that nobody submitted';
  const own = main.commits.filter(({ landingId }) => landingId === task.id);
  const named = task.result?.landing?.commit;
  const end = task.status === 'failed' ? task.failure?.code : task.status;
  const cameWithOther = end === 'completed' && own.length === 0;
  if (!ENDS[receipt.plan.landing].includes(end) && !cameWithOther) {
    yield `wrong end of a landing: ${task.status}, ${JSON.stringify(task.failure)}`;
  }
  if (task.status !== 'completed') {
    if (own.length > 0) yield `says that it did not land, and is on main as ${own[0].id}`;
    return;
  }
  if (own.length > 1) yield `is on main ${own.length} times`;
  if (own.length === 1 && own[0].id !== named) yield `names ${named}, and landed as ${own[0].id}`;
  yield* lacks('says that it landed, and main lacks its work', linesAt(main.commits, named), work.result ?? []);
  const added = own.flatMap((commit) => commit.added);
  yield* lacks('landed what is not in its work', work.result ?? [], added);
  if (!work.task.landed) yield 'landed, and its task does not say so';
}

function* auditReceipt({ id, landing }: Receipt, { main, histories, landings }: WorkEvidence) {
  const { task, result = [] } = histories.find((each) => each.task.id === id) ?? {};
  const status = landings.find((each) => each.task.id === landing?.id)?.task.status;
  if (task?.status === 'completed' && !status) yield 'its landing is lost';
  if (landing?.isCancelled && status !== 'cancelled') yield `its landing is ${status} after an acknowledged cancel`;
  if (!task?.landed) return;
  yield* lacks('counts as landed, and main lacks its work', linesAt(main.commits, task.landed.commit), result);
}

export function auditLandings(evidence: WorkEvidence) {
  const { main, landings, receipts } = evidence;
  const about = (name: string, findings: Iterable<string>) => [...findings].map((finding) => `${name} ${finding}`);
  return [
    ...about('main', auditMain(main, landings)),
    ...landings.flatMap((landing) => about(landing.task.id, auditLanding(landing, evidence))),
    ...receipts.flatMap((receipt) => about(receipt.id, auditReceipt(receipt, evidence))),
  ];
}
