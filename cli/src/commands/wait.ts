import type { Command } from 'commander';
import { systemClock } from '../../../shared/src/clock.js';
import { formatDuration } from '../../../shared/src/duration.js';
import { EXIT } from '../exit-status.js';
import { milliseconds, requireTasksOrBatch } from '../flag-values.js';
import { addExamples, BATCH_HELP, TASK_ID_HELP } from '../help.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { resolveBatch, resolveTasks } from '../hub-access/ids.js';
import { note } from '../output/terminal.js';
import { waitForBatch, waitForTasks } from '../watching/wait-for.js';

export function define(command: Command): void {
  command
    .argument('[id...]', TASK_ID_HELP)
    .option('--batch <batch>', BATCH_HELP)
    .option('--timeout <duration>', 'stop waiting after this long, and exit with 124', milliseconds);
  addHubFlags(command);
  command.addHelpText('after', '\nThe exit status is 0 only if every task completed. Ctrl-C cancels nothing.');
  addExamples(command, 'muster wait 5e1f09c2 77d0a3b8', 'muster wait --batch friday --timeout 2h');
  command.action(async (ids: string[], options: HubOptions & { batch?: string; timeout?: number }) => {
    const { batch, timeout, json } = options;
    requireTasksOrBatch(command, ids, batch);
    const limit = new AbortController();
    const timer = timeout === undefined ? undefined : systemClock.after(timeout, () => limit.abort());
    const how = { json, signal: limit.signal };
    try {
      await withHub(options, async (client) => {
        // Asked once first, so that a wrong address is an error and not an outage to wait out.
        await client.whoami();
        if (batch === undefined) await waitForTasks(client, await resolveTasks(client, ids), how);
        else await waitForBatch(client, await resolveBatch(client, batch), how);
      });
    } catch (error) {
      if (!limit.signal.aborted) throw error;
      process.exitCode = EXIT.timedOut;
      note(`not ended after ${formatDuration(timeout ?? 0)}; nothing was cancelled`);
    } finally {
      timer?.cancel();
    }
  });
}
