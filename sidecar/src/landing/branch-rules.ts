// The checks that a branch sets for itself, in its `muster.yaml`.
import { z } from 'zod';
import { formatBytes, LIMITS } from '../../../shared/src/limits.js';
import { checkWritten } from '../../../shared/src/loosen.js';
import { parseSource } from '../../../shared/src/node/parse-source.js';
import { decodeText } from '../../../shared/src/node/text-file.js';
import { summarizeErrors, UserError } from '../../../shared/src/problem.js';
import { fullStep } from '../../../shared/src/setup-steps.js';
import { PROJECT_FILE } from '../../../shared/src/statuses.js';
import { type Command, taskInputSchema } from '../../../shared/src/task-spec.js';
import { suggestion } from '../../../shared/src/validation.js';
import type { Git } from '../workspace/git.js';

const { setup, verify, env } = taskInputSchema.shape;
/** The other fields are for the CLI, which may be newer than this sidecar. */
const rulesSchema = z.object({ setup, verify, env });

/** Checks, with what they need. */
export interface Suite {
  setup: Command[];
  verify: Command[];
  env: Record<string, string>;
}

export const NO_RULES: Suite = { setup: [], verify: [], env: {} };

async function readFile(git: Git, commit: string): Promise<Buffer | undefined> {
  const found = await git.fed(`${commit}:${PROJECT_FILE}\n`).run('cat-file', '--batch-check', '--follow-symlinks');
  if (found.endsWith(' missing')) return undefined;
  const [blob = '', type, size] = found.split(' ');
  if (type !== 'blob') throw new UserError(`${PROJECT_FILE} is neither a file nor a link to one in the repository`);
  if (Number(size) > LIMITS.taskRequestBytes) {
    throw new UserError(`${PROJECT_FILE} is past the limit of ${formatBytes(LIMITS.taskRequestBytes)}`);
  }
  return git.bytes('cat-file', 'blob', blob);
}

/** Throws a `UserError` for a file that cannot be read, since to pass over it would land unchecked work. */
export async function readBranchRules(git: Git, commit: string): Promise<Suite> {
  const bytes = await readFile(git, commit);
  if (!bytes) return NO_RULES;
  const { value = {} } = parseSource(decodeText(bytes, PROJECT_FILE), PROJECT_FILE);
  const checked = checkWritten(rulesSchema, value);
  if (checked.errors) throw new UserError(`${PROJECT_FILE}: ${summarizeErrors(checked.errors)}`);
  const unknown = Object.keys(value as object).find((key) => !(key in taskInputSchema.shape));
  if (unknown !== undefined) {
    const meant = suggestion(unknown, ['setup', 'verify']);
    throw new UserError(`${PROJECT_FILE}: there is no field ${JSON.stringify(unknown)}${meant}`);
  }
  const rules = { ...NO_RULES, ...checked.value };
  return { ...rules, setup: rules.setup.map((step) => fullStep(step).run) };
}
