// Goes through a list of tasks on a terminal. The list is fixed at the start, so nothing moves under the reader.
import { stripVTControlCharacters } from 'node:util';
import { type Client, HubError, type Task } from '../../../shared/client/index.js';
import { messageOf, UserError } from '../../../shared/src/problem.js';
import { RETRIABLE_STATUSES } from '../../../shared/src/retry.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { paint } from '../output/terminal.js';
import { oneLine, printable } from '../output/text.js';
import { shortId } from '../views/values.js';
import { ACTIONS, type Action } from './actions.js';
import { itemPage } from './item-page.js';
import type { Keyboard, Press } from './keyboard.js';
import { loadItem, type ReviewItem } from './load-item.js';
import type { Screen } from './screen.js';

const SCROLLS = new Map<string, Parameters<Screen['scroll']>>([
  ['down', [1, 'rows']],
  ['up', [-1, 'rows']],
  [' ', [1, 'pages']],
  ['pagedown', [1, 'pages']],
  ['b', [-1, 'pages']],
  ['pageup', [-1, 'pages']],
  ['G', [Number.MAX_SAFE_INTEGER, 'rows']],
  ['end', [Number.MAX_SAFE_INTEGER, 'rows']],
  ['g', [-Number.MAX_SAFE_INTEGER, 'rows']],
  ['home', [-Number.MAX_SAFE_INTEGER, 'rows']],
]);
const MOVES = new Map([
  ['j', 1],
  ['right', 1],
  ['k', -1],
  ['left', -1],
]);
const HELP = 'space and b turn the page, ↑ and ↓ scroll, g and G go to its ends. To change a verdict, go back with k.';
const TYPED_SHOWN = 2_000;

/** A refusal or a lost hub is shown, and the review goes on. */
function complaintOf(error: unknown): string {
  if (error instanceof HubError || error instanceof UserError) return paint('red', oneLine(messageOf(error)));
  throw error;
}

export class Walk {
  /** What was done with each task, by its id. */
  readonly outcomes = new Map<string, string>();
  private readonly drafts = new Map<string, string>();
  private place = 0;
  private item?: ReviewItem;
  private showsOwn = false;
  private message = '';

  constructor(
    private readonly client: Client,
    private readonly tasks: readonly Task[],
    private readonly screen: Screen,
    private readonly keyboard: Keyboard,
  ) {}

  /** Resolves once each task has an outcome, or the user quits. */
  async run(): Promise<void> {
    await this.open(0);
    while (this.outcomes.size < this.tasks.length) {
      this.showFoot();
      const key = await this.keyboard.until((press) => this.look(press));
      if (key === 'q') return;
      this.message = '';
      const action = ACTIONS.get(key);
      await (action && this.item ? this.act(action, this.item.task) : this.move(MOVES.get(key) ?? 0));
    }
  }

  /** Handles the keys that need no hub, and returns any other that means something. */
  private look({ name, isRepeat }: Press): string | undefined {
    const scroll = SCROLLS.get(name);
    if (scroll) this.screen.scroll(...scroll);
    else if (name === '?') this.say(HELP);
    else if (name === 's' && this.item?.own) {
      this.showsOwn = !this.showsOwn;
      this.showPage(true);
      this.showFoot();
    } else if (ACTIONS.has(name) && isRepeat)
      this.say(`That came too soon to be meant for this task; press ${name} again.`);
    else if (ACTIONS.has(name) || MOVES.has(name) || name === 'q') return name;
    return undefined;
  }

  private async move(steps: number): Promise<void> {
    if (this.tasks[this.place + steps]) await this.open(this.place + steps);
    else this.message = `This is the ${steps > 0 ? 'last' : 'first'} one.`;
  }

  private async open(place: number): Promise<void> {
    Object.assign(this, { place, item: undefined, showsOwn: false });
    this.screen.show(this.heading(), ['Loading…']);
    this.screen.setFoot(['', '']);
    try {
      this.item = await loadItem(this.client, (this.tasks[place] as Task).id);
      this.showPage(false);
    } catch (error) {
      this.screen.show(this.heading(), [complaintOf(error), '', 'Press a to load it again.']);
    }
  }

  private async act(action: Action, task: Task): Promise<void> {
    const asked: string[] = [];
    try {
      const outcome = await action(this.client, task, (question, draft) => {
        asked.push(task.id + draft);
        return this.ask(question, task.id + draft);
      });
      if (outcome === undefined) return;
      for (const draft of asked) this.drafts.delete(draft);
      this.outcomes.set(task.id, outcome);
      this.message = paint('green', `${shortId(task.id)} ${outcome}`);
    } catch (error) {
      this.message = complaintOf(error);
      // It may have run again since it was shown.
      if (error instanceof HubError && error.code === 'conflict') await this.open(this.place);
      return;
    }
    const open = [...this.tasks.entries()].filter(([, { id }]) => !this.outcomes.has(id)).map(([place]) => place);
    const next = open.find((place) => place > this.place) ?? open[0];
    if (next !== undefined) await this.open(next);
  }

  private async ask(question: string, draft: string): Promise<string | undefined> {
    const title = paint('bold', `${question} (Enter sends, Esc goes back):`);
    const show = (text: string): void =>
      this.screen.setFoot([title, ...printable(`> ${text.slice(-TYPED_SHOWN)}`).split('\n')], true);
    const { text, isCancelled } = await this.keyboard.readText(this.drafts.get(draft) ?? '', show);
    this.drafts.set(draft, text);
    return isCancelled ? undefined : text.trim();
  }

  private heading(): string {
    const { id, spec } = this.tasks[this.place] as Task;
    const outcome = this.outcomes.get(id);
    const title = oneLine(taskTitle(this.item?.steps[0]?.spec ?? spec));
    return paint(
      'bold',
      `${this.place + 1} of ${this.tasks.length}  ${shortId(id)}  ${outcome ? `(${outcome})  ` : ''}${title}`,
    );
  }

  private showPage(startsAtDiff: boolean): void {
    const isDiffTitle = (line: string): boolean => /^(?:Whole diff|Diff)/.test(stripVTControlCharacters(line));
    this.screen.show(
      this.heading(),
      itemPage(this.item as ReviewItem, this.showsOwn),
      startsAtDiff ? isDiffTitle : undefined,
    );
  }

  private say(message: string): void {
    this.message = message;
    this.showFoot();
  }

  private showFoot(): void {
    const { item, showsOwn, message } = this;
    const keys = [
      'a accept  r reject  c changes',
      RETRIABLE_STATUSES.some((status) => status === item?.task.status) && 't retry',
      item?.own && `s ${showsOwn ? 'whole diff' : 'last step'}`,
      'j next  k back  q quit  ? help',
    ];
    this.screen.setFoot([message, paint('cyan', keys.filter(Boolean).join('  '))]);
  }
}
