// The parts of a report that say what a task changed, and how its checks went.
import { baselineText, changesText, roundsOf, VERDICT_TEXT, verdictOf } from '../../../shared/client/result-text.js';
import { formatDuration } from '../../../shared/src/duration.js';
import type { Changes, CheckResult, TaskResult } from '../../../shared/src/result.js';
import { type Blocks, list, plain, table } from './markdown.js';

const ROUNDS_SHOWN = 50;
/** More than a task can ask for. */
const CHECKS_SHOWN = 100;

function pathList({ files, paths }: Changes): string {
  return list(paths, (path) => plain(JSON.stringify(path)), files);
}

export function changeBlocks({ changes, own_changes }: TaskResult): Blocks {
  if (!changes) return [];
  const own = own_changes ? [`Of those, its own: ${changesText(own_changes)}.`, pathList(own_changes)] : [];
  return ['## Changes', `In its patch: ${changesText(changes)}.`, pathList(changes), ...own];
}

function checkRow(check: CheckResult): (string | number)[] {
  const { command, exit_code, duration_ms } = check;
  const time = duration_ms === undefined ? '' : formatDuration(duration_ms, 2);
  return [command, VERDICT_TEXT[verdictOf(check)], exit_code ?? '', time];
}

export function checkBlocks(result: TaskResult): Blocks {
  const rounds = roundsOf(result);
  if (!result.verification || rounds.length === 0) return [];
  const course = baselineText(result.verification);
  return [
    '## Checks',
    course && `From before the run to its end: ${course}.`,
    rounds.length > ROUNDS_SHOWN && `These are the last ${ROUNDS_SHOWN} of ${rounds.length} rounds.`,
    ...rounds
      .slice(-ROUNDS_SHOWN)
      .flatMap(({ title, checks }) => [
        `${title}:`,
        table(['Check', 'Result', 'Exit code', 'Time'], checks.slice(0, CHECKS_SHOWN).map(checkRow)),
      ]),
  ];
}
