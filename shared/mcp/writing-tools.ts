// The tools that spend money or stop work. Each lists the fields that it takes, and none of those lands or pushes.
import { z } from 'zod';
import { type Client, HubError, type Task, type TaskInput } from '../client/index.js';
import { UserError } from '../src/problem.js';
import { LANDING_RUNNER } from '../src/statuses.js';
import { strictObject } from '../src/validation.js';
import { taskId, wholeId } from './find-task.js';
import { taskFacts } from './task-facts.js';
import { clipped } from './text-page.js';
import { type Answer, callText, type Tool, tool, type Workplace } from './tool.js';

const SIDECARS_ASKED = 200;
const MOST_RUNNERS = 20;
const NOTE_LENGTH = 1_000;

const text = (description: string): z.ZodOptional<z.ZodString> => z.string().optional().describe(description);
const commands = (description: string): z.ZodOptional<z.ZodArray<z.ZodString>> =>
  z.array(z.string()).optional().describe(description);

const OF_EVERY_SUBMISSION = {
  timeout: text('The deadline of one attempt, such as "30m" or "2h"'),
  max_cost_usd: z.number().optional().describe('The most that it may spend, over all attempts'),
  wait_for_answer: text('Lets the agent ask a question, and says how long it then waits for tell_task, such as "1h"'),
  idempotency_key: text(
    'A text that is unique to this request, such as a UUID. Give one: a repeat with the same key and fields returns the first task, and is not paid for again',
  ),
};
const LOCAL_CHANGES = {
  local_changes: z.boolean().optional().describe("Start from this clone's unpushed commits and uncommitted edits too"),
};

/** Only a caller with a folder is offered the field. */
function localChangesIn(workplace: Workplace | undefined): typeof LOCAL_CHANGES {
  return (workplace ? LOCAL_CHANGES : {}) as typeof LOCAL_CHANGES;
}

/** This is advice, so a failure to get it must not hide that the task was stored. */
async function runnersOnOffer(client: Client): Promise<string[] | undefined> {
  const sidecars = await client
    .agents()
    .all(SIDECARS_ASKED)
    .catch(() => undefined);
  const names = sidecars?.flatMap(({ runners }) => runners.map(({ name }) => name));
  return names && [...new Set(names)].filter((name) => name !== LANDING_RUNNER).slice(0, MOST_RUNNERS);
}

function explainRepeat(error: unknown): never {
  const id = error instanceof HubError ? error.problem?.task_id : undefined;
  if (id === undefined) throw error;
  const ways = `Call ${callText('get_result', { id })} for that task, or give a new key for a new one`;
  throw new UserError(`nothing was submitted: this idempotency_key was used with other fields. ${ways}`);
}

async function submit(
  client: Client,
  { local_changes = false, ...given }: Omit<TaskInput, 'local_changes'> & { local_changes?: boolean },
  workplace: Workplace | undefined,
): Promise<Answer> {
  const { task: input, notes } = (await workplace?.complete(client, given, local_changes)) ?? {
    task: given,
    notes: [],
  };
  const task: Task = await client.submit(input).catch(explainRepeat);
  return {
    facts: {
      ...taskFacts(task),
      runners_on_offer: task.waiting?.reason === 'no_agent' ? await runnersOnOffer(client) : undefined,
      notes: notes.length > 0 ? notes.map((note) => clipped(note, NOTE_LENGTH)) : undefined,
    },
  };
}

function submitTask(workplace: Workplace | undefined): Tool {
  const place = workplace
    ? 'Inside a repository, a prompt works on a fresh checkout of what has been pushed of it, and takes its runner, setup and checks from muster.yaml.'
    : 'Give "runner" and "repo" with a prompt: without "repo" the agent has no checkout and leaves no diff.';
  return tool({
    name: 'submit_task',
    description: `Queue a task for a coding agent, or a shell command, to run unattended on another machine. It returns at once with the task's id; then call wait_for_task. The agent sees nothing of this conversation, so the prompt must say all that it needs. ${place} A task may cost money.`,
    effect: 'adds',
    input: strictObject({
      prompt: text('What the agent is to do'),
      command: text('A line for sh -c, in place of a prompt and a runner'),
      runner: text('Which agent takes the prompt, such as "claude" or "codex"'),
      model: text("By default the runner's own"),
      repo: text('The git address of the repository, as the other machine can fetch it'),
      ref: text('The branch, tag or commit to start from'),
      setup: commands('Shell commands that prepare the checkout, such as "npm ci"'),
      verify: commands('Shell commands that must pass, such as "npm test". The agent is given their failures to fix'),
      name: text('A short title for lists'),
      ...OF_EVERY_SUBMISSION,
      ...localChangesIn(workplace),
    }),
    async run({ repo, ref, ...fields }, client): Promise<Answer> {
      if (repo === undefined && ref === undefined) return submit(client, fields, workplace);
      const address = repo ?? workplace?.thisRepo;
      if (address === undefined) throw new UserError('"ref" needs "repo"');
      return submit(client, { ...fields, workspace: { repo: address, ...(ref !== undefined && { ref }) } }, workplace);
    },
  });
}

function followUp(workplace: Workplace | undefined): Tool {
  return tool({
    name: 'follow_up',
    description:
      "Ask for more work on a task's result. It queues a new task, with a new id, that has the earlier one's settings, changes and conversation. If the earlier task has not ended, the new one waits for it. It may cost money.",
    effect: 'adds',
    input: strictObject({
      id: taskId,
      prompt: z.string().describe('What to do next'),
      ...OF_EVERY_SUBMISSION,
      ...localChangesIn(workplace),
    }),
    async run({ id, ...fields }, client): Promise<Answer> {
      const follow_up_of = await wholeId(client, id);
      const { land } = (await client.task(follow_up_of)).spec;
      // The hub allows it to a maintainer, whose token an agent may well have been given.
      if (land) throw new UserError(`that task is a landing, which is for a person; follow up ${land.task_id} instead`);
      return submit(client, { ...fields, follow_up_of }, workplace);
    },
  });
}

const tellTask = tool({
  name: 'tell_task',
  description:
    "Answer a task's question, or steer its agent while it is queued or running. For a task that has ended, use follow_up. If only your user can answer the question, ask them first.",
  effect: 'adds',
  input: strictObject({
    id: taskId,
    text: z.string().describe('What to tell the agent'),
    question_id: z.int().optional().describe('Give it with an answer, which is then safe to send again'),
  }),
  async run({ id: given, ...input }, client): Promise<Answer> {
    const id = await wholeId(client, given);
    const { kind, delivery } = await client.tell(id, input);
    return { facts: { id, stored_as: kind, delivery, next: `Call ${callText('wait_for_task', { id })}` } };
  },
});

const cancelTask = tool({
  name: 'cancel_task',
  description:
    'End a task that is queued or running, and those that wait for it. The work saved so far stays readable.',
  effect: 'destroys',
  input: strictObject({ id: taskId }),
  run: async ({ id }, client) => ({ facts: taskFacts(await client.cancel(await wholeId(client, id))) }),
});

export function writingTools(workplace: Workplace | undefined): Tool[] {
  return [submitTask(workplace), followUp(workplace), tellTask, cancelTask];
}
