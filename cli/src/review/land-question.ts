// A push cannot be taken back, so the review's key for landing first shows what it would do.
import { LOCAL_CHANGES_REMARK } from '../../../shared/client/landing-scope.js';
import { branchOf, type Choices, choicesAfter, isFixable, toggled } from '../../../shared/client/landing-text.js';
import { paint } from '../output/terminal.js';
import { counted, oneLine } from '../output/text.js';
import type { ReviewItem } from './load-item.js';

/** Shows some lines, and resolves to the next key. */
export type AskForKey = (lines: string[]) => Promise<string>;

interface Toggle {
  key: string;
  choice: Exclude<keyof Choices, 'onto'>;
  label: string;
}

function togglesFor({ task, hasLocalChanges }: ReviewItem): Toggle[] {
  const all: (Toggle | false)[] = [
    { key: 'p', choice: 'pull_request', label: 'pull request' },
    isFixable(task) && { key: 'f', choice: 'fix', label: 'fix' },
    { key: 'F', choice: 'force', label: 'force' },
    hasLocalChanges && { key: 'L', choice: 'local_changes', label: 'local changes' },
  ];
  return all.filter((toggle) => toggle !== false);
}

function question(item: ReviewItem, choices: Choices): string[] {
  const { task, landing, earlier, unseen, hasLocalChanges } = item;
  const localRemark = choices.local_changes
    ? 'The local changes land too, and the diff does not show them.'
    : LOCAL_CHANGES_REMARK;
  const cautions = [
    ...unseen,
    hasLocalChanges && localRemark,
    task.attention.length > 0 && `This accepts it in spite of ${task.attention.join(', ')}.`,
    choices.force && 'With force it lands even with no checks, or if it takes back a step that has landed.',
    choices.fix && 'With fix, a conflict or a failed check calls its agent, which is paid for.',
  ];
  const steps = earlier.length > 0 ? `, with ${counted(earlier.length, 'earlier step')}` : '';
  const verb = choices.pull_request ? 'Open a pull request against' : 'Land on';
  const toggles = togglesFor(item).map(({ key, choice, label }) => `${key} [${choices[choice] ? 'x' : ' '}] ${label}`);
  return [
    ...cautions.flatMap((caution) => (caution ? paint('yellow', oneLine(caution)) : [])),
    paint('bold', oneLine(`${verb} ${branchOf(landing ?? task)}${steps}? (Enter does it, Esc goes back)`)),
    paint('cyan', toggles.join('  ')),
  ];
}

/** Nothing if the reviewer drew back, which any key that has no meaning here does. */
export async function chooseLanding(item: ReviewItem, askForKey: AskForKey): Promise<Choices | undefined> {
  let choices = item.landing ? choicesAfter(item.landing, item.task) : {};
  for (;;) {
    const key = await askForKey(question(item, choices));
    if (key === 'return' || key === 'enter') return choices;
    const toggle = togglesFor(item).find((each) => each.key === key);
    if (!toggle) return undefined;
    choices = toggled(choices, toggle.choice);
  }
}
