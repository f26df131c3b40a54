// The file in an attempt's folder from which a restarted sidecar finishes its delivery.
import { existsSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Story } from '../../../shared/src/landing.js';
import { HUB_MESSAGES } from '../../../shared/src/messages.js';
import type { Logger } from '../../../shared/src/node/logger.js';
import { messageOf } from '../../../shared/src/problem.js';
import type { AttemptReport, CheckResult } from '../../../shared/src/result.js';
import type { Assignment } from '../attempt/attempt.js';
import { type AttemptFolder, KEEP_DAYS, leftFolders } from '../execution/attempt-folder.js';
import { removeTree } from '../execution/clean-up.js';
import { readSmallFile } from '../execution/small-file.js';
import type { Checkout } from '../workspace/checkout-state.js';
import type { SessionState } from './travelling-session.js';

const FILE = 'attempt.json';
const FORMAT = 1;
/** A task can write to it too. Muster's own may hold a long output, and a list of all that setup wrote. */
const LARGEST_FILE_BYTES = 128 * 1024 * 1024;
/** In case it is this delivery that brings the sidecar down. */
const MOST_RESUMES = 10;

export interface SavedAttempt {
  assignment: Assignment;
  /** Where its commands ran. */
  folder?: string;
  checkout?: Checkout;
  session: SessionState;
  baseline?: CheckResult[];
  /** As the hub told it, for a follow-up that pushes. */
  story?: Story;
  /** Of its latest checkpoint. */
  sequence: number;
  ranMs: number;
  resumes: number;
  /** Its files are then read as a sandboxed task's, whatever the settings have become. */
  isSandboxed?: boolean;
  /** How its run ended, and Muster's own artifacts by name. Absent while it runs. */
  ending?: { report: AttemptReport; records: Record<string, unknown> };
}

export function writeSaved(folder: AttemptFolder, saved: SavedAttempt): void {
  const draft = folder.file(`${FILE}.new`);
  writeFileSync(draft, JSON.stringify({ format: FORMAT, ...saved }), { mode: 0o600, flush: true });
  renameSync(draft, folder.file(FILE));
}

export function removeSaved(folder: AttemptFolder): void {
  rmSync(join(folder.root, FILE), { force: true, recursive: true });
}

function readSaved(folder: AttemptFolder): SavedAttempt {
  const { format, ...saved } = JSON.parse(readSmallFile(join(folder.root, FILE), LARGEST_FILE_BYTES) ?? '');
  if (format !== FORMAT) throw new Error('another version of Muster wrote its record');
  const { task_id, generation } = HUB_MESSAGES.task_assign.safeParse(saved.assignment).data ?? {};
  if (basename(folder.root) !== `${task_id}.${generation}`) throw new Error('its record is damaged');
  if (++saved.resumes > MOST_RESUMES) throw new Error(`its delivery was begun ${MOST_RESUMES} times`);
  return saved;
}

/** Goes through what an earlier run left. A folder that has no work to deliver, and is not kept, is removed. */
export async function findUnfinished(dataDir: string, logger: Logger): Promise<SavedAttempt[]> {
  const unfinished: SavedAttempt[] = [];
  for (const folder of await leftFolders(dataDir)) {
    if (existsSync(join(folder.root, FILE))) {
      try {
        unfinished.push(readSaved(folder));
      } catch (error) {
        logger.warn(
          { folder: folder.root, reason: messageOf(error) },
          `cannot deliver what an attempt left; it stays for ${KEEP_DAYS} days`,
        );
        await folder.keep();
        removeSaved(folder);
      }
    } else if (!folder.isKept) {
      const error = await removeTree(folder.root);
      if (error) logger.warn({ reason: error.message }, "cannot remove an attempt's folder");
    }
  }
  return unfinished.sort((first, second) => first.assignment.generation - second.assignment.generation);
}
