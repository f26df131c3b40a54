// What follows from a landing's end for the work that it was for, in the same commit.
import type { TaskResult } from '../../../../shared/src/result.js';
import type { TaskInput, TaskSpec } from '../../../../shared/src/task-spec.js';
import { handToFix, markLanded, tasksStillAt, whyNoLongerWanted } from '../../core/landing.js';
import type { Landing, TaskRecord } from '../../core/model.js';
import { encodeJson, parseResult } from '../../memory/packed-json.js';
import type { UnitOfWork } from '../commit/unit-of-work.js';
import { addOutline, draftTask, storeSpec } from './intake.js';

const CHECKS_QUOTED = 5;
const OUTPUT_QUOTED = 6_000;

interface Ended {
  landing: TaskRecord;
  lands: Landing;
  work: TaskRecord;
  result: Partial<TaskResult>;
}

/** The checks that failed may be the branch's own, which the follow-up does not have, so it is told of them. */
function redChecksPrompt(branch: string, { verification }: Partial<TaskResult>): string {
  const red = (verification?.checks ?? []).filter(({ passed }) => !passed).slice(0, CHECKS_QUOTED);
  return [
    `Your work could not land on ${branch}: together with what is there now, it fails these checks. It has been merged onto ${branch} already. Make them pass, so that what each side meant is kept, and change nothing else.`,
    ...red.map(({ command, output }) => `$ ${command}\n${output.slice(-OUTPUT_QUOTED).toWellFormed()}`),
  ].join('\n\n');
}

async function giveBack(unit: UnitOfWork, { landing, lands, work, result }: Ended, id: string): Promise<void> {
  const { change } = unit;
  const code = landing.state.failure?.code;
  const branch = result.landing?.branch;
  const isMendable = landing.status === 'failed' && (code === 'merge_conflict' || code === 'checks_failed');
  if (!isMendable || branch === undefined || whyNoLongerWanted(change, lands)) return;
  const spec = await unit.specOf(work.seq);
  const followUp: TaskInput = {
    follow_up_of: work.id,
    workspace: spec.workspace && { repo: spec.workspace.repo, ref: branch },
    ...(code === 'merge_conflict' ? { catch_up: true } : { prompt: redChecksPrompt(branch, result) }),
  };
  const draft = draftTask(id, followUp, { get: () => spec, lacksBundle: () => false }, change.settings, undefined);
  // The landing then keeps its attention.
  if (Array.isArray(draft)) return;
  storeSpec(unit, draft, addOutline(unit, draft, landing.state.submittedBy, new Map([[work.id, work]])).seq);
  handToFix(change, landing, lands, id);
}

/** Follow-ups inherit the workspace, and so keep the pull request up to date. */
async function notePullRequest(unit: UnitOfWork, { work, result }: Ended, own: TaskSpec): Promise<void> {
  work.state.pullRequest = result.pull_request;
  unit.change.writes.tasks.add(work);
  const spec = await unit.specOf(work.seq);
  const workspace = { ...spec.workspace, push: undefined, branch: own.workspace?.branch, pull_request: true };
  unit.specs.delete(work.seq);
  await unit.sql.run('UPDATE specs SET spec = ? WHERE task_seq = ?', encodeJson({ ...spec, workspace }), work.seq);
}

async function resultOf({ sql }: UnitOfWork, { seq, state }: TaskRecord): Promise<Partial<TaskResult>> {
  const query = 'SELECT result FROM attempts WHERE task_seq = ? AND generation = ?';
  const [row] = await sql.all<{ result: string | null }>(query, seq, state.generation);
  return parseResult(row?.result ?? '{}');
}

export async function settleLandings(unit: UnitOfWork, newId: () => string): Promise<void> {
  const { change } = unit;
  await unit.flush();
  for (const [landing, lands] of change.endedLandings) {
    await unit.loadWorkOf(lands);
    const [work] = tasksStillAt(change, [lands.work]);
    const [spec, result] = [await unit.specOf(landing.seq), await resultOf(unit, landing)];
    const isCompleted = landing.status === 'completed';
    const { branch, commit } = result.landing ?? {};
    if (isCompleted && branch && commit) {
      const { onto, local_changes } = spec.land ?? {};
      const how = { byDefault: onto === undefined || undefined, withLocalChanges: local_changes || undefined };
      markLanded(change, lands, { landingId: landing.id, branch, commit, ...how });
    }
    if (!work) continue;
    const ended = { landing, lands, work, result };
    if (isCompleted && result.pull_request) await notePullRequest(unit, ended, spec);
    if (spec.land?.fix) await giveBack(unit, ended, newId());
  }
  change.endedLandings.clear();
}
