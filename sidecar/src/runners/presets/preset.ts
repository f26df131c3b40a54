import type { Usage } from '../../../../shared/src/result.js';
import type { Transcript } from './transcript.js';

export type JsonSchema = Record<string, unknown>;

export interface Invocation {
  folder: string;
  model?: string;
  /** The session to resume. */
  session?: string;
  /** What the preset's `schemaFor` made, and a file that holds it. */
  schema?: { json: string; file: string };
  budgetUsd?: number;
  /** The runner's `args`. */
  args: readonly string[];
}

/** Reads one run into its transcript. */
export interface EventReader<Event> {
  event(event: Event): void;
  stderr?(line: string): void;
  exited?(code: number | null): void;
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
  /** The arguments that print help, and the flags that it must list. */
  help: { args: readonly string[]; flags: readonly string[] };
  /** Added to the environment when the CLI is only asked for its help or its version. */
  quickStart?: Record<string, string>;
  /** It finds a session only from the folder that the session began in. */
  sessionsByFolder?: boolean;
  argv(invocation: Invocation): string[];
  /** The form of a schema that the CLI takes, if it can take this one. */
  schemaFor?(schema: JsonSchema): JsonSchema | undefined;
  read(transcript: Transcript): EventReader<Event>;
  /** A session's totals from the CLI's own files, for a run that ended before it printed them. */
  savedTotals?(session: string, env: Record<string, string>): Promise<Usage | undefined>;
}

/** Leaves `ours` out when the runner's `args` hold one of `flags`, since some CLIs refuse a flag given twice. */
export function unlessGiven(args: readonly string[], flags: readonly string[], ours: string[]): string[] {
  return args.some((arg) => flags.includes(arg.split('=')[0] ?? '')) ? [] : ours;
}

export function option(flag: string, value: string | number | undefined): string[] {
  return value === undefined ? [] : [flag, String(value)];
}
