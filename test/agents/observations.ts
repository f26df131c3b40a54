import { readdirSync, readFileSync } from 'node:fs';
import { applyPatch } from '../e2e/fixtures/repository.js';
import { runProcess } from '../support/index.js';
import { TOKENS_PER_ANSWER } from './model-dialects.js';

export const tokensOf = (answers: number) => ({
  input_tokens: answers * TOKENS_PER_ANSWER.input,
  cached_input_tokens: answers * TOKENS_PER_ANSWER.cached,
  output_tokens: answers * TOKENS_PER_ANSWER.output,
});

export const runThenAnswer = (command: string) => (request) =>
  request.afterTool ? { text: 'All done.' } : { command };

/** From /proc, since a sandboxed tool has process ids of its own. */
export function processesOf(taskId: string) {
  return readdirSync('/proc').filter((pid) => {
    try {
      return /^\d+$/.test(pid) && readFileSync(`/proc/${pid}/environ`, 'utf8').includes(`MUSTER_TASK_ID=${taskId}`);
    } catch {
      return false;
    }
  });
}

export const isRunning = async (command: string) =>
  (await runProcess(['ps', '-A', '-o', 'args='])).stdout.split('\n').includes(command);

export const keyIn = (headers) => headers['x-api-key'] ?? headers['x-goog-api-key'] ?? headers.authorization?.slice(7);

/** Saves all that the sandbox holds of variables, arguments and files, in a form that masking does not touch. */
export const LOOK_AROUND =
  '{ cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; find /sandbox /tmp -type f -size -2000k -exec cat {} +; } 2>/dev/null | base64 > seen.txt';
export const seenBy = async (hub, id, repo) =>
  Buffer.from((await applyPatch(hub, id, repo)).read('seen.txt'), 'base64').toString();
