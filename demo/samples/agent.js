// A sample runner that acts out a coding agent. It calls no model; its tokens and cost are made up.
import { readFileSync, writeFileSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { applyEdit, takeNote } from './edits.js';
import { MENDS } from './mends.js';

const {
  input,
  generation,
  iteration,
  prompt,
  messages = [],
} = JSON.parse(readFileSync(process.env.MUSTER_TASK_FILE, 'utf8'));
const { seconds = 5, failures = 0, mends = 0, edit, question } = input ?? {};

const STEPS = ['Read the task', 'Search the code', 'Draft a change', 'Look it over'];
const FRAME_MS = 250;

const paint = (code, text) => `\x1b[${code}m${text}\x1b[0m`;

async function actOut(step, frames) {
  for (let frame = 1; frame <= frames; frame++) {
    const filled = Math.round((20 * frame) / frames);
    process.stdout.write(`\r  ${paint(36, '█'.repeat(filled))}${paint(2, '░'.repeat(20 - filled))} ${step}`);
    await delay(FRAME_MS);
  }
  console.log(`\r\x1b[K  ${paint(32, '✓')} ${step}`);
}

/** Mends one fault of the sample shop in each iteration. */
function mend() {
  const [fault, cure] = MENDS[iteration - 1];
  writeFileSync('price.js', readFileSync('price.js', 'utf8').replace(fault, cure));
  writeFileSync('CHANGES.md', `- \`${fault}\` is now \`${cure}\`\n`, { flag: 'a' });
  console.log(`  ${paint(33, 'edit')} price.js: ${paint(31, fault)} → ${paint(32, cure)}`);
}

console.log(paint(2, 'Sample script: no model is called, and the tokens and cost are made up.'));
console.log(`${paint('1;34', `Iteration ${iteration}`)} ${prompt.split('\n')[0]}`);
const steps = Math.max(STEPS.length, Math.ceil(seconds / 2));
for (let step = 0; step < steps; step++) {
  await actOut(STEPS[step % STEPS.length], Math.ceil((seconds * 1_000) / steps / FRAME_MS));
}
if (iteration <= mends) mend();

const size = Math.min(seconds, 30);
const usage = { input_tokens: size * 9_000, output_tokens: size * 700, cost_usd: (size * 4) / 100 };
const edited = edit && (applyEdit(edit) ?? takeNote(prompt));
const answer = edited ?? `A sample answer to "${prompt.split('\n')[0]}" Its cost is a sample too.`;
const told = messages.filter(({ kind }) => kind !== 'question').map(({ text }) => `It was told: ${text}`);
const asks = question && !messages.some(({ kind }) => kind === 'question');
const result = asks ? { question } : { output: [answer, ...told].join('\n') };
writeFileSync(process.env.MUSTER_RESULT_FILE, JSON.stringify({ ...result, usage }));
if (generation <= failures) {
  console.error(`Sample failure: this task is scripted to fail in attempt ${generation}.`);
  process.exitCode = 1;
}
