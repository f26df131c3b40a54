// The promises about work. Each line that an agent writes begins with the name of its attempt, and none is ever removed.
import { auditFleet, type Evidence, type History } from './audit.js';

export interface WorkHistory extends History {
  /** Each attempt's `changes.patch`, by generation. */
  patches: Record<number, string | undefined>;
  /** The lines that the task's patch gives on its `base_commit`. Absent if it does not apply. */
  result?: string[];
}

export interface WorkEvidence extends Pick<Evidence, 'agents' | 'processes' | 'complaints'> {
  receipts: string[];
  histories: WorkHistory[];
  writtenLines: string[];
  /** The checkpoints that a hub acknowledged. */
  acknowledged: { attempt: string; patch: string; late: boolean }[];
  /** `reported` has the attempts that had ended by then. */
  wipes: { agent: string; at: number; reported: string[] }[];
  kills: string[];
}

export const attemptName = (taskId: string, generation: number) => `${taskId}.${generation}`;
export const linesIn = (patch = '') => [...patch.matchAll(/^\+([\w-]+\.\d+ \d+\.\d+)$/gm)].map(([, line]) => line);

function* lacks(what: string, held: readonly string[], wanted: readonly string[]) {
  const missing = [...new Set(wanted)].filter((line) => !held.includes(line));
  if (missing.length > 0) yield `${what}: ${missing.length} lines, such as ${missing[0]}`;
}

function* auditTask({ task, attempts, patches, result }: WorkHistory, evidence: WorkEvidence) {
  if (task.status !== 'completed') return yield `wrong end: ${task.status}, ${JSON.stringify(task.failure)}`;
  if (!result) return yield `its patch does not apply to ${task.result?.base_commit}`;
  if (new Set(result).size < result.length) yield 'its patch holds a line twice';
  if (patches[task.assignment_generation]?.includes('upstream.txt')) yield "its patch holds other people's changes";
  for (const { generation, agent, assigned_at } of attempts) {
    const name = attemptName(task.id, generation);
    const saved = linesIn(patches[generation]);
    const written = evidence.writtenLines.filter((line) => line.startsWith(`${name} `));
    const acknowledged = evidence.acknowledged.filter(({ attempt }) => attempt === name);
    const linesOf = (checkpoints: typeof acknowledged) => checkpoints.flatMap(({ patch }) => linesIn(patch));
    yield* lacks('an acknowledged checkpoint is lost', saved, linesOf(acknowledged));
    yield* lacks('a checkpoint was not carried on', result, linesOf(acknowledged.filter(({ late }) => !late)));
    const wasWiped = evidence.wipes.some(
      (wipe) => wipe.agent === agent && wipe.at >= Date.parse(assigned_at) && !wipe.reported.includes(name),
    );
    if (!wasWiped) yield* lacks('work that was on a disk never arrived', saved, written);
    if (generation === task.assignment_generation) yield* lacks('its patch lacks its own work', result, written);
  }
  const sourceIds = [task.spec.follow_up_of, ...(task.spec.starts_from ?? [])];
  const sources = evidence.histories.filter((each) => sourceIds.includes(each.task.id));
  const inherited = sources.flatMap((each) => each.result ?? []);
  yield* lacks('its patch lacks the work that it starts from', result, inherited);
}

/** One line for each broken promise. */
export function auditWork(evidence: WorkEvidence) {
  const findings = evidence.receipts.flatMap((id) => {
    const history = evidence.histories.find(({ task }) => task.id === id);
    return (history ? [...auditTask(history, evidence)] : ['lost']).map((finding) => `${id} ${finding}`);
  });
  return [...findings, ...auditFleet(evidence)];
}
