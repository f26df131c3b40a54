const CHORES = [
  'Update the install guide',
  'Remove unused imports',
  'Add types to the cart module',
  'Explain the flaky checkout test',
  'Rename the order fields',
  'Review the shipping rules',
  'Summarise the open bug reports',
  'Tidy the error messages',
];
const QUESTION = `Should tax be rounded on each line of the receipt, or once on the total?

On each line, the lines add up to the total. Once is more exact, but the lines may then be a cent off.`;
const NEXT_BURST_MS = 20_000;
const BURST_SIZES = [3, 6, 2, 8, 7, 3, 1, 4, 2, 9, 5];
const MOST_EXTRA_TASKS = 300;

/** `input` is the script that samples/agent.js acts out. */
function agentTask(title, input, fields = {}) {
  return { name: `Sample: ${title}`, prompt: `${title}.`, runner: 'sample-agent', input, ...fields };
}

function chore(number, input) {
  return agentTask(CHORES[number % CHORES.length], { seconds: 2 + ((number * 5) % 7), ...input });
}

/** Patches that wait for a verdict. The last is a thread. */
async function submitFeatures(client, repo) {
  const feature = (title, edit, file) =>
    agentTask(title, { seconds: 1, edit }, { verify: ['git diff --check', `node --check ${file}`] });
  const { task_ids } = await client.submitBatch({
    name: 'Sample features',
    defaults: { labels: { costs: 'sample' }, workspace: { repo } },
    tasks: [
      feature('Raise the bulk discount to 15%', 'discount', 'price.js'),
      feature('Refuse a quantity that makes no sense', 'quantity', 'price.js'),
      feature('Print a line of a receipt', 'receipt', 'receipt.js'),
      feature('Add coupons', 'coupons', 'coupon.js'),
    ],
  });
  await client.submit({
    follow_up_of: task_ids.at(-1),
    prompt: 'An unknown code makes the price NaN. Take nothing off for it, and accept codes in any case.',
    input: { seconds: 1, edit: 'unknownCoupon' },
  });
}

export async function submitSamples(client, repo) {
  await client.submit(
    agentTask('Add tax to the receipt', { seconds: 1, question: QUESTION }, { wait_for_answer: '3d' }),
  );
  await submitFeatures(client, repo);
  const checked = { workspace: { repo }, verify: ['git diff --check', [process.execPath, 'check.js']] };
  const guarded = { ...checked, verify_first: true, must_change: true, protect: ['check.js'] };
  const fallingBack = { runner: 'sample-outage', fallback: 'sample-agent' };
  await client.submitBatch({
    name: 'Sample fixes',
    defaults: { labels: { costs: 'sample' } },
    tasks: [
      agentTask('Mend the rounding and the bulk discount', undefined, { ...guarded, runner: 'sample-talker' }),
      agentTask('Mend the prices within two iterations', { seconds: 2, mends: 1 }, { ...checked, max_iterations: 2 }),
      agentTask('Succeed at the third attempt', { seconds: 2, failures: 2 }),
      agentTask('Fail until the retries run out', { seconds: 1, failures: 3 }, { max_retries: 2 }),
      agentTask(
        'Wait for the task that fails',
        { seconds: 1 },
        { depends_on: ['Sample: Fail until the retries run out'] },
      ),
      agentTask('Say "Done!" and change nothing', { seconds: 1 }, { workspace: { repo } }),
      agentTask('Fall back when the provider is down', { seconds: 2 }, fallingBack),
      agentTask('Fall back again, and open the circuit', { seconds: 2 }, fallingBack),
    ],
  });
  await client.submitBatch({
    name: 'Sample chores',
    max_concurrent: 3,
    defaults: { labels: { costs: 'sample' } },
    tasks: Array.from({ length: 24 }, (_, number) => chore(number)),
  });
  await client.submit(agentTask('Work for twenty minutes, with a live log', { seconds: 1_200 }));
  await client.submit({ name: 'Sample: Run tomorrow', command: 'date', delay: '1d' });
}

/** Adds a few tasks now and then, of which two run at a time. Returns a function that stops it. */
export function keepBusy(client) {
  const fields = { labels: { costs: 'sample' }, concurrency: { key: 'chores', limit: 2 } };
  let number = 0;
  let burst = 0;
  const timer = setInterval(() => {
    const last = Math.min(number + BURST_SIZES[burst++ % BURST_SIZES.length], MOST_EXTRA_TASKS);
    for (; number < last; number++) {
      const task = chore(number, { failures: number % 9 === 0 ? 1 : 0 });
      client.submit({ ...task, ...fields }).catch((error) => console.error(error.message));
    }
  }, NEXT_BURST_MS);
  return () => clearInterval(timer);
}
