// A repository can name any server for its Git LFS files, in `.lfsconfig`.
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { Git } from './git.js';
import type { RepositoryGate } from './repository-gate.js';

const FILE = '.lfsconfig';
const ADDRESS_KEY = /^(?:lfs\.(?:push)?url|remote\.[^.]+\.lfs(?:push)?url)$/i;
/** These would have git read another file, or Git LFS choose another remote or run a program. */
const FAR_REACHING_KEY = /^(?:include|remote\.|lfs\.extension\.)/i;
/** Git LFS reads git's listing as lines of `key=value`, in which one setting could pass for another. */
const PLAIN_SETTING = /^[^=\p{Cc}]+(?:\n\P{Cc}*)?$/u;

function refusal(fault: string): AttemptFailure {
  return new AttemptFailure('invalid_task', `The repository's ${FILE} ${fault}, so its Git LFS server is not known.`);
}

/** Throws unless each server that HEAD names may be used. */
export async function requireLfsAllowed(git: Git, gate: RepositoryGate | undefined): Promise<void> {
  const entry = gate && (await git.run('ls-tree', '--full-tree', 'HEAD', '--', FILE));
  if (!entry) return;
  if (!entry.startsWith('100')) throw refusal('is not a file');
  // Attributes can make the file differ from its blob, and Git LFS reads the one or the other.
  for (const source of [`--blob=HEAD:${FILE}`, `--file=${FILE}`]) {
    const { stdout } = await git.try('config', '-z', '--no-includes', source, '--list');
    for (const setting of stdout.toString().split('\0').slice(0, -1)) {
      const [key = '', value = ''] = setting.split('\n');
      if (!PLAIN_SETTING.test(setting)) throw refusal('has a setting that is not plain text');
      if (ADDRESS_KEY.test(key)) gate.require(value.replace(/\/info\/lfs\/?$/, ''), 'The Git LFS server');
      else if (FAR_REACHING_KEY.test(key)) throw refusal(`sets ${JSON.stringify(key.slice(0, 100))}`);
    }
  }
}
