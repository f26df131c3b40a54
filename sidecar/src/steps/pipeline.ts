import type { AttemptContext } from '../../../shared/src/messages.js';
import type { AttemptReport } from '../../../shared/src/result.js';
import { failedReport } from '../attempt/attempt-failure.js';
import type { Work } from '../attempt/work.js';
import type { Job } from '../execution/job.js';
import { checkOut } from '../workspace/checkout.js';
import { runSetup } from './commands.js';
import { Conversation } from './conversation.js';
import { deliver, type Products } from './delivery.js';
import { Iterations } from './iterations.js';
import { openingPrompts } from './prompts.js';
import { StructuredOutput } from './structured-output.js';

async function fetchContext(job: Job): Promise<AttemptContext | undefined> {
  if (!job.scope.assignment.has_context) return undefined;
  const context = await job.host.hub.context(job, job.signal);
  if (context.dependencies.length > 0) job.dependencies = context.dependencies;
  return context;
}

async function run(job: Job, products: Products): Promise<AttemptReport> {
  const { workspace, output_schema } = job.task;
  const structured = output_schema && new StructuredOutput(job, output_schema);
  await structured?.checkSchema();
  const context = await fetchContext(job);
  const checkout =
    workspace && (await job.phase('checkout', () => checkOut(job, workspace, context?.previous ?? null)));
  const folder = checkout?.folder ?? job.chooseFolder();
  const conversation = new Conversation(job, folder, context?.previous);
  Object.assign(products, { structured, checkout, folder, conversation } satisfies Products);

  await runSetup(job, folder);
  const iterations = new Iterations(job, folder, conversation, structured);
  const ending = await iterations.run(openingPrompts(job, context, checkout)).catch(failedReport);
  return { ...ending, result: iterations.result(), usage: conversation.budget.usage };
}

/** An attempt that is more than one run: its history, checkout, setup, iterations and delivery. */
export function stepsOf(job: Job): Required<Work> {
  const products: Products = {};
  return {
    run: () => run(job, products),
    deliver: (report, signal) => deliver(job, products, report, signal),
  };
}
