import type { Command } from 'commander';

interface CommandEntry {
  name: string;
  group: string;
  summary: string;
  load(): Promise<{ define(command: Command): void }>;
}

type Row = [name: string, summary: string, load: CommandEntry['load']];

async function loadSidecar(): ReturnType<CommandEntry['load']> {
  (await import('./v8-flags.js')).keepForksCheap();
  return import('./commands/sidecar.js');
}

const JOBS: Record<string, Row[]> = {
  'Start here': [
    ['dev', 'Start a hub and a sidecar together on this machine', () => import('./commands/dev.js')],
    ['init', "Write muster.yaml, with this repository's setup and checks", () => import('./commands/init.js')],
  ],
  'Ask for work': [
    ['run', 'Run a task, stream its log and exit with its exit code', () => import('./commands/run.js')],
    ['submit', 'Queue a task, or a file of them', () => import('./commands/submit.js')],
    ['follow-up', "Queue a task that carries on from another's work", () => import('./commands/follow-up.js')],
    ['schedule', 'Submit a task or a file at set times', () => import('./commands/schedule.js')],
    ['mcp', 'Let your own coding agent ask for work, over MCP', () => import('./commands/mcp.js')],
  ],
  'See how it goes': [
    ['status', 'Show what needs attention, the queue and the fleet', () => import('./commands/status.js')],
    ['ls', 'List tasks, newest first', () => import('./commands/ls.js')],
    ['batches', 'List batches, newest first', () => import('./commands/batches.js')],
    ['search', 'Find tasks by words of their prompts, answers and paths', () => import('./commands/search.js')],
    ['show', 'Show a task or a batch', () => import('./commands/show.js')],
    ['logs', "Print a task's log", () => import('./commands/logs.js')],
    ['wait', 'Wait for tasks or a batch to end', () => import('./commands/wait.js')],
  ],
  'Step in': [
    ['tell', "Answer a task's question, or steer its agent", () => import('./commands/tell.js')],
    ['budget', "Show or change the month's limit or a batch's cap", () => import('./commands/budget.js')],
    ['cancel', 'Cancel tasks or a batch', () => import('./commands/cancel.js')],
    ['retry', 'Queue ended tasks, a batch or the dead letters again', () => import('./commands/retry.js')],
  ],
  'Review and take the work': [
    ['review', 'Go through finished work, and accept, land or reject it', () => import('./commands/review.js')],
    ['diff', "Print a task's patch, or its latest checkpoint's", () => import('./commands/diff.js')],
    ['land', 'Accept work, and put it on a branch or in a pull request', () => import('./commands/land.js')],
    ['apply', "Merge a task's work into this checkout", () => import('./commands/apply.js')],
    ['fetch', "Fetch a task's commits, stashes and branches into this clone", () => import('./commands/fetch.js')],
    ['artifacts', "List or download a task's artifacts", () => import('./commands/artifacts.js')],
  ],
  'Run machines': [
    ['sidecar', "Start a sidecar, which runs a hub's tasks", loadSidecar],
    ['doctor', "Check a sidecar's settings, hub, token and runners", () => import('./commands/doctor.js')],
    ['agents', 'List sidecars, with their runners, circuits and health', () => import('./commands/agents.js')],
    ['drain', 'Give a sidecar no new work', () => import('./commands/drain.js')],
    ['resume', 'Give a drained sidecar work again', () => import('./commands/resume.js')],
    ['reset-circuits', "Close a sidecar's circuits", () => import('./commands/reset-circuits.js')],
    [
      'remove-agent',
      'Forget an offline sidecar, and requeue its tasks now',
      () => import('./commands/remove-agent.js'),
    ],
  ],
  'Run a hub': [
    ['hub', 'Start a hub', () => import('./commands/hub.js')],
    ['token', 'Create, list and revoke tokens', () => import('./commands/token.js')],
    ['queue', 'Pause or resume the assignment of tasks', () => import('./commands/queue.js')],
    ['backup', 'Copy the SQLite store of a hub, even a running one', () => import('./commands/backup.js')],
    ['migrate', "Move a stopped hub's SQLite store to PostgreSQL", () => import('./commands/migrate.js')],
  ],
};

export const COMMANDS: CommandEntry[] = Object.entries(JOBS).flatMap(([group, rows]) =>
  rows.map(([name, summary, load]) => ({ name, group, summary, load })),
);
