// A runner that writes the files in its task's `input`, and answers with the prompt that it was given.
import { readFileSync, writeFileSync } from 'node:fs';

const { input, prompt } = JSON.parse(readFileSync(process.env.MUSTER_TASK_FILE, 'utf8'));
for (const [name, content] of Object.entries(input)) writeFileSync(name, content);
writeFileSync(
  process.env.MUSTER_RESULT_FILE,
  JSON.stringify({ output: `Heard: ${prompt}`, usage: { cost_usd: 0.25 } }),
);
