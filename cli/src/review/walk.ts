// Goes through a list of tasks on a terminal. The list is fixed at the start, so nothing moves under the reader.

import { stripVTControlCharacters } from 'node:util';
import { type Client, HubError, type Role, type Task } from '../../../shared/client/index.js';
import { messageOf, UserError } from '../../../shared/src/problem.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { paint } from '../output/terminal.js';
import { counted, oneLine, printable } from '../output/text.js';
import { shortId } from '../views/values.js';
import type { Started } from '../watching/landings.js';
import { type Action, type Offer, OutOfDate, offersFor } from './actions.js';
import { itemPage } from './item-page.js';
import type { Keyboard } from './keyboard.js';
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
/** Longer than most keyboards wait before they repeat a key that is held. */
const REST_MS = 700;
const TYPED_SHOWN = 2_000;
const DIFF_TITLE = /^(?:Whole diff|Diff)/;
const WORK_TITLE = /^The work$/;

/** A refusal or a lost hub is shown, and the review goes on. */
function complaintOf(error: unknown): string {
  if (error instanceof HubError || error instanceof UserError) return paint('red', oneLine(messageOf(error)));
  throw error;
}

export class Walk {
  /** What was done with each task, by its id. */
  readonly outcomes = new Map<string, string>();
  /** What has been typed and not sent. */
  readonly drafts = new Map<string, string>();
  readonly landings: Started[] = [];
  /** While it runs, no key acts: it was meant for the task before, or is part of a word. */
  private rest?: NodeJS.Timeout;
  private isChoosing = false;
  private place = 0;
  private item?: ReviewItem;
  private showsOwn = false;
  private message = '';

  constructor(
    private readonly client: Client,
    private readonly role: Role,
    private readonly tasks: readonly Task[],
    private readonly screen: Screen,
    private readonly keyboard: Keyboard,
    private readonly waitingQuestions: number,
  ) {}

  /** Resolves once each task has an outcome, or the user quits. */
  async run(): Promise<void> {
    await this.open(0);
    while (this.outcomes.size < this.tasks.length) {
      this.isChoosing = true;
      this.showFoot();
      const choice = await this.keyboard.until((key) => this.look(key));
      this.isChoosing = false;
      if (choice === 'quit') return;
      this.message = '';
      await (typeof choice === 'number' ? this.move(choice) : this.act(choice.action, this.item as ReviewItem));
    }
  }

  private get offers(): Offer[] {
    return this.item ? offersFor(this.role, this.item) : [];
  }

  /** Handles the keys that need no hub. For the others it returns an action, or how many tasks to move by. */
  private look(key: string): Offer | number | 'quit' | undefined {
    const scroll = SCROLLS.get(key);
    const offer = this.offers.find((each) => each.key === key);
    if (key === 'q') return 'quit';
    if (MOVES.has(key) || (key === 'return' && !this.item)) return MOVES.get(key) ?? 0;
    if (offer && !this.rest) return offer;
    if (scroll) this.screen.scroll(...scroll);
    else if (key === '?') this.message = HELP;
    else if (key === 's' && this.item?.own) {
      this.showsOwn = !this.showsOwn;
      this.showPage(DIFF_TITLE);
    } else if (key === 'o' && this.item?.landing) this.showPage(WORK_TITLE);
    else {
      if (offer) this.message = `That came too soon to be meant for this task; wait a moment, and press ${key} again.`;
      this.beginRest();
    }
    this.showFoot();
    return undefined;
  }

  private beginRest(): void {
    clearTimeout(this.rest);
    this.rest = setTimeout(() => {
      this.rest = undefined;
      if (this.isChoosing) this.showFoot();
    }, REST_MS).unref();
  }

  private async move(steps: number): Promise<void> {
    if (this.tasks[this.place + steps]) await this.open(this.place + steps);
    else this.message = `This is the ${steps > 0 ? 'last' : 'first'} one.`;
  }

  private async open(place: number): Promise<void> {
    Object.assign(this, { place, item: undefined, showsOwn: false });
    // In this order, so that the next task never stands above the keys of the last.
    this.screen.setFoot(['', '']);
    this.screen.show(this.heading(), ['Loading…']);
    try {
      this.item = await loadItem(this.client, (this.tasks[place] as Task).id);
      this.showPage();
      this.beginRest();
    } catch (error) {
      this.screen.show(this.heading(), [complaintOf(error), '', 'Press Enter to load it again.']);
    }
  }

  private async act(action: Action, item: ReviewItem): Promise<void> {
    const task = item.landing ?? item.task;
    const asked: string[] = [];
    try {
      const outcome = await action(this.client, item, {
        ask: (question, draft) => {
          asked.push(`${shortId(task.id)}, ${draft}`);
          return this.ask(question, `${shortId(task.id)}, ${draft}`);
        },
        askForKey: (lines) => this.askForKey(lines),
        onLanding: (started) => this.landings.push(started),
      });
      if (outcome === undefined) return;
      for (const draft of asked) this.drafts.delete(draft);
      this.outcomes.set(task.id, outcome);
      this.message = paint('green', `${shortId(task.id)} ${outcome}`);
    } catch (error) {
      this.message = complaintOf(error);
      if (error instanceof OutOfDate || (error instanceof HubError && error.code === 'conflict'))
        await this.open(this.place);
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

  /** The key may be the second letter of a stray word, so the rest of that must not act. */
  private async askForKey(lines: string[]): Promise<string> {
    this.screen.setFoot(lines);
    const key = this.keyboard.hasDropped ? 'escape' : await this.keyboard.until((name) => name);
    this.beginRest();
    return key;
  }

  private heading(): string {
    const { id, spec } = this.tasks[this.place] as Task;
    const outcome = this.outcomes.get(id);
    const title = oneLine(taskTitle(spec.land ? spec : (this.item?.steps[0]?.spec ?? spec)));
    return paint(
      'bold',
      `${this.place + 1} of ${this.tasks.length}  ${shortId(id)}  ${outcome ? `(${outcome})  ` : ''}${title}`,
    );
  }

  private showPage(startsAt?: RegExp): void {
    this.screen.show(
      this.heading(),
      itemPage(this.item as ReviewItem, this.showsOwn),
      startsAt && ((line) => startsAt.test(stripVTControlCharacters(line))),
    );
  }

  private showFoot(): void {
    const { item, showsOwn, message, waitingQuestions } = this;
    const actions = this.offers.map(({ key, label }) => `${key} ${label}`).join('  ');
    const keys = [
      actions && this.rest ? `(${actions})` : actions,
      item?.own && `s ${showsOwn ? 'whole diff' : 'last step'}`,
      item?.landing && 'o the work',
      'j next  k back  q quit  ? help',
    ];
    const questions =
      waitingQuestions > 0
        ? `Also, ${counted(waitingQuestions, 'task waits', 'tasks wait')} for an answer. q shows what was asked.`
        : '';
    this.screen.setFoot([message || paint('yellow', questions), paint('cyan', keys.filter(Boolean).join('  '))]);
  }
}
