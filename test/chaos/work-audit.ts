// The promises about work. No line that an agent writes is ever removed.
import { auditFleet } from './audit.js';
import { auditLandings } from './landing-audit.js';
import { PEOPLES_FILE } from './origin.js';
import { auditQuestions } from './question-audit.js';
import { attemptName, lacks, sourcesOf, type WorkEvidence, type WorkHistory } from './work-evidence.js';

const linesIn = (patch = '') => [...patch.matchAll(/^\+([\w-]+\.\d+ \S+)$/gm)].map(([, line]) => line);

function* auditTask(history: WorkHistory, evidence: WorkEvidence) {
  const { task, attempts, patches, result } = history;
  if (task.status !== 'completed') return yield `wrong end: ${task.status}, ${JSON.stringify(task.failure)}`;
  if (!result) return yield `its patch does not apply to ${task.result?.base_commit}`;
  if (new Set(result).size < result.length) yield 'its patch holds a line twice';
  if (patches[task.assignment_generation]?.includes(PEOPLES_FILE)) yield "its patch holds other people's changes";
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
  const sources = evidence.histories.filter((each) => sourcesOf(history).includes(each.task.id));
  const inherited = sources.flatMap((each) => each.result ?? []);
  yield* lacks('its patch lacks the work that it starts from', result, inherited);
}

/** One line for each broken promise, with those about questions and landings. */
export function auditWork(evidence: WorkEvidence) {
  const findings = evidence.receipts.flatMap((receipt) => {
    const history = evidence.histories.find(({ task }) => task.id === receipt.id);
    const own = history ? [...auditTask(history, evidence), ...auditQuestions(receipt, history, evidence)] : ['lost'];
    return own.map((finding) => `${receipt.id} ${finding}`);
  });
  return [...findings, ...auditLandings(evidence), ...auditFleet(evidence)];
}
