// Says what a prompt lacks, before anything is paid. The first release took such tasks, so a script still gets them queued.
import { setTimeout as delay } from 'node:timers/promises';
import type { Client, TaskInput } from '../../../shared/client/index.js';
import { workSources } from '../../../shared/src/chains.js';
import { AGENT_CLIS } from '../../../shared/src/preset-names.js';
import { DEFAULT_RUNNER, isFreeRunner, PROJECT_FILE } from '../../../shared/src/statuses.js';
import { listOf } from '../../../shared/src/task-rules.js';
import { findRoot } from '../clone/find-root.js';
import { UsageError } from '../exit-status.js';
import { isLive, note } from '../output/terminal.js';
import { someOf } from '../output/text.js';

const SIDECARS_ASKED = 200;
const SECONDS_TO_STOP = 5;

async function sayRunnerIsMissing(client: Client, hasDefaults: boolean): Promise<void> {
  const agents = await client.agents().all(SIDECARS_ASKED);
  const offered = new Set(agents.flatMap(({ runners }) => runners.map(({ name }) => name)));
  if (offered.has(DEFAULT_RUNNER)) return;
  const forPrompts = [...offered].filter((name) => !isFreeRunner(name));
  const choice = forPrompts.length > 0 ? `The sidecars offer ${someOf(forPrompts)}` : 'No sidecar offers one yet';
  if (hasDefaults)
    throw new UsageError(`the prompt has no runner; give --runner, or "runner" in ${PROJECT_FILE}. ${choice}`);
  note(
    `the prompt has no runner, so it needs a sidecar with a wake_command; give --runner, or run muster init in a repository. ${choice}`,
  );
}

async function sayRepositoryIsMissing(isCodingAgent: boolean): Promise<void> {
  const isInClone = findRoot() !== undefined;
  if (!isInClone && !isCodingAgent) return;
  const advice = isInClone ? 'run muster init, or give --repo' : 'give --repo, or run muster init in a clone';
  note(`the prompt has no repository, so the runner gets no checkout and leaves no patch; ${advice}`);
  if (!isCodingAgent || !isLive(process.stderr)) return;
  note(`submitting in ${SECONDS_TO_STOP} seconds; Ctrl-C stops it, and --no-project skips this wait`);
  await delay(SECONDS_TO_STOP * 1_000);
}

/** `tasks` have all of their defaults. With `--no-project` the user has said that no repository is meant. */
export async function sayWhatIsMissing(
  client: Client,
  tasks: readonly TaskInput[],
  { hasDefaults, wantsProject }: { hasDefaults: boolean; wantsProject: boolean },
): Promise<void> {
  const prompts = tasks.filter(
    (task) => task.prompt !== undefined && task.command === undefined && task.follow_up_of === undefined,
  );
  if (prompts.some(({ runner }) => runner === undefined)) await sayRunnerIsMissing(client, hasDefaults);
  const homeless = prompts.filter(
    (task) => !task.workspace && task.cwd === undefined && workSources(task).length === 0,
  );
  if (homeless.length === 0 || !wantsProject) return;
  await sayRepositoryIsMissing(homeless.some(({ runner }) => AGENT_CLIS.some((name) => listOf(runner).includes(name))));
}
