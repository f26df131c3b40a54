import { setImmediate as nextTurn } from 'node:timers/promises';
import { branchOf, landedText, landingState } from '../../../shared/client/landing-text.js';
import { deliveryText, messageTitle } from '../../../shared/client/message-text.js';
import {
  explainAttention,
  failureOf,
  hasEarlierResult,
  resultUpToCancel,
  reviewText,
} from '../../../shared/client/result-text.js';
import type { TaskMessage } from '../../../shared/src/dialogue.js';
import { formatDuration } from '../../../shared/src/duration.js';
import type { Budget } from '../../../shared/src/operations.js';
import { Refusal } from '../../../shared/src/problem.js';
import type { PageQuery } from '../../../shared/src/queries.js';
import type { Usage } from '../../../shared/src/result.js';
import type { Attempt, Page, Task } from '../../../shared/src/task.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { encodeJson } from '../memory/packed-json.js';
import type { Recalls, RecallsOfAttempt } from '../store/queue/full-text/recalls.js';
import type { Store } from '../store/store.js';
import { type Blocks, fenced, list, plain, table } from './markdown.js';
import { changeBlocks, checkBlocks } from './result-blocks.js';

const ATTEMPTS_SHOWN = 1_000;
const PHASES_SHOWN = 100;
const MESSAGE_LENGTH = 200;

type ReadAttempts = (page: PageQuery) => Promise<Page<Attempt>>;

function dollars(usd: number): string {
  return `$${usd.toFixed(4).replace(/0{1,2}$/, '')}`;
}

function costOf({ cost_usd, cost_complete }: Pick<Usage, 'cost_usd' | 'cost_complete'>): string {
  return cost_usd === null ? 'unknown' : `${cost_complete === false ? 'at least ' : ''}${dollars(cost_usd)}`;
}

function between(from: string | null, to: string | null): string {
  return from && to ? formatDuration(Date.parse(to) - Date.parse(from), 2) : '';
}

/** `landing` is the latest that was made for the task. */
function landingFacts(task: Task, landing: Task | undefined): (string | null | undefined)[][] {
  const { spec, result, landed, fix_id } = task;
  const isPending = landing && !landed && landing.status !== 'completed';
  return [
    ['Lands the work of', spec.land && `${spec.land.task_id}, attempt ${spec.land.generation}`],
    ['Onto', spec.land && branchOf(task)],
    ['Commit', result?.landing?.commit],
    ['Given back to its agent as', fix_id],
    ['Landed', landed && `${landed.at}, ${landedText(landed)}`],
    ['Landing', isPending ? `${landing.id}: the work ${landingState(landing)}` : landed?.landing_id],
    ['Pull request', result?.pull_request],
  ];
}

function heading(task: Task, attempts: readonly Attempt[], landing: Task | undefined): Blocks {
  const checkpoint = attempts.findLast((attempt) => attempt.checkpoint)?.checkpoint;
  const facts = [
    ['Task', task.id],
    ['Status', task.status],
    ['Review', task.review && `${task.review.at}, ${reviewText(task.review)}`],
    ['Waiting', task.waiting?.message],
    ['Submitted', `${task.created_at} by ${task.submitted_by}`],
    ['Ended', task.finished_at && `${task.finished_at}, after ${between(task.created_at, task.finished_at)}`],
    ['Repository', task.spec.workspace?.repo.replace(/\/\/[^/]*@/, '//')],
    ['Follows', task.spec.follow_up_of],
    ['Starts from', task.spec.starts_from?.join(', ')],
    ['Branch', task.result?.branch],
    ...landingFacts(task, landing),
    ['Latest checkpoint', checkpoint && `${checkpoint.saved_at}, of attempt ${checkpoint.generation}`],
  ];
  const lines = facts.flatMap(([name, value]) => (value ? [`- ${name}: ${plain(value)}`] : []));
  return [`# ${plain(taskTitle(task.spec))}`, lines.join('\n')];
}

function attention(task: Task): Blocks {
  const lines = explainAttention(task).map(({ reason, message }) => `- ${plain(reason)}: ${plain(message)}`);
  return lines.length > 0 ? ['## Needs attention', lines.join('\n')] : [];
}

function ask({ spec: { command, prompt, input, land } }: Task): Blocks {
  if (land) return [];
  return [
    '## The ask',
    command && fenced(typeof command === 'string' ? command : JSON.stringify(command)),
    prompt && fenced(prompt),
    input !== undefined && `Input:\n\n${fenced(encodeJson(input))}`,
  ];
}

function recalled(attempts: readonly RecallsOfAttempt[]): Blocks {
  if (attempts.length === 0) return [];
  const rows = attempts.flatMap(({ generation, results }) =>
    results.length > 0
      ? results.map(({ task_id, name, prompt, score }) => [
          generation,
          task_id,
          taskTitle({ prompt: name ?? prompt }),
          score,
        ])
      : [[generation, 'none', 'No accepted result of the repository was relevant', '']],
  );
  return ['## Recalled results', table(['Attempt', 'Task', 'Title', 'Score'], rows)];
}

function dialogue(messages: readonly TaskMessage[]): Blocks {
  const blocks = messages.map((message) => {
    const heading = [messageTitle(message), message.at, deliveryText(message)].filter(Boolean).join(', ');
    return `${plain(heading)}:\n\n${fenced(message.text)}`;
  });
  return blocks.length > 0 ? ['## Questions and messages', ...blocks] : [];
}

function answer(task: Task, attempts: readonly Attempt[]): Blocks {
  const cutShort = resultUpToCancel(task, attempts);
  const result = cutShort ?? task.result;
  const failure = failureOf(task);
  return [
    '## The answer',
    cutShort
      ? 'This is as far as its last attempt came.'
      : hasEarlierResult(task) && 'This result is from an earlier attempt.',
    result?.output ? fenced(result.output) : 'There is no output.',
    result?.truncated && 'Only the end of the output was kept.',
    result && result.data != null && `Data:\n\n${fenced(encodeJson(result.data))}`,
    result && list(result.warnings, ({ code, message }) => `Warning, ${plain(code)}: ${plain(message)}`),
    failure && `Latest failure, ${plain(failure.code)}:\n\n${fenced(failure.message)}`,
    ...(result ? [...changeBlocks(result), ...checkBlocks(result)] : []),
  ];
}

function history(attempts: readonly Attempt[], total: number): Blocks {
  const rows = attempts.map(({ generation, agent, runner, outcome, stale, failure, usage, ...more }) => [
    generation,
    agent,
    runner,
    `${more.question_id ? 'asked' : (outcome ?? 'open')}${stale ? ' (stale)' : ''}`,
    between(more.started_at ?? more.assigned_at, more.finished_at),
    costOf(usage),
    failure ? `${failure.code}: ${failure.message.slice(0, MESSAGE_LENGTH)}` : '',
  ]);
  return [
    '## Attempts',
    rows.length > 0 ? table(['Attempt', 'Sidecar', 'Runner', 'Outcome', 'Time', 'Cost', 'Failure'], rows) : 'None.',
    total > rows.length && `These are the first ${rows.length} of ${total}.`,
  ];
}

function timeByPhase(task: Task, attempts: readonly Attempt[]): Blocks {
  const [first] = attempts;
  if (!first) return [];
  const sums = new Map<string, number>();
  for (const { name, duration_ms } of attempts.flatMap(({ phases }) => phases)) {
    sums.set(name, (sums.get(name) ?? 0) + duration_ms);
  }
  const rows = [...sums].slice(0, PHASES_SHOWN).map(([name, ms]) => [name, formatDuration(ms, 2)]);
  const queued = ['queued', between(task.created_at, first.assigned_at)];
  return ['## Time by phase', table(['Phase', 'Time'], [queued, ...rows])];
}

function spend({ usage, spec }: Task, { period, consumed_usd, cost_complete, limit_usd }: Budget): Blocks {
  const row = [usage.input_tokens, usage.cached_input_tokens, usage.output_tokens, costOf(usage)];
  const limit = limit_usd === null ? 'with no monthly budget' : `of a monthly budget of ${dollars(limit_usd)}`;
  return [
    '## Tokens and cost',
    table(['Input tokens', 'Of them cached', 'Output tokens', 'Cost'], [row]),
    '## Budget',
    spec.max_cost_usd !== undefined && `This task may spend ${dollars(spec.max_cost_usd)}.`,
    `All tasks have spent ${costOf({ cost_usd: consumed_usd, cost_complete })} in ${period}, ${limit}.`,
  ];
}

function withoutBulk({ checkpoint, ...attempt }: Attempt): Attempt {
  return { ...attempt, result: null, ...(checkpoint && { checkpoint: { ...checkpoint, work: null } }) };
}

/** Only the latest has its result, since those may each hold a MiB. */
async function attemptsOf(readAttempts: ReadAttempts, { assignment_generation }: Task): Promise<Attempt[]> {
  const attempts: Attempt[] = [];
  let cursor: string | undefined;
  do {
    const page = await readAttempts({ limit: 50, cursor });
    attempts.push(
      ...page.items.map((attempt) => (attempt.generation === assignment_generation ? attempt : withoutBulk(attempt))),
    );
    cursor = page.next_cursor ?? undefined;
    if (cursor !== undefined) await nextTurn();
  } while (cursor !== undefined && attempts.length < ATTEMPTS_SHOWN);
  return attempts;
}

/** Retention may have removed it. */
async function landingOf(store: Store, { landing_id }: Task): Promise<Task | undefined> {
  if (landing_id === undefined) return undefined;
  return store.tasks.get(landing_id).catch((error: unknown) => {
    if (error instanceof Refusal && error.code === 'not_found') return undefined;
    throw error;
  });
}

/** A task's story in Markdown. Nothing that a user or an agent wrote becomes markup. */
export async function taskReport(
  store: Store,
  recalls: Recalls,
  id: string,
  readAttempts: ReadAttempts,
): Promise<string> {
  const task = await store.tasks.get(id);
  const [attempts, { budget }] = await Promise.all([attemptsOf(readAttempts, task), store.fleet.overview()]);
  const landing = await landingOf(store, task);
  const sections = [
    heading(task, attempts, landing),
    attention(task),
    ask(task),
    recalled(task.spec.recall ? await recalls.ofTask(id) : []),
    dialogue(task.messages ? await store.tasks.messages(id) : []),
    answer(task, attempts),
    history(attempts, task.assignment_generation),
    timeByPhase(task, attempts),
    spend(task, budget),
  ];
  return `${sections.flat().filter(Boolean).join('\n\n')}\n`;
}
