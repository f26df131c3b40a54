import { join } from 'node:path';
import type { Aside, Work } from '../../../shared/src/checkpoint.js';
import type { TaskSpec } from '../../../shared/src/task-spec.js';
import { confined } from './confinement.js';
import { Git, type GitAccess, type GitPath } from './git.js';

export type Workspace = NonNullable<TaskSpec['workspace']>;

/** What only setup and the checks have written. */
export interface ToolFiles {
  /** The mode and the blob that a tool left at each path. */
  written: [GitPath, string][];
  /** `written` as it was before the runner first ran. The agent may have had a hand in what came later. */
  beforeRunner?: [GitPath, string][];
  /** When each ran. That tells whose a file is which is too large to read. */
  spans: { from: number; to?: number }[];
  /** While a tool runs: the paths that the agent had changed before. */
  shielded?: GitPath[];
}

/** A commit that holds other tasks' work, or none, and the commit of the repository that it builds on. */
export interface Start {
  commit: string;
  base: string;
}

/** What Muster knows of an attempt's checkout. It is plain JSON, so that it outlives the sidecar. */
export interface Checkout {
  folder: string;
  repo: string;
  ref: string | null;
  /** The task's own. */
  branch: string;
  /** The commit of the repository that the attempt began on. */
  startBase: string;
  /** The repository's branches at that time, unless they are too many. The agent may have pushed any other. */
  branches?: string[];
  /** HEAD, as the agent first saw it. */
  startHead: string;
  /** What the task began with, in this attempt or an earlier one. */
  start: Start;
  /** The user's local changes, which `start` holds too and the patch leaves out. `sent` is their commit as it came. */
  local?: Start & { sent: string };
  /** The globs of `protect`, or those that it has from the task which it follows, and what they are judged against. */
  protect?: { globs: string[]; start: Start };
  madeAt: number;
  usesLfs: boolean;
  /** Setup made it a sparse checkout. */
  isSparse?: boolean;
  /** `startHead` holds the work of other tasks. */
  inherits: boolean;
  /** The branch that setup left HEAD on, which it will make again. */
  setupBranch?: string;
  /** Muster's merge, if it has conflicts. */
  conflict?: NonNullable<Work['conflict']>;
  /** Earlier work that could not be put back into this checkout, and travels on. */
  carried: Aside[];
  /** How many stashes, branches and the like it has from other tasks. */
  asidesAtStart: number;
  tools: ToolFiles;
  /** The latest snapshot, which stands in for a `.git` that the agent removes. `madeOf` is its tree and parents. */
  last: {
    base: string;
    head: string;
    commit: string;
    asides: Aside[];
    lfs?: string | null;
    madeOf?: string;
    at?: number;
  };
}

export function gitIn(access: GitAccess, folder: string): Git {
  return new Git(confined(access), folder).at(join(folder, '.git'), folder);
}
