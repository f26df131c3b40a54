// A sample runner that prints a scripted conversation in the form of Claude Code's events, so that a task has a
// transcript. It calls no model; its thoughts, tokens and cost are made up. Each run mends one fault of the sample shop.
import { spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { takeNote } from './edits.js';
import { MENDS } from './mends.js';

const FLAGS = '--output-format --include-partial-messages --permission-mode --allowedTools';
const resumed = process.argv.indexOf('--resume');
const session_id = resumed < 0 ? randomUUID() : process.argv[resumed + 1];

const emit = (event) => console.log(JSON.stringify({ ...event, session_id }));
const say = (block) => emit({ type: 'assistant', message: { id: randomUUID(), content: [block] } });

function useTool(name, input, act) {
  const id = randomUUID();
  say({ type: 'tool_use', id, name, input });
  emit({ type: 'user', message: { content: [{ type: 'tool_result', tool_use_id: id, ...act() }] } });
}

function mendFault(source, [fault, cure]) {
  say({ type: 'thinking', thinking: `The first failure comes from \`${fault}\`. The check is right, so it stays.` });
  useTool('Edit', { file_path: 'price.js', old_string: fault, new_string: cure }, () => {
    writeFileSync('price.js', source.replace(fault, cure));
    return { content: 'price.js has been updated.' };
  });
  return `In price.js, \`${fault}\` is now \`${cure}\`.`;
}

function converse() {
  const prompt = readFileSync(0, 'utf8');
  emit({ type: 'system', subtype: 'init' });
  say({ type: 'text', text: 'This is a sample conversation: no model is called. I will run the checks first.' });
  useTool('Bash', { command: 'node check.js' }, () => {
    const { stdout, status } = spawnSync(process.execPath, ['check.js'], { encoding: 'utf8' });
    return { content: stdout, is_error: status !== 0 };
  });
  const source = readFileSync('price.js', 'utf8');
  useTool('Read', { file_path: 'price.js' }, () => ({ content: source }));
  const mend = MENDS.find(([fault]) => source.includes(fault));
  const result = mend ? mendFault(source, mend) : takeNote(prompt);
  say({ type: 'text', text: result });
  const usage = { inputTokens: 18_000, outputTokens: 1_400, costUSD: 0.08 };
  emit({ type: 'result', subtype: 'success', result, model_usage_since_last_result: { sample: usage } });
}

if (process.argv.includes('--help')) console.log(FLAGS);
else if (process.argv.includes('--version')) console.log('0.0.0 (a sample)');
else converse();
