import type { Changes, CheckResult, TaskResult } from '../../../shared/client/index.js';
import { changesText, roundsOf, VERDICT_TEXT, verdictOf } from '../../../shared/client/result-text.js';
import { formatRoughly } from '../../../shared/src/duration.js';
import type { CheckVerdict } from '../../../shared/src/result.js';
import { paint, type Style } from '../output/terminal.js';
import { oneLine } from '../output/text.js';
import { tail } from './excerpt.js';

const PATHS_SHOWN = 20;
const VERDICT_STYLES: Record<CheckVerdict, Style> = {
  passed: 'green',
  failed: 'red',
  cannot_run: 'red',
  cut_off: 'yellow',
  not_run: 'dim',
};

function checkLine(check: CheckResult): string {
  const { command, exit_code, duration_ms } = check;
  const verdict = verdictOf(check);
  const facts = [
    exit_code !== null && `exit code ${exit_code}`,
    duration_ms !== undefined && formatRoughly(duration_ms),
  ];
  const known = facts.filter(Boolean).join(', ');
  return `${paint(VERDICT_STYLES[verdict], VERDICT_TEXT[verdict])}  ${oneLine(command)}${known && paint('dim', `  (${known})`)}`;
}

/** Every round, with the output of what did not pass in the last. */
export function checkLines(result: TaskResult | null): string[] {
  const rounds = result ? roundsOf(result) : [];
  return rounds.flatMap(({ title, checks }, index) => {
    const hasOutput = (check: CheckResult): boolean => index === rounds.length - 1 && !check.passed;
    const lines = checks.flatMap((check) => [
      checkLine(check),
      ...(hasOutput(check) ? tail(check.output).map((line) => `  ${line}`) : []),
    ]);
    const needsNoTitle = rounds.length === 1 && !result?.verification?.baseline;
    return needsNoTitle ? lines : [title, ...lines.map((line) => `  ${line}`)];
  });
}

export function changeLines(changes: Changes | null | undefined): string[] {
  if (!changes) return [];
  const paths = changes.paths.slice(0, PATHS_SHOWN);
  const more = changes.files - paths.length;
  const lines = [...paths.map(oneLine), ...(more > 0 ? [`and ${more} more`] : [])];
  return [changesText(changes), ...lines.map((line) => `  ${line}`)];
}
