import type { Clock } from '../../../../shared/src/clock.js';
import type { Usage } from '../../../../shared/src/result.js';
import type { CliHome } from '../local-session.js';
import type { ToolServer } from '../runner.js';
import type { Access, Outside } from './access/access.js';
import type { CliPlace, HomeFile } from './cli-home.js';
import type { RunState } from './run-state.js';

export type JsonSchema = Record<string, unknown>;

export interface Invocation {
  /** As the CLI sees it. */
  folder: string;
  /** It runs in Muster's sandbox. */
  isSandboxed?: boolean;
  model?: string;
  /** The session to resume. */
  session?: string;
  /** What the preset's `schemaFor` made, and a file that holds it. */
  schema?: { json: string; file: string };
  budgetUsd?: number;
  askTool?: ToolServer;
  /** The runner's `args`. */
  args: readonly string[];
  /** The runner's `repository_settings`. */
  repositorySettings?: boolean;
}

export interface ReadingContext extends CliPlace {
  clock: Clock;
}

/** Reads one run into its state. */
export interface EventReader<Event> {
  event(event: Event): void;
  stderr?(line: string): void;
  exited?(code: number | null): Promise<void>;
}

/** Adds up the tokens in the lines of a session's file. */
export interface SessionMeter {
  read(line: Buffer): void;
  /** Takes the lines before those, if the CLI may write one of them again. */
  skip?(line: Buffer): void;
  /** All the tokens in those lines. */
  readonly used: Usage | undefined;
  /** What the CLI would count on from if it resumed after them, if they say. A killed run may be missing from it. */
  readonly totals?: Usage;
}

/** How a CLI keeps a session: as one file of JSON lines. */
export interface SessionFormat {
  /** The CLI's own folder. */
  home(env: Record<string, string>): string | undefined;
  /** A glob, under that folder, for a session's file. */
  pattern(id: string): string;
  /** Where a restored session goes, for a run in `folder`. `earlierName` is another machine's, and no path to trust. */
  nameFor(id: string, earlierName: string, folder: string): string;
  /** What a line becomes when it is restored. Empty to leave it out. */
  restoredLine?(line: string): string;
  /** Mends what the CLI did to the file as it was stopped. */
  beforeResume?(file: HomeFile): Promise<void>;
  /** `before` are the totals where the lines begin. */
  meter(before: Usage | undefined): SessionMeter;
  /** The CLI prints usage only at the end, so its file is read while it runs. */
  printsUsageLate?: boolean;
  /** The CLI files a session under its folder's path. Such a session travels only between sandboxes. */
  isByFolder?: boolean;
  /** For a CLI that keeps no totals: the sum over a session's files, those of its subagents included. */
  savedTotals?(id: string, home: CliHome): Promise<Usage | undefined>;
}

/** What differs between agent CLIs. `Event` is the part of their JSON lines that the preset reads. */
export interface Preset<Event = never> {
  title: string;
  program: string;
  /** The command that installs its latest version. */
  install: string;
  /** How to sign in, as a clause. */
  login: string;
  variables: readonly string[];
  /** By the variable that switches it to a cloud, those that it then gets too. */
  switchedVariables?: Record<string, readonly string[]>;
  /** Set for its runs, unless they are set already. */
  defaultEnv?: Record<string, string>;
  /** With one of these it does not use the login that it has stored. */
  keyVariables: readonly string[];
  /** The arguments that print help, and the flags that it must list. */
  help: { args: readonly string[]; flags: readonly string[] };
  /** Added to the environment when the CLI is only asked for its help or its version. */
  quickStart?: Record<string, string>;
  /** A free check that the CLI's own sandbox starts, if it uses one with these `args`. */
  sandboxCheck?: {
    argv(args: readonly string[], isSandboxed: boolean): string[] | undefined;
    failure: RegExp;
    fix: string;
  };
  /** What to add to the runner's `args` so that these tools are allowed. Undefined if they all are already. */
  argumentToAllow?(tools: readonly string[], args: readonly string[]): string | undefined;
  /** Commands of its own that would spend tokens on the session and never pass the prompt on. */
  costlyCommands?: RegExp;
  /** How it reaches its model from Muster's sandbox. It throws if there is no login that works there. */
  access(outside: Outside): Access;
  argv(invocation: Invocation): string[];
  /** It cannot be given `askTool`, and writes its question to the result file as a command does. */
  takesNoTools?: boolean;
  /** The form of a schema that the CLI takes, if it can take this one. */
  schemaFor?(schema: JsonSchema): JsonSchema | undefined;
  read(state: RunState, context: ReadingContext): EventReader<Event>;
  sessions: SessionFormat;
}

/** What an agent CLI is, however it is spoken to. */
export type Program = Omit<Preset, 'keyVariables' | 'access' | 'argv' | 'read' | 'sessions'>;

/** Leaves `ours` out when the runner's `args` hold one of `flags`, since some CLIs refuse a flag given twice. */
export function unlessGiven(args: readonly string[], flags: readonly string[], ours: string[]): string[] {
  return args.some((arg) => flags.includes(arg.split('=')[0] ?? '')) ? [] : ours;
}

export function option(flag: string, value: string | number | undefined): string[] {
  return value === undefined ? [] : [flag, String(value)];
}
