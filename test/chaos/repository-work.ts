// The agent adds lines to its task's file, and writes each down outside the checkout, as a witness that is not Muster.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import type { TaskInput } from '../../shared/client/index.js';
import { createRepository } from '../e2e/fixtures/repository.js';
import { linesOf } from '../e2e/recovery-rig.js';
import { tempDir, tempFile } from '../support/index.js';
import type { PlannedWork } from './work-plan.js';
import { processesOf } from './workload.js';

const SCRIPT = `set -e
edit=0
while [ $edit -lt $EDITS ]; do
  edit=$((edit + 1))
  line="$MUSTER_TASK_ID.$MUSTER_GENERATION $MUSTER_ITERATION.$edit"
  echo "$line" >> "$MUSTER_TASK_ID.work"
  echo "$line" >> "$(dirname "$0")/record"
  if [ $COMMITS = true ] && [ $edit = 2 ]; then git add --all; git commit --quiet --message "$line"; fi
  sleep 0.2
done
echo edited
`;

export class RepositoryWork {
  private readonly origin = createRepository({ 'upstream.txt': '0\n' });
  private readonly folder = tempDir();
  private readonly script = tempFile('agent.sh', SCRIPT, this.folder);
  private moves = 0;

  get sidecarSettings() {
    return { slots: 2, checkpoint_interval: '300ms', runners: { editor: { command: ['sh', this.script] } } };
  }

  /** `earlier` has the ids of the tasks so far. A chain names the one before last, so that two run side by side. */
  input({ edits, commits, iterations, link }: PlannedWork, earlier: readonly string[]): TaskInput {
    const links = { follow_up_of: earlier.at(-2), starts_from: earlier.slice(-3, -1) };
    return {
      runner: 'editor',
      prompt: 'Add your lines.',
      workspace: { repo: this.origin.path },
      env: { EDITS: String(edits), COMMITS: String(commits) },
      setup: ['sleep 0.2'],
      verify: [`sleep 0.15; test $MUSTER_ITERATION -ge ${iterations}`],
      max_retries: 50,
      retry_backoff: '1ms',
      idempotency_key: `work-${earlier.length}`,
      ...(link !== 'none' && earlier.length > 1 && { [link]: links[link] }),
    };
  }

  /** So that tasks and attempts differ in their bases. */
  moveUpstream() {
    this.origin.commit({ 'upstream.txt': `${++this.moves}\n` });
  }

  writtenLines() {
    return linesOf(join(this.folder, 'record'));
  }

  /** The agents' lines in a checkout of `base` with the patch applied. Nothing if it does not apply. */
  linesWith(base: string, patch: string) {
    const { git, apply, path } = this.origin;
    try {
      git('checkout', '--quiet', '--force', '--detach', base);
      git('clean', '--force');
      apply(Buffer.from(patch));
    } catch {
      return undefined;
    }
    return readdirSync(path).flatMap((name) => (name.endsWith('.work') ? linesOf(join(path, name)) : []));
  }

  processes() {
    return processesOf(this.script);
  }
}
