// What an attempt has made so far, as the hub keeps it: a manifest, and up to five parts that it names by their hash.

import { z } from 'zod';
import { heardSchema } from './dialogue.js';
import { objectIdSchema as objectId } from './git-names.js';
import { LIMITS } from './limits.js';
import { changesSchema, checkResultSchema, usageSchema } from './result.js';
import { globListSchema, sha256Schema as sha256 } from './task-spec.js';
import { longList } from './validation.js';

/** `patch` is also the artifact `changes.patch`. `bundle` is a git bundle that builds on `base_commit`. */
export const CHECKPOINT_PARTS = ['patch', 'own_patch', 'bundle', 'session', 'transcript'] as const;
export type CheckpointPart = (typeof CHECKPOINT_PARTS)[number];

const shortText = z.string().max(4_096);

export const ASIDE_KINDS = [
  'stash',
  'branch',
  'tag',
  'detached',
  'earlier',
  'unfinished',
  'submodule',
  'worktree',
] as const;

/** Work that is saved, and is not in the result. */
export const asideSchema = z.object({
  kind: z.enum(ASIDE_KINDS),
  name: shortText.describe("A branch's or a tag's name, a stash's message, an operation, or a folder"),
  ref: shortText.describe('Its name in the bundle, under refs/muster/'),
  commit: objectId.describe('For a submodule or a worktree, it holds one file: changes.patch'),
});
export type Aside = z.infer<typeof asideSchema>;

export const conflictSchema = z.object({
  commit: objectId.describe('The merge as Muster left it for the agent, with its markers'),
  paths: z.array(shortText).max(LIMITS.conflictsNamed).describe('The files that have markers'),
  unmarked: z
    .array(shortText)
    .max(LIMITS.conflictsNamed)
    .optional()
    .describe('Those that can have none, such as binary files, and are still as the merge left them'),
});

export const workSchema = z.object({
  base_commit: objectId.describe('The commit of the repository that the work builds on'),
  commit: objectId.describe('All of the work'),
  head: objectId.describe("The agent's last commit. What `commit` adds to it was not committed"),
  before_setup: objectId
    .optional()
    .describe('The work without the files that only setup and the checks wrote, if it has any'),
  start: objectId.optional().describe("What the task began with, if that is more than the base: other tasks' work"),
  local: z
    .object({
      commit: objectId.describe('The base with those changes. The patch builds on this, and so leaves them out'),
      sent: objectId.describe('`local_changes.commit`, as it was sent'),
    })
    .optional()
    .describe("The user's local changes, if the work started from any"),
  protect: z
    .object({ globs: globListSchema, start: objectId })
    .optional()
    .describe("The task's `protect`, or the part that it inherits, and the commit that this is judged against"),
  branch: shortText.nullable().describe("The branch that the agent was on, unless that was the task's own"),
  ref: shortText.nullable().describe("The task's `workspace.ref`"),
  asides: z.array(asideSchema).max(LIMITS.asides),
  lfs: objectId.nullable().describe('A commit whose files are the new Git LFS objects, laid out as in lfs/objects'),
  conflict: conflictSchema.nullable().describe('A merge of earlier work whose conflicts are not resolved yet'),
  changes: changesSchema.optional().describe('What the patch holds'),
  patch: sha256,
  own_patch: sha256.optional().describe("This task's part of the patch, if it started from other tasks' work"),
  bundle: sha256.nullable().describe('Null when there is no commit but the base'),
});
export type Work = z.infer<typeof workSchema>;

export const SESSION_ID = /^\w[\w-]{0,127}$/;

export const sessionSchema = z.object({
  id: z.string().regex(SESSION_ID),
  preset: z.string().max(64),
  path: z.string().max(1_024).describe("Where the CLI kept the session's file, under its own folder"),
  totals: usageSchema.nullable().describe('What the session has used. All of it has been charged'),
  sha256: sha256.describe('Of the part, which is that file, masked and compressed with gzip'),
});
export type SavedSession = z.infer<typeof sessionSchema>;

export const manifestSchema = z.object({
  sequence: z.int().min(1).describe('Rises within an attempt'),
  work: workSchema.nullable().describe('Null for a task with no workspace'),
  session: sessionSchema.nullable(),
  transcript: sha256.optional().describe('Of the part, which is lines of JSON, masked and compressed with gzip'),
  baseline: longList(checkResultSchema).optional().describe('The checks of `verify_first`, for a later attempt'),
  usage: usageSchema.optional().describe("The attempt's total so far"),
  heard: heardSchema.optional().describe('The last message that the session holds, or else that a run has acted on'),
});
export type Manifest = z.infer<typeof manifestSchema>;

/** As people see it. The session is for sidecars only. */
export const checkpointSchema = z.object({
  generation: z.int(),
  saved_at: z.string().meta({ format: 'date-time' }),
  late: z.boolean().describe('It came after its attempt had closed, and no attempt starts from it'),
  work: workSchema.nullable(),
  has_session: z.boolean(),
  has_transcript: z.boolean().optional(),
});
export type Checkpoint = z.infer<typeof checkpointSchema>;

/** The hash of each part that a manifest names. */
export function partsOf({ work, session, transcript }: Omit<Manifest, 'sequence'>): Map<CheckpointPart, string> {
  const hashes = {
    patch: work?.patch,
    own_patch: work?.own_patch,
    bundle: work?.bundle,
    session: session?.sha256,
    transcript,
  };
  return new Map(CHECKPOINT_PARTS.flatMap((part) => (hashes[part] ? [[part, hashes[part]] as const] : [])));
}

/** Whether the patch on its base is all that there is, so that a sidecar of the first release can carry on from it. */
export function isOnePatch({ base_commit, head, asides, lfs, conflict, local }: Work): boolean {
  return head === base_commit && asides.length === 0 && !lfs && !conflict && !local;
}

/** The commit that the patch is the difference from. */
export function patchBase({ base_commit, local }: Pick<Work, 'base_commit' | 'local'>): string {
  return local?.commit ?? base_commit;
}

export const BUNDLE_REFS = 'refs/muster/';

/** The name, under `refs/`, that `muster fetch` gives to a ref of an attempt's bundle, such as `work`. */
export function fetchedRef(taskId: string, generation: number, ref: string): string {
  return `muster/${taskId}.${generation}/${ref}`;
}
