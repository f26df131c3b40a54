import { expect, it } from 'vitest';
import { parseDuration } from '../../shared/src/duration.js';
import { audit, type Evidence, type History } from './audit.js';
import { type ChaosOptions, FAULT_KINDS } from './plan.js';
import { runRound } from './round.js';
import { auditWork } from './work-audit.js';
import type { WorkEvidence } from './work-evidence.js';
import { PHASES } from './work-plan.js';
import { runWorkRound } from './work-round.js';

/** Reading every task's history comes after the time limit. */
const AUDIT_MS = 300_000;
const SHOWN_HISTORIES = 3;
/** The timers shrink with it. Longer faults would only add time in which the next phase cannot come. */
const LONGEST_AIMED_FAULT_MS = 3_000;
const TIME_LIMIT_MS = { base: 600_000, perFault: 6_000 };

const { stores, hubsOnly, only, timeLimit, ...sizes } = JSON.parse(process.env.CHAOS_OPTIONS as string);
const timeLimitMs = timeLimit ? parseDuration(timeLimit) : TIME_LIMIT_MS.base + sizes.faults * TIME_LIMIT_MS.perFault;
const say = (line: string) => process.stdout.write(`${line}\n`);

/** Prints numbered lines, each with the time since now. */
function progress() {
  const startedAt = performance.now();
  let count = 0;
  return (line: string) => say(`  ${++count}. at ${Math.round((performance.now() - startedAt) / 1_000)}s: ${line}`);
}

function tally(words: (string | null | undefined)[]) {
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

function tabulate(faults: WorkEvidence['faults']) {
  const row = (name: string, cells: readonly unknown[]) =>
    say(name.padEnd(20) + cells.map((cell) => String(cell).padStart(9)).join(''));
  const counts = (some: typeof faults) => [
    ...PHASES.map((phase) => some.filter((each) => each.phase === phase).length),
    some.length,
  ];
  row('', [...PHASES, 'all']);
  for (const kind of new Set(faults.map((each) => each.kind).sort())) {
    row(kind, counts(faults.filter((each) => each.kind === kind)));
  }
  row('all', counts(faults));
}

function summarizeWork({ histories, landings, receipts, main, acknowledged, writtenLines, askers }: WorkEvidence) {
  const links = histories.map(({ task: { spec } }) =>
    spec.follow_up_of ? 'follow_up_of' : spec.starts_from && 'starts_from',
  );
  const attemptsOf = (all: History[]) =>
    tally(all.flatMap(({ attempts }) => attempts.map(({ failure, outcome }) => failure?.code ?? outcome)));
  const messages = histories.flatMap((history) => history.messages);
  const sent = receipts.flatMap(({ answers }) => answers).length;
  const ends = landings.map(({ task }) => (task.status === 'failed' ? task.failure?.code : task.status));
  const pushes = landings.flatMap(({ events }) => events).filter(({ type }) => type === 'pushing').length;
  say(`tasks:       ${tally(histories.map(({ task }) => task.status))}; with ${tally(links)}`);
  say(`  attempts:  ${attemptsOf(histories)}`);
  say(`checkpoints: ${tally(acknowledged.map(({ late }) => (late ? 'late' : 'in time')))}`);
  say(`edits:       ${writtenLines.length}`);
  say(`questions:   ${askers.length} asked, ${messages.filter(({ kind }) => kind === 'question').length} stored`);
  say(`answers:     ${sent} acknowledged; stored and ${tally(messages.map(({ delivery }) => delivery))}`);
  say(`landings:    ${tally(ends)}; ${pushes} pushes recorded`);
  say(`  attempts:  ${attemptsOf(landings)}`);
  say(`main:        ${tally(main.commits.map(({ landingId }) => (landingId ? 'commits of landings' : 'of people')))}`);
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
    const note = progress();
    const evidence = await runRound(options, ({ kind, ms, afterStarts }) => {
      faults.push(kind);
      note(`${kind} for ${ms}ms, after ${afterStarts} tasks`);
    });
    summarize(evidence, faults);
    expectNone(audit(evidence), evidence.histories);
    expect(evidence.receipts).toHaveLength(options.tasks);
  });

  it.skipIf(only === 'commands' || hubsOnly)(`workspaces on ${store}, seed ${options.seed}`, limits, async () => {
    say(`\n${store}, seed ${options.seed}: workspaces, questions and landings, ${options.faults} faults`);
    const note = progress();
    const evidence = await runWorkRound(
      { ...options, longestFaultMs: LONGEST_AIMED_FAULT_MS, stalls: true },
      ({ kind, phase, awayMs }) => note(`${kind} in ${phase} for ${awayMs}ms`),
    );
    tabulate(evidence.faults);
    summarizeWork(evidence);
    expectNone(auditWork(evidence), [...evidence.histories, ...evidence.landings]);
    expect(evidence.faults).toHaveLength(options.faults);
  });
}
