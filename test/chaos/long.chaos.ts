import { expect, it } from 'vitest';
import { parseDuration } from '../../shared/src/duration.js';
import { audit, type Evidence, type History } from './audit.js';
import { type ChaosOptions, FAULT_KINDS } from './plan.js';
import { runRound } from './round.js';
import { auditWork, type WorkEvidence } from './work-audit.js';
import { KILL_KINDS, PHASES } from './work-plan.js';
import { runWorkRound } from './work-round.js';

/** Reading every task's history comes after the time limit. */
const AUDIT_MS = 300_000;
const SHOWN_HISTORIES = 3;

const { stores, hubsOnly, only, kills, timeLimit, ...sizes } = JSON.parse(process.env.CHAOS_OPTIONS as string);
const timeLimitMs = parseDuration(timeLimit);
const say = (line: string) => process.stdout.write(`${line}\n`);

function tally(words: (string | undefined)[]) {
  const counts = new Map<string, number>();
  for (const word of words) if (word) counts.set(word, (counts.get(word) ?? 0) + 1);
  return [...counts].map(([word, count]) => `${count} ${word}`).join(', ') || 'none';
}

function summarize({ histories, executions }: Evidence, faults: string[]) {
  const events = histories.flatMap((history) => history.events);
  const ofType = (type: string) => events.filter((event) => event.type === type);
  say(`faults:      ${tally(faults)}`);
  say(`tasks:       ${tally(histories.map(({ task }) => task.status))}`);
  say(`executions:  ${executions.length}`);
  say(`requeued:    ${tally(ofType('requeued').map(({ reason }) => reason))}`);
  say(`reconciled:  ${tally(ofType('reconciled').map(({ action }) => action))}`);
  say(`discarded:   ${ofType('stale_result_discarded').length} stale results`);
}

function summarizeWork({ histories, acknowledged, writtenLines, kills: struck }: WorkEvidence) {
  const row = (name: string, cells: readonly unknown[]) =>
    say(name.padEnd(13) + cells.map((cell) => String(cell).padStart(9)).join(''));
  const count = (kind: string) => PHASES.map((phase) => struck.filter((each) => each === `${kind} in ${phase}`).length);
  row('', PHASES);
  for (const kind of KILL_KINDS) row(kind, count(kind));
  const links = histories.map(({ task: { spec } }) =>
    spec.follow_up_of ? 'follow_up_of' : spec.starts_from && 'starts_from',
  );
  const attempts = histories.flatMap((history) => history.attempts);
  say(`tasks:       ${tally(histories.map(({ task }) => task.status))}; with ${tally(links)}`);
  say(`attempts:    ${tally(attempts.map(({ failure, outcome }) => failure?.code ?? outcome))}`);
  say(`checkpoints: ${tally(acknowledged.map(({ late }) => (late ? 'late' : 'in time')))}`);
  say(`edits:       ${writtenLines.length}`);
}

function expectNone(findings: string[], histories: History[]) {
  const suspects = histories.filter(({ task }) => findings.some((line) => line.startsWith(task.id)));
  for (const history of suspects.slice(0, SHOWN_HISTORIES)) say(JSON.stringify(history));
  expect(findings).toEqual([]);
}

for (const store of stores) {
  const kinds = hubsOnly ? ['kill_hub'] : FAULT_KINDS;
  const options: ChaosOptions = { ...sizes, store, kinds, timeLimitMs, longestFaultMs: 5_000 };

  const limits = { timeout: timeLimitMs + AUDIT_MS };

  it.skipIf(only === 'workspaces')(`commands on ${store}, seed ${options.seed}`, limits, async () => {
    say(`\n${store}, seed ${options.seed}: ${options.tasks} tasks, ${options.faults} faults`);
    const faults: string[] = [];
    const startedAt = performance.now();
    const evidence = await runRound(options, ({ kind, ms, afterStarts }) => {
      const seconds = Math.round((performance.now() - startedAt) / 1_000);
      say(`  ${faults.push(kind)}. at ${seconds}s, after ${afterStarts} tasks: ${kind} for ${ms}ms`);
    });
    summarize(evidence, faults);
    expectNone(audit(evidence), evidence.histories);
    expect(evidence.receipts).toHaveLength(options.tasks);
  });

  it.skipIf(only === 'commands' || hubsOnly)(`workspaces on ${store}, seed ${options.seed}`, limits, async () => {
    say(`\n${store}, seed ${options.seed}: tasks with workspaces, ${kills} kills`);
    const evidence = await runWorkRound({ ...options, kills });
    summarizeWork(evidence);
    expectNone(auditWork(evidence), evidence.histories);
    expect(evidence.kills).toHaveLength(kills);
  });
}
