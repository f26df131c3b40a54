import { type GitPath, shown } from './repository.js';
import { type Difference, isAbsent, pathsOf } from './trees.js';

/** What applying did, as `--json` prints it. */
export interface Outcome {
  status: 'applied' | 'conflict' | 'already_there' | 'no_changes';
  /** Those that it changed, from the top of the checkout. */
  files: string[];
  /** These three are among `files`. */
  added: string[];
  deleted: string[];
  conflicts: string[];
  /** Those that it made, oldest first. */
  commits: { commit: string; subject: string }[];
  /** The ref that holds the uncommitted edits as they were, if there were any. */
  safety_copy: string | null;
}

/** An outcome, and what the user has to know or do after it. */
export interface Report {
  outcome: Outcome;
  advice: string[];
}

export function nothingDone(status: Outcome['status']): Report {
  return {
    outcome: { status, files: [], added: [], deleted: [], conflicts: [], commits: [], safety_copy: null },
    advice: [],
  };
}

export function outcomeOf(
  changes: readonly Difference[],
  conflicts: readonly GitPath[],
  commits: Outcome['commits'],
  copy: string | undefined,
): Outcome {
  const conflicted = new Set(conflicts);
  const lacking = (side: 'was' | 'now'): string[] =>
    pathsOf(changes.filter((change) => isAbsent(change[side]) && !conflicted.has(change.path)))
      .sort()
      .map(shown);
  return {
    status: conflicts.length > 0 ? 'conflict' : 'applied',
    files: [...new Set([...pathsOf(changes), ...conflicts])].sort().map(shown),
    added: lacking('was'),
    deleted: lacking('now'),
    conflicts: conflicts.map(shown),
    commits,
    safety_copy: copy ?? null,
  };
}
