import type { Task } from '../../../shared/client/index.js';
import {
  branchOf,
  type Choices,
  choicesAfter,
  choicesOf,
  hasFailed,
  landedText,
  landingState,
  remedyFor,
} from '../../../shared/client/landing-text.js';
import { failureOf } from '../../../shared/client/result-text.js';
import { shellQuote } from '../../../shared/src/shell.js';
import type { Fact } from '../output/table.js';
import { paint } from '../output/terminal.js';
import { oneLine } from '../output/text.js';
import { head, tail } from './excerpt.js';
import { ago, shortId } from './values.js';

const OUTPUT_LINES = 15;

function flagsOf({ onto, pull_request, fix, force, local_changes }: Choices): string[] {
  return [
    onto && `--onto ${shellQuote(onto)}`,
    pull_request && '--pr',
    local_changes && '--local-changes',
    force && '--force',
    fix && '--fix',
  ].flatMap((flag) => flag || []);
}

/** What to type after a landing that failed. */
export function nextStep(landing: Task, work: Task): string | undefined {
  const { spec, fix_id } = landing;
  if (!spec.land || !hasFailed(landing) || work.landed) return undefined;
  if (fix_id) {
    const id = shortId(fix_id);
    return `its agent has it back, as ${id}: muster wait ${id}, and then muster review ${id}`;
  }
  const remedy = remedyFor(landing, work);
  const again = ['muster land', shortId(work.id), ...flagsOf(choicesAfter(landing, work))].join(' ');
  const code = failureOf(landing)?.code;
  if (remedy === 'fix') return `to give it back to its agent: ${again}`;
  if (remedy === 'force') return `to land it ${code === 'no_checks' ? 'with no checks' : 'all the same'}: ${again}`;
  if (code === 'setup_failed' && /^The setup command/.test(landing.failure?.message ?? '')) {
    return `to try again: ${again}; if the work breaks setup, mend it in your checkout: muster apply ${shortId(work.id)}`;
  }
  // Its message has the advice.
  if (code === 'merge_conflict' && spec.land.pull_request) return undefined;
  if (code === 'merge_conflict' || code === 'checks_failed') {
    return `to mend it in your checkout: muster apply ${shortId(work.id)}`;
  }
  // Only this landing knows which commit to look for.
  if (code === 'landing_unknown') return `to look at the remote again: muster retry ${shortId(landing.id)}`;
  return `${landing.status === 'failed' ? 'once the cause is mended' : 'to try again'}: ${again}`;
}

/** The failure, and the end of each failing check's output, unless the failure quotes that. */
function causeLines(landing: Task): string[] {
  const message = failureOf(landing)?.message ?? '';
  const checks = landing.result?.verification?.checks ?? [];
  const unquoted = checks.filter(({ passed, output }) => !passed && !message.includes(output.trim().slice(-80)));
  return [
    ...head(message),
    ...unquoted.flatMap(({ command, output }) => [
      `${oneLine(command)}:`,
      ...tail(output)
        .slice(-OUTPUT_LINES)
        .map((line) => `  ${line}`),
    ]),
  ];
}

/** One line, and under it why the work did not land and what to do. */
export function endingLines(landing: Task, work: Task): string[] {
  const state = paint(hasFailed(landing) ? 'red' : 'green', oneLine(landingState(landing)));
  const output = landing.result?.output ?? '';
  const warnings = (landing.result?.warnings ?? []).map(({ code, message }) => `warning (${code}): ${message}`);
  const hasLog = landing.started_at && !['merge_conflict', 'no_checks'].includes(landing.failure?.code ?? '');
  const log = `its log: muster logs ${shortId(landing.id)}`;
  const advice = hasFailed(landing) ? [hasLog && log, nextStep(landing, work)] : [];
  const details = [
    ...(hasFailed(landing) ? causeLines(landing) : []),
    ...(output.endsWith('nothing was pushed.') ? [oneLine(output)] : []),
    ...[...warnings, ...advice].flatMap((line) => (line ? oneLine(line) : [])),
  ];
  return [`${shortId(work.id)} ${state}`, ...details.map((line) => line && `  ${line}`)];
}

/** `related` is the work of a landing, or the latest landing of any other task. */
export function landingFacts(task: Task, related: Task | undefined): Fact[] {
  const { spec, landed, landing_id, result, fix_id } = task;
  const pullRequest: Fact = ['Pull request', result?.pull_request];
  if (spec.land) {
    return [
      ['Work', `${spec.land.task_id}, attempt ${spec.land.generation}`],
      [spec.land.pull_request ? 'Against' : 'Onto', branchOf(task)],
      ['Options', flagsOf({ ...choicesOf(spec.land), onto: undefined }).join(' ')],
      ['Commit', result?.landing?.commit],
      pullRequest,
      ['Fix', fix_id],
      ['Next', related && nextStep(task, related)],
    ];
  }
  const hasLandingFailed = !landed && related && hasFailed(related);
  const state = !landed && related && related.status !== 'completed' ? `: the work ${landingState(related)}` : '';
  const landingId = landed?.landing_id ?? landing_id;
  return [
    ['Landed', landed && `${landedText(landed)} (${ago(landed.at)})`, 'green'],
    ['Landing', landingId && landingId + state, hasLandingFailed ? 'red' : undefined],
    ['Next', related && nextStep(related, task)],
    pullRequest,
  ];
}

/** For a row of a table. `listed` may hold the task's landing, which alone knows how it stands. */
export function landingDetail(task: Task, listed: ReadonlyMap<string, Task>): string | undefined {
  const { spec, landed, landing_id, result, fix_id } = task;
  if (spec.land) {
    const work = shortId(spec.land.task_id);
    if (task.status === 'completed') return `${work} ${landingState(task)}`;
    return fix_id ? `${work} went back to its agent as ${shortId(fix_id)}` : undefined;
  }
  if (landed) return `landed ${landedText(landed)}`;
  const landing = listed.get(landing_id ?? '');
  if (landing) return landingState(landing);
  if (result?.pull_request) return `has the pull request ${result.pull_request}`;
  return landing_id && `not landed so far, see ${shortId(landing_id)}`;
}
