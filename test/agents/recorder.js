// Runs an agent CLI unchanged, and appends what it prints to the file in RECORDING, without this machine's paths.
import { spawn } from 'node:child_process';
import { appendFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const [program, ...args] = process.argv.slice(2);
const { RECORDING, HOME } = process.env;
const isRun = RECORDING && !args.includes('--version');

function record(entry) {
  if (!isRun) return;
  // Claude Code also names folders after the path, with dashes.
  const text = JSON.stringify(entry)
    .replaceAll(process.cwd(), '/repo')
    .replaceAll(process.cwd().replace(/\W/g, '-'), '-repo')
    .replaceAll(HOME, '/home/user');
  appendFileSync(RECORDING, `${text.replace(/\/tmp\/[\w.-]+/g, '/tmp/report')}\n`);
}

function shortened(event) {
  const { type, subtype, session_id, model } = event;
  return subtype === 'init' ? { type, subtype, session_id, model } : event;
}

record({ at: Date.now() });
const child = spawn(program, args, { stdio: ['inherit', 'pipe', 'pipe'] });
createInterface({ input: child.stdout }).on('line', (line) => {
  if (isRun) record({ stdout: shortened(JSON.parse(line)) });
  console.log(line);
});
createInterface({ input: child.stderr }).on('line', (line) => {
  if (!/^\s+at /.test(line)) record({ stderr: line });
  console.error(line);
});
child.on('close', (code) => {
  record({ exit: code });
  process.exitCode = code ?? 1;
});
