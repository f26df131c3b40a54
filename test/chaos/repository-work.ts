// The agent adds lines to its task's file, and writes each down outside the checkout, as a witness that is not Muster.
import { join } from 'node:path';
import type { TaskInput } from '../../shared/client/index.js';
import { linesOf } from '../e2e/recovery-rig.js';
import { tempDir, tempFile } from '../support/index.js';
import { MAIN } from './origin.js';
import type { PlannedWork } from './work-plan.js';
import { processesOf } from './workload.js';

/**
 * Each run gets all answers so far, and adds a line for each beyond those that its file has. It does not compare their
 * texts, so an answer that is passed on twice shows twice.
 */
const SCRIPT = `set -e
attempt="$MUSTER_TASK_ID.$MUSTER_GENERATION"
file="$MUSTER_TASK_ID.work"
witness=$(dirname "$0")
write() { echo "$attempt $1" >> "$file"; echo "$attempt $1" >> "$witness/written"; }
prompt=$(cat)
told=0
held=$(grep -c " answer-" "$file" 2> /dev/null || true)
for answer in $(grep -o '"text": *"answer-[^"]*' "$MUSTER_TASK_FILE" | cut -d '"' -f 4); do
  told=$((told + 1))
  case $prompt in *"$answer"*) echo "$answer" >> "$witness/heard" ;; esac
  if [ $told -gt "\${held:-0}" ]; then write "$answer"; fi
done
edit=0
while [ $edit -lt $EDITS ]; do
  edit=$((edit + 1))
  write "$MUSTER_ITERATION.$edit"
  if [ $COMMITS = true ] && [ $edit = 2 ]; then git add --all; git commit --quiet --message "$attempt"; fi
  sleep 0.2
done
if [ $told -lt $QUESTIONS ]; then
  echo "$attempt" >> "$witness/asked"
  echo "{\\"question\\": \\"$attempt\\"}" > "$MUSTER_RESULT_FILE"
fi
echo edited
`;

/** A landing runs the task's checks under an id of its own. */
const IS_NO_LANDING = 'test -e $MUSTER_TASK_ID.work';

export const answerTo = (taskId: string, questionId: number) => `answer-${taskId}-${questionId}`;
export const fileOf = (taskId: string) => `${taskId}.work`;

export class RepositoryWork {
  private readonly folder = tempDir();
  private readonly script = tempFile('agent.sh', SCRIPT, this.folder);

  constructor(private readonly repo: string) {}

  get sidecarSettings() {
    const runners = { editor: { command: ['sh', this.script] } };
    return { slots: 2, checkpoint_interval: '300ms', runners, land: MAIN };
  }

  /** `earlier` has the ids of the tasks so far. A chain names the one before last, so that two run side by side. */
  input(plan: PlannedWork, earlier: readonly string[]): TaskInput {
    const { edits, commits, iterations, link, questions, landing } = plan;
    const links = { follow_up_of: earlier.at(-2), starts_from: earlier.slice(-3, -1) };
    const isFit = landing !== 'unfit';
    return {
      runner: 'editor',
      prompt: 'Add your lines.',
      workspace: { repo: this.repo },
      env: { EDITS: String(edits), COMMITS: String(commits), QUESTIONS: String(questions) },
      setup: ['sleep 0.2'],
      verify: [`sleep 0.15; if ${IS_NO_LANDING}; then test $MUSTER_ITERATION -ge ${iterations}; else ${isFit}; fi`],
      // Longer than any round, so that no timer frees a task that hangs.
      wait_for_answer: '3d',
      retry_backoff: '0s',
      idempotency_key: `work-${earlier.length}`,
      ...(link !== 'none' && earlier.length > 1 && { [link]: links[link] }),
    };
  }

  /** What the agents wrote down: the lines of their work, the answers in their prompts, or the attempts that asked. */
  witnessed(what: 'written' | 'heard' | 'asked') {
    return linesOf(join(this.folder, what));
  }

  processes() {
    return processesOf(this.script);
  }
}
