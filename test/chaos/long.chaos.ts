import { expect, it } from 'vitest';
import { parseDuration } from '../../shared/src/duration.js';
import { audit, type Evidence } from './audit.js';
import { type ChaosOptions, FAULT_KINDS } from './plan.js';
import { runRound } from './round.js';

/** Reading every task's history comes after the time limit. */
const AUDIT_MS = 300_000;
const SHOWN_HISTORIES = 3;

const { stores, hubsOnly, timeLimit, ...sizes } = JSON.parse(process.env.CHAOS_OPTIONS as string);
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

for (const store of stores) {
  const kinds = hubsOnly ? ['kill_hub'] : FAULT_KINDS;
  const options: ChaosOptions = { ...sizes, store, kinds, timeLimitMs, longestFaultMs: 5_000 };

  it(`${store}, seed ${options.seed}`, { timeout: timeLimitMs + AUDIT_MS }, async () => {
    say(`\n${store}, seed ${options.seed}: ${options.tasks} tasks, ${options.faults} faults`);
    const faults: string[] = [];
    const startedAt = performance.now();
    const evidence = await runRound(options, ({ kind, ms, afterStarts }) => {
      const seconds = Math.round((performance.now() - startedAt) / 1_000);
      say(`  ${faults.push(kind)}. at ${seconds}s, after ${afterStarts} tasks: ${kind} for ${ms}ms`);
    });
    summarize(evidence, faults);

    const findings = audit(evidence);
    const suspects = evidence.histories.filter(({ task }) => findings.some((line) => line.startsWith(task.id)));
    for (const history of suspects.slice(0, SHOWN_HISTORIES)) say(JSON.stringify(history));
    expect(findings).toEqual([]);
    expect(evidence.receipts).toHaveLength(options.tasks);
  });
}
