import { SESSION_ID } from '../../../../shared/src/checkpoint.js';
import type { Fault } from './faults.js';
import type { Metered } from './metering.js';
import type { Narration } from './narration.js';

export type Ending = { kind: 'answered' } | { kind: 'limit'; message: string } | { kind: 'fault'; fault: Fault };

/** Something that the agent has left running or scheduled, and expects to be woken by. */
export interface Pending {
  /** Such as `the background command "npm test"`. */
  name: string;
  /** When it is scheduled for, in milliseconds since the epoch. */
  dueAt?: number;
}

/** Failed requests in a row, with nothing from the model between them. */
export interface Retry {
  /** The latest. */
  fault: Fault;
  count: number;
  /** How long the CLI waits before its next try, and all such waits so far, if it says. */
  delayMs: number;
  totalDelayMs: number;
}

const MAX_TRACKED = 1_000;
const MAX_EDITED_FILES = 10_000;
const LONGEST_PATH = 4_096;

/** Throws for an event in a shape that this version does not know, which is then logged as it came. */
function expectText(...values: unknown[]): void {
  if (values.some((value) => typeof value !== 'string')) throw new TypeError('the event has no text where it should');
}

/** Where one run of an agent CLI stands, by its events so far. */
export class RunState {
  session?: string;
  answer = '';
  structured?: unknown;
  /** Of this run alone. */
  usage?: Metered;
  /** Of the whole session, which for a resumed one includes earlier runs. */
  sessionTotals?: Metered;
  ending?: Ending;
  retry?: Retry;
  worked = false;
  /** It was stopped for a person's word. */
  gaveWay = false;
  /** The CLI answered by itself, as it does for one of its own slash commands. */
  skippedModel = false;
  /** Its latest line began as an event, and could not be read as one. */
  endsMidEvent = false;
  pending: readonly Pending[] = [];
  readonly deniedTools = new Set<string>();
  readonly editedFiles = new Set<string>();
  /** By the call's id, the files that it writes if it succeeds. */
  private readonly openTools = new Map<string, readonly unknown[]>();

  constructor(readonly narration: Narration) {}

  get inTool(): boolean {
    return this.openTools.size > 0;
  }

  /** The id comes back as an argument and as a file name, so an odd one is not kept. */
  began(session: string | undefined): void {
    if (typeof session === 'string' && SESSION_ID.test(session)) this.session = session;
  }

  /** The model is answering, so the run is neither retrying nor over. */
  progressed(): void {
    this.worked = true;
    this.retry = undefined;
    this.ending = undefined;
  }

  /** A piece of the agent's words. */
  spoke(text: string): void {
    expectText(text);
    this.progressed();
    this.narration.words(text);
  }

  /** A whole message of the agent. The last one is its answer. */
  said(text: string): void {
    this.spoke(text);
    this.narration.endMessage();
    this.answer = text;
  }

  thought(text: string): void {
    this.progressed();
    this.narration.aside('thinking', text);
  }

  toolStarted(id: string, name: string, input: unknown, writes: readonly unknown[] = []): void {
    expectText(id, name);
    this.progressed();
    if (this.openTools.has(id)) return;
    if (this.openTools.size < MAX_TRACKED) this.openTools.set(id, writes);
    this.narration.toolCall(id, name, input);
  }

  toolEnded(id: string, output: string, failed: boolean, whole?: string): void {
    expectText(id);
    if (!failed) for (const path of this.openTools.get(id) ?? []) this.edited(path);
    this.openTools.delete(id);
    this.narration.toolResult(id, output, failed, whole);
  }

  denied(tool: string): void {
    if (typeof tool === 'string' && this.deniedTools.size < MAX_TRACKED) this.deniedTools.add(tool);
  }

  retrying(fault: Fault, delayMs: number = 0): void {
    const { count = 0, totalDelayMs = 0 } = this.retry ?? {};
    this.retry = { fault, count: count + 1, delayMs, totalDelayMs: totalDelayMs + delayMs };
    this.narration.endMessage();
  }

  end(ending: Ending): void {
    if (ending.kind !== 'answered') expectText(ending.kind === 'fault' ? ending.fault.message : ending.message);
    this.ending = ending;
    this.retry = undefined;
    this.narration.endMessage();
  }

  private edited(path: unknown): void {
    const isPath = typeof path === 'string' && path !== '' && path.length <= LONGEST_PATH;
    if (isPath && this.editedFiles.size < MAX_EDITED_FILES) this.editedFiles.add(path);
  }
}
