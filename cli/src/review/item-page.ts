import type { Task } from '../../../shared/client/index.js';
import { LOCAL_CHANGES_REMARK, stepRemark } from '../../../shared/client/landing-scope.js';
import { landingState } from '../../../shared/client/landing-text.js';
import {
  baselineText,
  changesText,
  explainAttention,
  failureOf,
  reviewText,
} from '../../../shared/client/result-text.js';
import { usageOfSteps } from '../../../shared/client/threads.js';
import { commandText } from '../../../shared/src/shell.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { facts, section } from '../output/table.js';
import { paint } from '../output/terminal.js';
import { oneLine, safeLines } from '../output/text.js';
import { reasonLines } from '../views/attention-list.js';
import { landingFacts } from '../views/landing-lines.js';
import { patchLines } from '../views/patch-lines.js';
import { changeLines, checkLines } from '../views/result-lines.js';
import { cost, elapsed, repositoryText, shortId, statusStyle } from '../views/values.js';
import type { ReviewItem, ShownPatch } from './load-item.js';

const SHOWN_CHARACTERS = 50_000;

function textLines(text: string | undefined, { id }: Task): string[] {
  if (!text) return [];
  const cut = text.length > SHOWN_CHARACTERS ? [`[cut; muster show ${shortId(id)} --json has all of it]`] : [];
  return [...safeLines(text.slice(0, SHOWN_CHARACTERS)), ...cut];
}

/** The reasons for attention, and then the warnings that only inform. */
function doubtLines(task: Task): string[] {
  const explained = explainAttention(task).map(({ message }) => message);
  const failure = failureOf(task);
  const others = [...(failure ? [failure] : []), ...(task.result?.warnings ?? [])];
  return [
    ...reasonLines(task, (message) => message),
    ...others
      .filter(({ message }) => !explained.includes(message))
      .map(({ code, message }) => oneLine(`${code}: ${message}`)),
  ];
}

function diffLines(task: Task, title: string, patch: ShownPatch | undefined, flag: string): string[] {
  if (!patch) return task.spec.workspace ? section('Diff', ['The task left no patch.']) : [];
  const { of, text, isCut } = patch;
  const origin = of === task ? '' : `, as ${shortId(of.id)} left it; the later steps saved none`;
  return [
    '',
    paint('bold', title + origin),
    ...(isCut ? [paint('yellow', 'It is too long to show whole.'), ...changeLines(of.result?.changes)] : []),
    ...(text ? patchLines(text) : ['  Nothing was changed.']),
    ...(isCut ? [paint('yellow', `[cut; muster diff ${shortId(of.id)}${flag} prints all of it]`)] : []),
  ];
}

function stepLine(step: Task): string {
  const remark = stepRemark(step);
  return (
    oneLine(`${shortId(step.id)}  ${taskTitle(step.spec)}`) + (remark ? paint('yellow', `  (${oneLine(remark)})`) : '')
  );
}

function landingPart(landing: Task): string[] {
  const message = failureOf(landing)?.message;
  return [
    ...facts([
      ['Landing', `the work ${landingState(landing)}`, statusStyle(landing)],
      ['Review', landing.review && reviewText(landing.review)],
      ...landingFacts(landing, undefined),
    ]),
    ...section('Why', textLines(message, landing)),
    ...section('Checks on the merged work', checkLines(landing.result)),
  ];
}

function workPage(item: ReviewItem, showsOwn: boolean): string[] {
  const { task, steps, whole, own, earlier } = item;
  const leftOut = [...(whole ? item.unseen : []), ...(item.hasLocalChanges ? [LOCAL_CHANGES_REMARK] : [])];
  const { spec, result, review } = task;
  const isThread = steps.length > 1;
  const inStep = (index: number): string => (isThread ? `, step ${index + 1} of ${steps.length}` : '');
  const exchanges = steps.flatMap((step, index) => {
    const { command, prompt, catch_up } = step.spec;
    const ask = catch_up && command ? 'Bring the work up to date.' : command ? commandText(command) : prompt;
    return [
      ...section(`Ask${inStep(index)}`, textLines(ask, step)),
      ...section(`Answer${inStep(index)}`, textLines(step.result?.output, step)),
    ];
  });
  const total = cost(usageOfSteps(steps));
  return [
    ...facts([
      ['Status', task.status, statusStyle(task)],
      ['Review', review && reviewText(review)],
      ...(item.landing ? [] : landingFacts(task, undefined)),
      [
        'Runner',
        task.runner &&
          `${task.runner} on ${task.agent}, ${elapsed(task.started_at, task.finished_at) ?? 'not started'}`,
      ],
      ['Repository', repositoryText(spec)],
      ['Changes', result?.changes && changesText(result.changes)],
      ['Last step', result?.own_changes && changesText(result.own_changes)],
      [
        'Checks',
        result?.verification &&
          (baselineText(result.verification) ?? (result.verification.passed ? 'passed' : 'not passed')),
      ],
      ['Cost', total ? total + (isThread ? ` for ${steps.length} steps` : '') : 'none reported'],
    ]),
    ...steps.flatMap((step, index) => section(`Warnings${inStep(index)}`, doubtLines(step))),
    ...exchanges,
    ...section('Checks', checkLines(result)),
    ...section('Earlier steps in the whole diff', earlier.map(stepLine)),
    ...section(
      'Not shown',
      leftOut.map((line) => paint('yellow', oneLine(line))),
    ),
    ...(showsOwn && own
      ? diffLines(task, 'Diff of the last step', own, ' --own')
      : diffLines(task, own ? 'Whole diff' : 'Diff', whole, '')),
  ];
}

export function itemPage(item: ReviewItem, showsOwn: boolean): string[] {
  const { landing, task } = item;
  if (!landing) return workPage(item, showsOwn);
  if (landing === task) return [...landingPart(landing), '', 'The work has been removed.'];
  return [...landingPart(landing), '', paint('bold', 'The work'), ...workPage(item, showsOwn)];
}
